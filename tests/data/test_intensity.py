import json
from dataclasses import asdict

import numpy as np
import pytest
import torch

from frugan.data import Intensity, contact_sheet


@pytest.mark.parametrize(
    ("dtype", "low", "high"), [("uint8", 0, 255), ("uint16", 0, 65535), ("int16", -1024, 3071), ("int64", 0, 255)]
)
def test_every_value_comes_back_through_the_unit_range(dtype, low, high):
    values = np.arange(low, high + 1).astype(dtype).reshape(1, 16, -1, 1)
    window = Intensity(**json.loads(json.dumps(asdict(Intensity.fit(values)))))
    unit = window.to_unit(torch.from_numpy(values))
    assert (unit.dtype, unit.min().item(), unit.max().item()) == (torch.float32, -1, pytest.approx(1))
    assert window.to_source(unit).dtype == dtype
    assert np.array_equal(window.to_source(unit), values)
    assert window.to_source(torch.tensor([-3.0, 3.0])).tolist() == [low, high]


def test_hot_pixels_and_one_wild_image_do_not_set_the_window(noise):
    values = noise(50, 64, 64, 1, high=1001, dtype=np.uint16)
    values[:, 0, 0] = 65535
    values[7] = 50000
    assert Intensity.fit(values) == Intensity(0, 1000, "uint16")


def test_dim_sparse_and_constant_sets():
    assert Intensity.fit(np.full((2, 8, 8, 1), 9, np.uint8)) == Intensity(0, 255, "uint8")
    sparse = np.zeros((2, 64, 64, 1), np.float32)
    assert Intensity.fit(sparse).to_unit(torch.zeros(1)).tolist() == [-1]
    sparse[0, 0, 0] = 0.25
    assert Intensity.fit(sparse) == Intensity(0, 0.25, "float32")


def test_a_contact_sheet_enlarges_tiny_images_and_shows_transparency_as_white():
    sheet = contact_sheet(torch.tensor([-1.0, 0, 1]).view(3, 1, 1, 1).expand(3, 1, 16, 32), columns=2)
    assert sheet.size == (2 * 66 + 2, 2 * 34 + 2)
    assert [sheet.getpixel(place) for place in [(9, 9), (99, 9)]] == [(0, 0, 0), (128, 128, 128)]
    assert contact_sheet(-torch.ones(1, 4, 8, 8)).getpixel((9, 9)) == (255, 255, 255)
