"""A set of images of one size, with what is known about each."""

import hashlib
import math
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from frugan.data import limits
from frugan.errors import FruganError


@dataclass(frozen=True)
class Survey:
    """What the source held before resizing. It names files, so it is as private as the images."""

    formats: dict[str, int] = field(default_factory=dict)
    """Images by file format, as `sizes` is by native HEIGHTxWIDTH and `depths` by type and channels."""
    sizes: dict[str, int] = field(default_factory=dict)
    depths: dict[str, int] = field(default_factory=dict)
    duplicates: tuple[tuple[str, ...], ...] = ()
    """The names in each set of identical images."""
    ignored: tuple[str, ...] = ()
    """Files that hold no training images."""
    unreadable: dict[str, str] = field(default_factory=dict)
    """Skipped files, each with its fault."""


@dataclass(frozen=True, eq=False)
class ImageSet:
    """Images as `read` gives them."""

    images: np.ndarray = field(repr=False)
    """``[N, H, W, C]`` in the source's type and units; mapped from disk when large."""
    labels: np.ndarray | None = field(repr=False)
    """``[N]`` int64 indices into `classes`."""
    classes: tuple[str, ...]
    groups: np.ndarray = field(repr=False)
    """``[N]`` int64. Images of one subject, and identical images, share a group."""
    names: tuple[str, ...] = field(repr=False)
    """Where each image came from. Private: a name may identify a patient."""
    splits: np.ndarray | None = field(default=None, repr=False)
    """``[N]`` of "train", "val" and "test", where the user divided the set."""
    notes: tuple[str, ...] = ()
    """Which reading was chosen, in sentences that name no file and no subject."""
    survey: Survey = field(default_factory=Survey, repr=False)

    def __len__(self) -> int:
        return len(self.images)

    @property
    def size(self) -> tuple[int, int]:
        """Height and width."""
        return self.images.shape[1], self.images.shape[2]

    @property
    def channels(self) -> int:
        return self.images.shape[3]

    def take(self, indices: ArrayLike) -> "ImageSet":
        """The images at these positions, or where this mask is true. Classes keep their numbers."""
        chosen = np.asarray(indices)
        rows = np.flatnonzero(chosen) if chosen.dtype == bool else chosen.astype(np.int64)
        return replace(
            self,
            images=gather(self.images, rows),
            labels=None if self.labels is None else self.labels[rows],
            groups=self.groups[rows],
            names=tuple(self.names[row] for row in rows),
            splits=None if self.splits is None else self.splits[rows],
        )

    def fingerprint(self) -> str:
        """A hash of all that training depends on. Moving the source leaves it as it is."""
        digest = hashlib.sha256(repr((self.images.shape, self.images.dtype.name, self.classes)).encode())
        for rows in chunks(self.images):
            digest.update(self.images[rows].tobytes())
        for marks in (self.labels, self.groups, self.splits):
            digest.update(repr(None if marks is None else marks.tolist()).encode())
        return digest.hexdigest()


def chunks(images: np.ndarray) -> Iterator[slice]:
    """Runs of rows of about four million values, so that work on a whole set takes flat memory."""
    step = max(1, 2**22 // math.prod(images.shape[1:]))
    return (slice(start, start + step) for start in range(0, len(images), step))


def allocate(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """Zeros, in memory or, when large, in a temporary file that goes when the array does."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if size <= limits.MEMORY_BYTES:
        return np.zeros(shape, dtype)
    if size > min(limits.SET_BYTES, shutil.disk_usage(tempfile.gettempdir()).free):
        raise FruganError(
            f"{shape[0]:,} images of {shape[1]}x{shape[2]} need {size / limits.GIB:,.1f} GiB, more than the limit of "
            f"{limits.SET_BYTES // limits.GIB} GiB or than the temporary folder (TMPDIR) has free; lower --size"
        )
    with tempfile.TemporaryFile() as backing:
        return np.memmap(backing, dtype, "w+", shape=shape)


def gather(images: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """``images[rows]``, mapped from disk when large."""
    gathered = allocate((len(rows), *images.shape[1:]), images.dtype)
    for run in chunks(gathered):
        gathered[run] = images[rows[run]]
    return gathered
