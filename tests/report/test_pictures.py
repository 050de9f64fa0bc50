import base64
import io

import numpy as np
import pytest
import torch
from PIL import Image

from frugan.config.model import ModelConfig
from frugan.data import Intensity
from frugan.model import Model
from frugan.report import pictures


class Flat(torch.nn.Module):
    """Half of its images are white, and the rest have the grey level of their label."""

    def __init__(self, shape):
        super().__init__()
        self.ones = torch.nn.Parameter(torch.ones(shape))

    def forward(self, noise, labels):
        levels = torch.zeros(len(noise)) if labels is None else labels % 100
        return torch.where(noise[:, 0] > 0, 1, levels / 127.5 - 1)[:, None, None, None] * self.ones


def model(shape=(1, 16, 16), counts=(), copies=lambda images: images[:, 0, 0, 0] == 1):
    classes = tuple(map(str, range(len(counts))))
    return Model(Flat(shape), ModelConfig(), shape, Intensity(), classes, counts, copies=copies)


def opened(row):
    return Image.open(io.BytesIO(base64.b64decode(row.source.partition(",")[2])))


def levels(row):
    """Of the tiles in the first line."""
    return set(np.asarray(opened(row))[30, 30::66, 0].tolist())


def test_hundreds_of_classes_give_a_few_rows_with_their_own_samples_and_no_copy():
    counts = (0, *range(300, 0, -1))
    rows = pictures.samples(model(counts=counts))
    assert len(rows) == pictures.MOST_CLASSES
    assert (rows[0].caption, rows[-1].caption) == ("1", "300")
    assert all(levels(row) == {int(row.caption) % 100} for row in rows)


def test_copies_in_a_walk_are_grey():
    assert set().union(*map(levels, pictures.walks(model()))) == {0, 128}


def test_a_generator_that_only_copies_shows_nothing():
    copier = model(counts=(5, 5), copies=lambda images: torch.ones(len(images), dtype=torch.bool))
    assert all(levels(row) == {128} for row in pictures.samples(copier) + pictures.walks(copier))


@pytest.mark.parametrize("shape", [(1, 16, 32), (3, 80, 48), (4, 16, 16), (3, 256, 512)])
def test_tiles_keep_their_shape(shape):
    width, height = opened(pictures.walks(model(shape))[0]).size
    assert width <= pictures.WIDEST
    assert width / height == pytest.approx(pictures.columns(shape) * shape[2] / shape[1], rel=0.1)
