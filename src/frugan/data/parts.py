"""What every format gives the reader: a description from the header now, and pixels on demand."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from frugan.data import limits
from frugan.errors import FruganError

Size = tuple[int, int]


class Marks(NamedTuple):
    """What a source says about one image."""

    label: str | None = None
    group: str | None = None
    split: str | None = None
    file: str | None = None
    """The image's own file, where a part has several."""


class Frame(NamedTuple):
    pixels: np.ndarray
    """``[H, W, C]``, upright."""
    marks: Marks = Marks()


@dataclass(frozen=True, slots=True)
class Part:
    """Images that are decoded together: a picture, a stack, a volume or an array."""

    name: str
    format: str
    count: int
    """The most frames it gives. A volume drops its empty slices."""
    shape: Size
    dtype: np.dtype
    channels: int
    """Not counting `alpha`."""
    frames: Callable[[Size], Iterator[Frame]]
    """Given the size wanted, which a decoder may use to skip detail."""
    alpha: bool = False
    """Whether frames have one more channel, which is opacity."""
    aspect: float = 1.0
    """A pixel's height over its width."""
    scan: bool = False
    """From a medical format: its values are in units, and it belongs to a subject."""
    patient: str | None = None
    """The subject and the visit, where the file's tags name them."""
    study: str | None = None
    classes: tuple[str, ...] = ()
    """The order of the classes, where the source has one."""
    notes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        limits.require_pixels(*self.shape)
        if self.dtype.kind not in "uif":
            raise FruganError(f"its values are {self.dtype}, and pixels must be real numbers")
        if self.channels not in (1, 3, 4):
            raise FruganError(f"it has {self.channels} channels; save it with 1, 3 or 4")

    @property
    def true_shape(self) -> Size:
        """In square pixels of the finer spacing."""
        height, width = self.shape
        return round(height * max(self.aspect, 1)), round(width / min(self.aspect, 1))


def stored_type(dtype: np.dtype) -> np.dtype:
    """The type in which a source's values are kept: its own, in native byte order, with booleans as 8 bits."""
    return np.dtype(np.uint8) if dtype.kind == "b" else dtype.newbyteorder("=")


def as_pixels(values: np.ndarray) -> np.ndarray:
    """``[H, W]`` or ``[H, W, C]`` as ``[H, W, C]`` in the `stored_type`."""
    if values.dtype.kind == "b":
        return np.atleast_3d(np.where(values, np.uint8(255), np.uint8(0)))
    return np.atleast_3d(values.astype(stored_type(values.dtype), copy=False))
