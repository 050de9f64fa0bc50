"""One image to the target size, antialiased, in its own type and units."""

from typing import Literal

import numpy as np
from PIL import Image

from frugan.data.parts import Size

Fit = Literal["auto", "crop", "pad", "stretch"]
Box = tuple[float, float, float, float]


def opaque(dtype: np.dtype) -> float:
    return 1.0 if dtype.kind == "f" else np.iinfo(dtype).max


def cast(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    return (values if dtype.kind == "f" else np.rint(values)).astype(dtype)


def resize(pixels: np.ndarray, size: Size, fit: Fit, aspect: float = 1.0, alpha: bool = False) -> np.ndarray:
    """``[H, W, C]`` at ``size``. ``aspect`` is a pixel's height over its width; with ``alpha``, C ends in opacity.

    Padding is black, or the image's lowest value where its type has no fixed black.
    """
    height, width = pixels.shape[:2]
    scales = size[0] / (height * aspect), size[1] / width
    inner, box = size, (0.0, 0.0, float(width), float(height))
    if fit == "crop":
        left = max(0.0, (width - size[1] / max(scales)) / 2)
        top = max(0.0, (height - size[0] / max(scales) / aspect) / 2)
        box = (left, top, width - left, height - top)
    elif fit == "pad":
        inner = max(1, round(height * aspect * min(scales))), max(1, round(width * min(scales)))
    resized = (_resample_with_alpha if alpha else _resample)(pixels, inner, box)
    if inner == size:
        return resized
    padded = np.full((*size, pixels.shape[2]), 0 if pixels.dtype == np.uint8 or alpha else pixels.min(), pixels.dtype)
    row, column = (size[0] - inner[0]) // 2, (size[1] - inner[1]) // 2
    padded[row : row + inner[0], column : column + inner[1]] = resized
    return padded


def _resample(pixels: np.ndarray, size: Size, box: Box) -> np.ndarray:
    if pixels.shape[:2] == size and box == (0, 0, size[1], size[0]):
        return pixels

    def scaled(values: np.ndarray) -> np.ndarray:
        return np.asarray(Image.fromarray(values).resize(size[::-1], Image.Resampling.BICUBIC, box, reducing_gap=3))

    if pixels.dtype == np.uint8 and pixels.shape[2] == 3:
        return scaled(pixels)
    planes = np.moveaxis(pixels, 2, 0)
    if pixels.dtype == np.uint8:
        return np.dstack([scaled(plane) for plane in planes])
    # The filter rings at edges; clipping keeps it from inventing values, such as air thinner than air.
    resized = [scaled(plane.astype(np.float32)).astype(np.float64).clip(plane.min(), plane.max()) for plane in planes]
    return cast(np.dstack(resized), pixels.dtype)


def _resample_with_alpha(pixels: np.ndarray, size: Size, box: Box) -> np.ndarray:
    """Weighs colour by opacity, so that colour which nobody could see never shows."""
    full = opaque(pixels.dtype)
    weighted = pixels.astype(np.float32)
    weighted[..., :-1] *= weighted[..., -1:] / full
    resized = _resample(weighted, size, box)
    opacity = cast(resized[..., -1:], pixels.dtype)
    colour = np.divide(resized[..., :-1] * full, resized[..., -1:], np.zeros_like(resized[..., :-1]), where=opacity > 0)
    return np.dstack([cast(colour.clip(max=pixels[..., :-1].max()), pixels.dtype), opacity])
