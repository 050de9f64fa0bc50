"""The one reader behind every command."""

import os
import statistics
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from frugan.data import canvas, limits
from frugan.data.faults import Faults
from frugan.data.files import listing
from frugan.data.formats import memory
from frugan.data.imageset import ImageSet, Survey
from frugan.data.layout import read_layout
from frugan.data.marks import find_duplicates, number_groups, number_labels, settle_splits
from frugan.data.parts import Marks, Part, Size
from frugan.data.resize import Fit
from frugan.data.sources import find_parts
from frugan.errors import FruganError

SizeChoice = Size | Callable[[Size, int], Size] | None


@dataclass(frozen=True)
class _Found:
    """A source before decoding."""

    parts: list[Part]
    marks: list[Marks]
    """From each part's path and tags, or from the table."""
    ignored: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def read(
    source: Any,
    *,
    size: SizeChoice = None,
    fit: Fit = "auto",
    axis: Literal["axial", "coronal", "sagittal"] = "axial",
    labels: bool = True,
    skip_unreadable: bool = False,
) -> ImageSet:
    """Decode all of a source's images at one size, in their own type and units.

    Args:
        source: the path of a folder, zip, npz, npy, picture, stack or volume; an array or tensor, channels first or
            last; a torch Dataset of images or of (image, label); or an `ImageSet`.
        size: ``(height, width)``; None for the set's typical size; or a function of that typical size and the number
            of images (before empty slices are dropped) that returns one.
        fit: how an image of another shape is made to fit; "auto" crops colour photos and pads everything else.
        axis: the plane in which volumes are sliced.
        labels: False leaves classes out.
        skip_unreadable: leave out files that cannot be read, where otherwise the error would list them all.
    """
    if isinstance(source, ImageSet):
        return _reread(source, size, fit, labels)
    faults = Faults()
    if not isinstance(source, str | os.PathLike):
        return _decode(_Found([memory.probe(source)], [Marks()]), size, fit, labels, faults, skip=False)
    path = Path(source).expanduser()
    with listing(path) as (files, hidden), warnings.catch_warnings():
        # Decoders warn about odd tags in files that they read well, and the warnings would quote those tags.
        warnings.simplefilter("ignore")
        parts, ignored = find_parts(files, axis, faults)
        if not any(part.count for part in parts):
            faults.raise_any(skippable=False)
            seen = f", only files such as {ignored[0]}" if ignored else ""
            raise FruganError(
                f"{path} holds no images{seen}; give PNG, JPEG, WebP, BMP, TIFF, DICOM, NIfTI, npy or npz"
            )
        found = _Found(parts, read_layout(parts), [*ignored, *hidden])
        return _decode(found, size, fit, labels, faults, skip_unreadable)


def _reread(source: ImageSet, size: SizeChoice, fit: Fit, labels: bool) -> ImageSet:
    target = size(source.size, len(source)) if callable(size) else size
    if target is not None and tuple(target) != source.size:
        images = canvas.decode(
            [memory.probe(source.images)], target, _choose_fit(fit, [memory.probe(source.images)]), Faults()
        ).images
        source = replace(source, images=images)
    return source if labels else replace(source, labels=None, classes=())


def _choose_size(size: SizeChoice, parts: Sequence[Part]) -> Size:
    count = sum(part.count for part in parts)
    if not 0 < count <= limits.IMAGES:
        raise FruganError(f"the source holds {count:,} images; give from 1 to the limit of {limits.IMAGES:,}")
    shapes = [part.true_shape for part in parts for _ in range(part.count)]
    typical = statistics.median_low(shape[0] for shape in shapes), statistics.median_low(shape[1] for shape in shapes)
    height, width = size(typical, count) if callable(size) else size or typical
    limits.require_pixels(height, width)
    return height, width


def _choose_fit(fit: Fit, parts: Sequence[Part]) -> Fit:
    if fit != "auto":
        return fit
    photos = sum(part.count for part in parts if part.channels == 3 and not part.scan)
    return "crop" if 2 * photos > sum(part.count for part in parts) else "pad"


def _fit_notes(parts: Sequence[Part], size: Size, fit: Fit) -> list[str]:
    ratio = size[0] / size[1]
    other = sum(part.count for part in parts if abs(part.shape[0] * part.aspect / part.shape[1] / ratio - 1) > 0.02)
    done = {"crop": "cropped to the centre", "pad": "padded", "stretch": "stretched"}[fit]
    return [f"Images of another shape were {done} to fit {size[0]}x{size[1]} (see --data.fit)."] if other else []


def _decode(found: _Found, choice: SizeChoice, fit: Fit, labelled: bool, faults: Faults, skip: bool) -> ImageSet:
    parts = found.parts
    size, fit = _choose_size(choice, parts), _choose_fit(fit, parts)
    decoded = canvas.decode(parts, size, fit, faults)
    if not skip or not len(decoded.images):
        faults.raise_any(skippable=len(decoded.images) > 0)
    if not len(decoded.images):
        raise FruganError("every slice is empty; check that these files are the scans you meant")
    names, marks = [], []
    for part, outer, inner in zip(parts, found.marks, decoded.marks, strict=True):
        names += [f"{part.name}[{index}]" if part.count > 1 else part.name for index in range(len(inner))]
        marks += [Marks(own.label or outer.label, own.group or outer.group, own.split or outer.split) for own in inner]
    order = [name for part in parts for name in part.classes]
    labels, classes = number_labels([mark.label for mark in marks], names, order) if labelled else (None, ())
    duplicates = find_duplicates(decoded.images)
    groups = number_groups([mark.group for mark in marks], duplicates, decoded.images)
    splits, split_notes = settle_splits([mark.split for mark in marks], labels, groups)
    notes = [
        *dict.fromkeys(note for part in parts for note in part.notes),
        *decoded.notes,
        *_fit_notes(parts, size, fit),
        *found.notes,
        *split_notes,
    ]
    survey = Survey(
        duplicates=tuple(tuple(names[row] for row in same) for same in duplicates),
        ignored=tuple(found.ignored),
        unreadable=dict(sorted(faults.by_name.items())),
    )
    return ImageSet(decoded.images, labels, classes, groups, tuple(names), splits, tuple(notes), survey)
