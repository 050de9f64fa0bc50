import numpy as np
import pytest
import torch

from frugan.data import read
from frugan.presets import configure
from frugan.run.planning import choose_size, resolved


@pytest.mark.parametrize(
    ("native", "effort", "size"),
    [
        ((28, 28), 5, (28, 28)),
        ((48, 80), 5, (48, 80)),
        ((8, 8), 5, (16, 16)),
        ((3000, 4000), 5, (64, 64)),
        ((3000, 4000), 1, (32, 32)),
        ((3000, 4000), 1800, (512, 512)),
        ((200, 800), 5, (32, 128)),
    ],
)
def test_size_follows_the_data_and_the_budget(native, effort, size):
    assert choose_size(native, effort) == size


@pytest.mark.parametrize(
    ("device", "side", "settings", "chosen"),
    [
        ("cpu", 64, {"minutes": 600}, (False, 1, 0)),
        ("cuda", 64, {"minutes": 0.5}, (False, 1, 0)),
        ("cuda", 128, {"minutes": 1}, (True, 2, 1)),
        ("cuda", 256, {"minutes": 60}, (True, 1, 1)),
        ("cuda", 64, {"projected": {"deep": False, "zoom": 1}, "model": {"depth": 0}}, (False, 1, 0)),
    ],
)
def test_depth_follows_the_device_and_the_budget_unless_it_is_given(device, side, settings, chosen):
    images = read(np.random.default_rng(0).integers(0, 255, (4, side, side, 3), dtype=np.uint8))
    config = resolved(configure("projected", settings), images, torch.device(device))
    assert (config.projected.deep, config.projected.zoom, config.model.depth) == chosen
