"""Small engines for any preset."""

import numpy as np
import torch

from frugan.build.engine import build_engine
from frugan.data import Intensity, read
from frugan.presets import configure, summaries

DEEP = {"projected": {"deep": True, "zoom": 2}, "model": {"depth": 1}}
RECIPES = [*((preset, {}) for preset in summaries()), ("projected", DEEP)]


def small_engine(preset, device="cpu", **settings):
    config = configure(preset, {"model": {"width": 4}, "optim": {"batch": 8}}, settings)
    pixels = torch.from_numpy(np.random.default_rng(0).integers(0, 255, (16, 3, 32, 32), dtype=np.uint8))
    images = read(torch.utils.data.TensorDataset(pixels, torch.arange(16) % 2), labels=config.labels)
    return build_engine(config, images, Intensity(), torch.device(device))
