"""The one reader behind every command."""

import os
import statistics
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from frugan.data import canvas, limits, metadata
from frugan.data.faults import Faults
from frugan.data.files import File, listing
from frugan.data.formats import memory
from frugan.data.formats.volumes import Axis
from frugan.data.imageset import ImageSet, Survey
from frugan.data.layout import Folders, read_layout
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
    """What each part's path and tags say."""
    table: list[metadata.Row] = field(default_factory=list)
    ignored: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    faults: Faults = field(default_factory=Faults)


def read(
    source: Any,
    *,
    size: SizeChoice = None,
    fit: Fit = "auto",
    axis: Axis = "axial",
    labels: bool = True,
    folders: Folders = "auto",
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
        folders: "classes" reads any number of picture folders as classes; "auto" takes over 20 for subjects.
        skip_unreadable: leave out files that cannot be read, where otherwise the error would list them all.
    """
    if isinstance(source, ImageSet):
        return _reread(source, size, fit, labels)
    if not isinstance(source, str | os.PathLike):
        return _decode(_Found([memory.probe(source, labels)], [Marks()]), size, fit, labels, skip=False)
    path = Path(source).expanduser()
    with listing(path) as (files, hidden), warnings.catch_warnings():
        # Decoders warn about odd tags in files that they read well, and the warnings would quote those tags.
        warnings.simplefilter("ignore")
        return _decode(_find(path, files, hidden, axis, labels, folders), size, fit, labels, skip_unreadable)


def _reread(source: ImageSet, size: SizeChoice, fit: Fit, labels: bool) -> ImageSet:
    parts = [memory.probe(source.images, labelled=False)]
    target = _choose_size(size, parts)
    if target != source.size:
        source = replace(source, images=canvas.decode(parts, target, _choose_fit(fit, parts), Faults()).images)
    return source if labels else replace(source, labels=None, classes=())


def _find(path: Path, files: Sequence[File], hidden: list[str], axis: Axis, labelled: bool, folders: Folders) -> _Found:
    faults = Faults()
    tables = [file for file in files if file.base.lower() == metadata.NAME]
    every_row = metadata.read_tables(tables)
    rows = metadata.in_use(every_row, labelled)
    others = [file for file in files if file.base.lower() != metadata.NAME]
    parts, ignored, notes = find_parts(others, axis, labelled, faults)
    if not parts:
        faults.raise_any(skippable=False)
        seen = f", only files such as {ignored[0]}" if ignored else ""
        raise FruganError(f"{path} holds no images{seen}; give PNG, JPEG, WebP, BMP, TIFF, DICOM, NIfTI, npy or npz")
    if tables and labelled and not rows:
        notes.append(f"{metadata.NAME} is not used, as it has no label, group or split column with values.")
    if not tables and any(Path(name).name.lower().startswith(("metadata.", "labels.")) for name in ignored):
        notes.append(f"A table is read only if it is named {metadata.NAME}.")
    names = [part.name for part in parts]
    stated = metadata.columns_for(rows, names)[0] if rows else {}
    labels = metadata.known_labels(every_row, names)
    marks, layout_notes = read_layout(parts, labelled and "label" not in stated, labels, stated.get("group"), folders)
    return _Found(parts, marks, rows, [*ignored, *hidden], notes + layout_notes, faults)


def _choose_size(size: SizeChoice, parts: Sequence[Part]) -> Size:
    count = sum(part.count for part in parts)
    if count == 0:
        raise FruganError("the array holds no images")
    limits.require_count(count)
    shapes = [shape for part in parts for shape in [part.true_shape] * part.count]
    # The middle shape, then the middle size of those like it: heights and widths taken apart may fit no image.
    ratio = statistics.median_low(height / width for height, width in shapes)
    typical = statistics.median_low(shape for shape in shapes if abs(shape[0] / shape[1] / ratio - 1) < 0.02)
    height, width = size(typical, count) if callable(size) else size or typical
    limits.require_pixels(height, width)
    return height, width


def _choose_fit(fit: Fit, parts: Sequence[Part]) -> Fit:
    if fit != "auto":
        return fit
    photos = sum(part.count for part in parts if part.channels == 3 and not part.scan)
    return "crop" if 2 * photos > sum(part.count for part in parts) else "pad"


def _decode(found: _Found, choice: SizeChoice, fit: Fit, labelled: bool, skip: bool) -> ImageSet:
    parts, faults = found.parts, found.faults
    decoded = canvas.decode(parts, _choose_size(choice, parts), _choose_fit(fit, parts), faults)
    images = decoded.images
    if not skip or not len(images):
        faults.raise_any(skippable=len(images) > 0)
    if not len(images):
        raise FruganError("every slice is empty; check that these files are the scans you meant")
    names, columns, mark_notes = _merge_marks(found, decoded.marks, labelled)
    labels, classes = number_labels(columns["label"], names, [name for part in parts for name in part.classes])
    duplicates = find_duplicates(images)
    groups = number_groups(columns["group"], duplicates, images)
    splits, split_notes = settle_splits(columns["split"], labels, groups)
    notes = [*dict.fromkeys(note for part in parts for note in part.notes), *decoded.notes, *found.notes, *mark_notes]
    if any(columns["group"]):
        notes.append(f"The images fall into groups by subject ({groups.max() + 1:,}); none is divided by holding out.")
    if duplicates:
        notes.append(f"Repeats of another image ({sum(len(same) - 1 for same in duplicates):,}) are kept in its group.")
    if faults.by_name:
        notes.append(f"Unreadable files ({len(faults.by_name):,}) were skipped.")
    survey = _survey(found, decoded.marks, tuple(tuple(names[row] for row in same) for same in duplicates))
    return ImageSet(images, labels, classes, groups, tuple(names), splits, (*notes, *split_notes), survey)


def _merge_marks(
    found: _Found, given: list[list[Marks]], labelled: bool
) -> tuple[list[str], dict[str, Sequence[str | None]], list[str]]:
    """Each image's name, and its label, group and split: from the table, or else the file, or else the path."""
    names, files, marks = [], [], []
    for part, outer, inner in zip(found.parts, found.marks, given, strict=True):
        sources = [own.file or part.name for own in inner]
        apart = len(set(sources)) == len(sources)
        names += sources if apart else [f"{source}[{index}]" for index, source in enumerate(sources)]
        files += sources
        marks += [(own.label or outer.label, own.group or outer.group, own.split or outer.split) for own in inner]
    columns: dict[str, Sequence[str | None]] = dict(
        zip(("label", "group", "split"), zip(*marks, strict=True), strict=True)
    )
    notes: list[str] = []
    if found.table:
        from_table, notes = metadata.columns_for(found.table, files)
        notes.insert(0, f"{metadata.NAME} gives each image's {' and '.join(from_table)}.")
        columns |= from_table
    elif labelled and any(own.label for inner in given for own in inner):
        notes.append("Classes are the labels stored with the images.")
    return names, columns, notes


def _survey(found: _Found, given: list[list[Marks]], duplicates: tuple[tuple[str, ...], ...]) -> Survey:
    def tally(describe: Callable[[Part], str]) -> dict[str, int]:
        counts = Counter(
            key for part, marks in zip(found.parts, given, strict=True) for key in [describe(part)] * len(marks)
        )
        return dict(counts.most_common())

    colours = {1: "grey", 3: "RGB", 4: "4-channel"}
    return Survey(
        formats=tally(lambda part: part.format),
        sizes=tally(lambda part: "{}x{}".format(*part.shape)),
        depths=tally(lambda part: f"{part.dtype} {colours[part.channels]}{' with alpha' * part.alpha}"),
        duplicates=duplicates,
        ignored=tuple(found.ignored),
        unreadable=dict(sorted(found.faults.by_name.items())),
    )
