"""Turns what sources say about each image into labels, groups and splits."""

import hashlib
import re
from collections.abc import Sequence

import numpy as np

from frugan.data.files import natural_order
from frugan.errors import FruganError


def number_labels(
    labels: Sequence[str | None], names: Sequence[str], order: Sequence[str]
) -> tuple[np.ndarray | None, tuple[str, ...]]:
    """Indices and class names. Classes follow ``order``, the source's own, and otherwise their names."""
    present = {label for label in labels if label is not None}
    if not present:
        return None, ()
    if bare := [name for name, label in zip(names, labels, strict=True) if label is None]:
        raise FruganError(
            f"some images have a class, but {len(bare):,} have none, such as {bare[0]}; "
            "give them a class folder or a label, remove them, or pass --no-labels"
        )
    numeric = all(re.fullmatch(r"-?[0-9]{1,18}", name) for name in present)
    rest = sorted(sorted(present), key=int) if numeric else sorted(present, key=natural_order)
    classes = tuple(dict.fromkeys([*(name for name in order if name in present), *rest]))
    index: dict[str | None, int] = {name: number for number, name in enumerate(classes)}
    return np.array([index[label] for label in labels], np.int64), classes


def find_duplicates(images: np.ndarray) -> list[list[int]]:
    """The rows of each image that occurs more than once."""
    rows: dict[bytes, list[int]] = {}
    for row, image in enumerate(images):
        rows.setdefault(hashlib.sha256(image.tobytes()).digest(), []).append(row)
    return [same for same in rows.values() if len(same) > 1]


def number_groups(subjects: Sequence[str | None], duplicates: list[list[int]], images: np.ndarray) -> np.ndarray:
    """A number for each subject and each image without one, with groups that share an image merged."""
    first: dict[str, int] = {}
    parent = [row if subject is None else first.setdefault(subject, row) for row, subject in enumerate(subjects)]

    def root(row: int) -> int:
        while parent[row] != row:
            parent[row] = parent[parent[row]]
            row = parent[row]
        return row

    for same in duplicates:
        # A blank slice that every subject has would chain them all into one group.
        if subjects[same[0]] is None or images[same[0]].min() != images[same[0]].max():
            roots = [root(row) for row in same]
            lowest = min(roots)
            for row in roots:
                parent[row] = lowest
    return np.unique([root(row) for row in range(len(parent))], return_inverse=True)[1].astype(np.int64)


def settle_splits(
    marks: Sequence[str | None], labels: np.ndarray | None, groups: np.ndarray
) -> tuple[np.ndarray | None, list[str]]:
    """The user's splits, if they leave something to train on and something to hold out, and notes on them."""
    splits = np.array([mark or "train" for mark in marks], "U5")
    train = splits == "train"
    if train.all() or not train.any():
        return None, []
    notes = []
    if labels is not None and (unseen := ~np.isin(labels, labels[train])).any():
        notes.append(
            f"Classes that have no train images ({len(set(labels[unseen]))}) train on their val and test images."
        )
        splits[unseen] = "train"
        train |= unseen
    if train.all():
        return None, notes
    notes.append(f"Your split is kept: {train.sum():,} images train, and {(~train).sum():,} in val and test do not.")
    if shared := np.isin(groups[~train], groups[train]).sum():
        notes.append(f"Val and test images that share a subject or a duplicate with train ({shared:,}) are not used.")
    return splits, notes
