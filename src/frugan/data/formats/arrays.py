"""npy and npz files, streamed an image at a time, and the array layouts that they share with the Python API."""

import math
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import IO

import numpy as np

from frugan.data import limits
from frugan.data.files import File
from frugan.data.layout import split_named
from frugan.data.parts import Frame, Marks, Part, Size, as_pixels, stored_type
from frugan.errors import FruganError

Opener = Callable[[], AbstractContextManager[IO[bytes]]]
CHANNELS = (1, 3, 4)
# The keys of images, their labels and their split: ours, then MedMNIST's and Keras's.
KEYS = [
    ("images", "labels", None),
    *((f"{split}_images", f"{split}_labels", split) for split in ("train", "val", "test")),
    *((f"x_{split}", f"y_{split}", split) for split in ("train", "val", "test")),
]


def arrangement(shape: tuple[int, ...]) -> tuple[tuple[int, int, int, int], bool]:
    """An array's shape with all four axes, and whether its channels come before height and width."""
    match shape:
        case (height, width):
            return (1, height, width, 1), False
        case (height, width, channels) if channels in CHANNELS:
            return (1, height, width, channels), False
        case (count, height, width):
            return (count, height, width, 1), False
        case (count, height, width, channels) if channels in CHANNELS:
            return (count, height, width, channels), False
        case (count, channels, height, width) if channels in CHANNELS:
            return (count, channels, height, width), True
    raise FruganError(f"an array of shape {shape} is not images; give N x H x W, or N x H x W x C with C of 1, 3 or 4")


def array_part(
    name: str,
    shape: tuple[int, ...],
    dtype: np.dtype,
    rows: Callable[[tuple[int, ...]], Iterator[np.ndarray]],
    marks: Sequence[Marks] = (),
    classes: tuple[str, ...] = (),
) -> Part:
    """An array of images. ``rows(shape)`` iterates over its first axis, once it has been given that shape."""
    full, channels_first = arrangement(shape)
    count, height, width, channels = (full[0], *full[2:], full[1]) if channels_first else full

    def frames(_: Size) -> Iterator[Frame]:
        for index, row in enumerate(rows(full)):
            yield Frame(
                as_pixels(np.moveaxis(row, 0, 2) if channels_first else row), marks[index] if marks else Marks()
            )

    notes = ("Arrays were read as N x C x H x W.",) if channels_first else ()
    if len(shape) == 3 and count == 3:
        notes = ("Arrays of 3 x H x W were read as three grey images; store a colour image as H x W x 3.",)
    return Part(
        name, "array", count, (height, width), stored_type(dtype), channels, frames, classes=classes, notes=notes
    )


def label_text(label: object) -> str:
    """A label or subject as a name, with 3, 3.0 and b"3" alike."""
    if isinstance(label, float | np.floating):
        if not float(label).is_integer():
            raise FruganError(f"labels and subjects must be whole numbers or names, and {label} is neither")
        return str(int(label))
    return label.decode() if isinstance(label, bytes) else str(label)


def probe_npy(file: File) -> list[Part]:
    shape, dtype = _describe(file.open)
    return [array_part(file.name, shape, dtype, partial(_rows, file.open))]


def probe_npz(file: File, labelled: bool) -> list[Part]:
    with file.open() as stream:
        if not zipfile.is_zipfile(stream):
            raise FruganError("it is cut short, or was not written by numpy.savez")
        with zipfile.ZipFile(stream) as archive:
            keys = [name.removesuffix(".npy") for name in archive.namelist()]
    members: dict[str, Opener] = {key: partial(_member, file, key) for key in keys}
    found = [row for row in KEYS if row[0] in keys]
    if not found:
        candidates = [key for key in keys if len(_describe(members[key])[0]) >= 3]
        if len(candidates) != 1 or len(set(keys) - {"labels", "subjects", "classes"}) != 1:
            raise FruganError(f"it holds {', '.join(keys) or 'nothing'}; name the arrays `images` and `labels`")
        found = [(candidates[0], "labels", None)]
    return [_npz_part(file, members, images, labels if labelled else "", split) for images, labels, split in found]


def _npz_part(file: File, members: dict[str, Opener], images: str, labels: str, split: str | None) -> Part:
    shape, dtype = _describe(members[images])
    count = arrangement(shape)[0][0]
    limits.require_count(count)

    def column(key: str) -> Sequence[str | None]:
        if key not in members:
            return [None] * count
        values = _load(members[key])
        if values.ndim == 2 and values.shape[1] > 1 and np.isin(values, (0, 1)).all() and (values.sum(1) == 1).all():
            values = values.argmax(1)
        if values.shape not in ((count,), (count, 1)):
            raise FruganError(f"`{key}` has shape {values.shape}; give one value for each of the {count:,} images")
        return [label_text(value) for value in values.ravel().tolist()]

    names = column(labels)
    classes = tuple(map(label_text, _load(members["classes"]).ravel().tolist())) if "classes" in members else ()
    if classes and labels in members and not set(names) <= set(classes):
        by_number: dict[str | None, str] = {str(index): name for index, name in enumerate(classes)}
        if not set(names) <= by_number.keys():
            raise FruganError(f"`classes` has {len(classes)} names, so `{labels}` must be 0 to {len(classes) - 1}")
        names = [by_number[name] for name in names]
    splits = [split if text is None else split_named(text) for text in column("splits")]
    if "splits" in members and None in splits:
        raise FruganError("`splits` must hold train, val or test for each image")
    marks = list(map(Marks, names, column("subjects"), splits))
    return array_part(file.name, shape, dtype, partial(_rows, members[images]), marks, classes)


@contextmanager
def _member(file: File, key: str) -> Iterator[IO[bytes]]:
    with file.open() as stream, zipfile.ZipFile(stream) as archive, archive.open(f"{key}.npy") as member:
        yield member


def _header(stream: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype]:
    first = np.lib.format.read_magic(stream) == (1, 0)
    return (np.lib.format.read_array_header_1_0 if first else np.lib.format.read_array_header_2_0)(stream)


def _describe(opener: Opener, limit: int = limits.SET_BYTES) -> tuple[tuple[int, ...], np.dtype]:
    with opener() as stream:
        shape, _, dtype = _header(stream)
    if dtype.hasobject:
        raise FruganError("it holds Python objects, which could run code; save arrays of numbers, or .astype(str)")
    limits.require_bytes(math.prod(shape) * dtype.itemsize, limit, "it")
    return shape, dtype


def _load(opener: Opener) -> np.ndarray:
    _describe(opener, limits.FILE_BYTES)
    with opener() as stream:
        return np.lib.format.read_array(stream, allow_pickle=False)


def _rows(opener: Opener, shape: tuple[int, ...]) -> Iterator[np.ndarray]:
    with opener() as stream:
        _, column_major, dtype = _header(stream)
        if column_major:
            yield from _load(opener).reshape(shape)
            return
        size = math.prod(shape[1:]) * dtype.itemsize
        for _ in range(shape[0]):
            row = stream.read(size)
            if len(row) < size:
                raise FruganError("it is cut short")
            yield np.frombuffer(row, dtype).reshape(shape[1:])
