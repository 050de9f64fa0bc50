"""Decodes parts into one array of one size, type and number of channels."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from frugan.data.faults import Faults
from frugan.data.imageset import allocate, chunks, gather
from frugan.data.parallel import in_parallel
from frugan.data.parts import Marks, Part, Size
from frugan.data.resize import Fit, cast, opaque, resize
from frugan.errors import FruganError


@dataclass(frozen=True)
class Decoded:
    images: np.ndarray
    marks: list[list[Marks]]
    """For each part, those of the images it gave."""
    notes: list[str]


def decode(parts: Sequence[Part], size: Size, fit: Fit, faults: Faults) -> Decoded:
    """Each part is resized as it is decoded, so memory follows ``size``. A part with a fault gives no images."""
    starts = [0, *itertools.accumulate(part.count for part in parts)]
    dtype, colours, alpha = _common_type(parts), _common_channels(parts), any(part.alpha for part in parts)
    images = allocate((starts[-1], *size, colours + alpha), dtype)
    transparent = np.zeros(len(images), bool)
    shallow = np.repeat([_is_shallow(part) and dtype == np.uint16 for part in parts], np.diff(starts))

    def fill(index: int) -> list[Marks]:
        part, marks = parts[index], []
        with faults.of(part.name):
            for row, frame in zip(range(starts[index], starts[index + 1]), part.frames(size), strict=False):
                transparent[row] = _place(frame.pixels, part, images[row], colours, fit)
                marks.append(frame.marks)
            return marks
        return []

    marks = in_parallel(fill, range(len(parts)))
    rows = np.array(
        [start + row for start, given in zip(starts, marks, strict=False) for row in range(len(given))], int
    )
    notes = _notes(parts, marks, size, fit) + _scale_notes(
        parts, [images[start : start + len(its)] for start, its in zip(starts, marks, strict=False)]
    )
    if len(rows) < len(images):
        images, transparent, shallow = gather(images, rows), transparent[rows], shallow[rows]
    white = opaque(dtype)
    if shallow.any() and not shallow.all():
        white = _deepen(images[..., :colours], shallow)
        notes.append(f"8-bit images ({shallow.sum():,}) were scaled to 0 to {white}, the range of the 16-bit ones.")
    if alpha:
        images = _settle_alpha(images, transparent, white, notes)
    elif colours == 4 and dtype == np.uint8 and all((images[run, ..., 3] == 255).all() for run in chunks(images)):
        images = gather(images[..., :3], np.arange(len(images)))
    return Decoded(images, marks, notes)


def _notes(parts: Sequence[Part], marks: list[list[Marks]], size: Size, fit: Fit) -> list[str]:
    given = [(part, len(its)) for part, its in zip(parts, marks, strict=True)]
    notes = []
    if empty := sum(part.count - count for part, count in given if part.scan and count):
        notes.append(f"Empty slices ({empty:,}) were dropped.")
    if 0 < (grey := sum(count for part, count in given if part.channels == 1)) < sum(count for _, count in given):
        notes.append(f"Grey images ({grey:,}) were converted to colour, like the rest.")
    if any(abs(part.shape[0] * part.aspect / part.shape[1] * size[1] / size[0] - 1) > 0.02 for part in parts):
        done = {"crop": "cropped to the centre", "pad": "padded", "stretch": "stretched"}[fit]
        notes.append(f"Images of another shape were {done} to fit {size[0]}x{size[1]} (see --data.fit).")
    return notes


def _scale_notes(parts: Sequence[Part], images: list[np.ndarray]) -> list[str]:
    """MRI has no fixed units, so scans from two scanners may not fit one window."""
    spans = [
        float(its.max()) - float(its.min()) for part, its in zip(parts, images, strict=True) if part.scan and len(its)
    ]
    if not spans or np.quantile(spans, 0.9) <= 4 * np.quantile(spans, 0.1):
        return []
    return ["The scans' values differ more than fourfold in range, so some will look dark; normalise them first."]


def _is_shallow(part: Part) -> bool:
    """8-bit values are shares of white, while a scan's values are units whatever their type."""
    return part.dtype == np.uint8 and not part.scan


def _common_type(parts: Sequence[Part]) -> np.dtype:
    shallow = next(filter(_is_shallow, parts), None)
    other = next((part for part in parts if part.dtype not in (np.uint8, np.uint16)), None)
    if shallow and other:
        raise FruganError(
            f"{shallow.name} is 8-bit and {other.name} is {other.dtype}, so their values are in different units; "
            "keep one kind"
        )
    dtypes = {part.dtype for part in parts}
    common = np.result_type(*dtypes)
    return np.dtype(np.float32) if common == np.float64 and common not in dtypes else common


def _common_channels(parts: Sequence[Part]) -> int:
    four = next((part for part in parts if part.channels == 4), None)
    fewer = next((part for part in parts if part.channels != 4), None)
    if four and fewer:
        raise FruganError(f"{four.name} has 4 channels and {fewer.name} has {fewer.channels}; keep one kind")
    return max(part.channels for part in parts)


def _place(pixels: np.ndarray, part: Part, row: np.ndarray, colours: int, fit: Fit) -> bool:
    """Resize one frame into its row, and say whether any of it is transparent."""
    if pixels.dtype.kind == "f" and not np.isfinite(pixels).all():
        raise FruganError("it holds NaN or infinite values; replace them, as numpy.nan_to_num does")
    transparent = part.alpha and bool(pixels[..., -1].min() < opaque(pixels.dtype))
    if part.alpha and not transparent:
        pixels = pixels[..., :-1]
    resized = resize(pixels, (row.shape[0], row.shape[1]), fit, part.aspect, transparent)
    row[..., :colours] = resized[..., :-1] if transparent else resized
    if row.shape[2] > colours:
        full = opaque(row.dtype)
        row[..., -1] = cast(resized[..., -1] * (full / opaque(pixels.dtype)), row.dtype) if transparent else full
    return transparent


def _deepen(images: np.ndarray, shallow: np.ndarray) -> int:
    """Scale 8-bit rows to the bits that the other rows use, and return that white."""
    white = 2 ** max(int(images[run].max()) for run in chunks(images)).bit_length() - 1
    for row in np.flatnonzero(shallow):
        images[row] = cast(images[row] * (max(white, 255) / 255), images.dtype)
    return max(white, 255)


def _settle_alpha(images: np.ndarray, transparent: np.ndarray, white: float, notes: list[str]) -> np.ndarray:
    """Keep opacity as a fourth channel where at least half the images use it; otherwise lay those few on white."""
    everything = np.arange(len(images))
    if transparent.any() and 2 * transparent.sum() >= len(images):
        notes.append("Transparency is kept, as a fourth channel.")
        if images.shape[3] == 4:
            return images
        widened = allocate((*images.shape[:3], 4), images.dtype)
        widened[..., :3], widened[..., 3] = images[..., :1], images[..., 1]
        return widened
    for row in everything[transparent]:
        opacity = images[row, ..., -1:] / opaque(images.dtype)
        images[row, ..., :-1] = cast(images[row, ..., :-1] * opacity + white * (1 - opacity), images.dtype)
    if transparent.any():
        notes.append(f"Images with transparency ({transparent.sum():,}) were laid on white, as most have none.")
    return gather(images[..., :-1], everything)
