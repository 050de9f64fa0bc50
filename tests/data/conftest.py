import numpy as np
import pytest
from PIL import Image


@pytest.fixture
def noise():
    """Random pixels, different at each call."""
    generator = np.random.default_rng(0)
    return lambda *shape, high=256, dtype=np.uint8: generator.integers(0, high, shape).astype(dtype)


@pytest.fixture
def save(tmp_path, noise):
    """Saves a picture (by default a new random one) under tmp_path, making its folders."""

    def save(name, pixels=None, **options):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        pixels = noise(8, 8) if pixels is None else pixels
        (pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)).save(path, **options)
        return path

    return save
