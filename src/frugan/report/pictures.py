"""The page's pictures. Each has passed the model's copy filter."""

import base64
import io
import math
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from frugan.data import contact_sheet
from frugan.model import Model

MOST_CLASSES = 16
MOST_STAGES = 8
WALKS = 3
WIDEST = 1600
WIDEST_LOSSLESS = 800


class Row(NamedTuple):
    caption: str
    source: str
    """A data URL."""


def columns(shape: tuple[int, int, int]) -> int:
    """Tiles in a row."""
    return 8 if shape[2] <= 128 else 4


def samples(model: Model) -> list[Row]:
    """The first draws, unpicked: a row for each class, or for `MOST_CLASSES` spread from the largest to the rarest."""
    across = columns(model.shape)
    if not model.classes:
        return [
            Row("", _sheet(_filled(torch.cat([part.images for part in model.draw(4 * across)]), 4 * across), across))
        ]
    by_size = [label for label in np.argsort(model.class_counts, kind="stable") if model.class_counts[label]]
    shown = sorted(by_size[place] for place in _spread(len(by_size), MOST_CLASSES))
    each = across * max(1, 4 // len(shown))
    even = replace(model, class_counts=tuple(int(label in shown) for label in range(len(model.classes))))
    parts = list(even.draw(each * len(shown)))
    images = torch.cat([part.images for part in parts])
    labels = torch.cat([part.labels for part in parts if part.labels is not None])
    return [Row(model.classes[label], _sheet(_filled(images[labels == label], each), across)) for label in shown]


def walks(model: Model) -> list[Row]:
    """Walks along a quarter circle between two noise vectors, so that every frame is as likely as a sample."""
    assert model.copies is not None
    across = columns(model.shape)
    angles = torch.linspace(0, math.pi / 2, across)[:, None]
    ends = torch.randn(WALKS, 2, model.settings.latent, generator=torch.Generator().manual_seed(0))
    rows = []
    for (start, end), label in zip(ends, np.linspace(0, len(model.classes) - 1, WALKS).astype(int), strict=True):
        labels = torch.full((across,), label) if model.classes else None
        frames = model.generate(start * angles.cos() + end * angles.sin(), labels)
        frames = frames.masked_fill(model.copies(frames)[:, None, None, None], 0)
        rows.append(Row(model.classes[label] if model.classes else "", _sheet(frames, across)))
    return rows


def stages(strips: Mapping[int, Path], kept: int) -> list[Row]:
    """Some of the filtered ``strips``, by step, with that of the ``kept`` model among them."""
    steps = sorted(strips)
    rows = []
    for step in sorted({steps[place] for place in _spread(len(steps), MOST_STAGES - 1)} | ({kept} & set(steps))):
        with Image.open(strips[step]) as strip:
            rows.append(Row(f"step {step:,}{', kept' if step == kept else ''}", _embedded(strip)))
    return rows


def _spread(count: int, most: int) -> list[int]:
    return np.linspace(0, count - 1, min(count, most)).round().astype(int).tolist()


def _filled(images: Tensor, count: int) -> Tensor:
    return torch.cat([images, images.new_zeros(count - len(images), *images.shape[1:])])


def _sheet(images: Tensor, across: int) -> str:
    return _embedded(contact_sheet(images, across))


def _embedded(picture: Image.Image) -> str:
    """Small pictures keep every pixel; large ones are shrunk and compressed, so that the page fits in an email."""
    picture.thumbnail((WIDEST, picture.height))
    kind, buffer = "png" if picture.width <= WIDEST_LOSSLESS else "jpeg", io.BytesIO()
    picture.save(buffer, kind, quality=90, compress_level=3)
    return f"data:image/{kind};base64,{base64.b64encode(buffer.getvalue()).decode()}"
