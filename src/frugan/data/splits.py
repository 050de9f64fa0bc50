"""Seeded divisions of a set. Held-out images never share a group with training images."""

import numpy as np

from frugan.data.imageset import ImageSet
from frugan.errors import FruganError

MOST_HELD = 2000


def hold_out(images: ImageSet, share: float, seed: int) -> tuple[ImageSet, ImageSet]:
    """Training and held-out images: by the user's own splits, or else about ``share`` of each class, by group.

    Every class stays in training. With too few groups, nothing is held out.
    """
    if images.splits is None:
        held = _draw_groups(images, min(share, MOST_HELD / len(images)), seed)
        train = ~held
    else:
        train = images.splits == "train"
        held = ~np.isin(images.groups, images.groups[train])
    return images if train.all() else images.take(train), images.take(held)


def folds(images: ImageSet, k: int, seed: int) -> list[tuple[ImageSet, ImageSet]]:
    """``k`` pairs of training and held-out images, by group and balanced by class. Each image is held out once."""
    groups, counts = _shuffled_groups(images, seed)
    if not 2 <= k <= len(groups):
        raise FruganError(f"{len(groups)} groups cannot make {k} folds; use from 2 folds to one for each group")
    filled = np.zeros((k, counts.shape[1]), np.int64)
    fold_of = np.zeros(len(groups), np.int64)
    for row in np.argsort(-counts.sum(1), kind="stable"):
        fold_of[row] = np.lexsort((filled.sum(1), filled @ counts[row]))[0]
        filled[fold_of[row]] += counts[row]
    masks = [np.isin(images.groups, groups[fold_of == fold]) for fold in range(k)]
    return [(images.take(~held), images.take(held)) for held in masks]


def subset(images: ImageSet, share: float, seed: int) -> ImageSet:
    """``share`` of each class, and at least one image of it. Under one seed, a smaller share lies within a larger."""
    if share >= 1:
        return images
    order = np.random.default_rng(seed).permutation(len(images))
    labels = _labels(images)[order]
    members = [order[labels == label] for label in np.unique(labels)]
    return images.take(np.sort(np.concatenate([rows[: max(1, round(share * len(rows)))] for rows in members])))


def _labels(images: ImageSet) -> np.ndarray:
    return np.zeros(len(images), np.int64) if images.labels is None else images.labels


def _shuffled_groups(images: ImageSet, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The groups in random order, and each one's images by class, ``[groups, classes]``."""
    groups, rows = np.unique(images.groups, return_inverse=True)
    counts = np.zeros((len(groups), max(1, len(images.classes))), np.int32)
    np.add.at(counts, (rows, _labels(images)), 1)
    order = np.random.default_rng(seed).permutation(len(groups))
    return groups[order], counts[order]


def _draw_groups(images: ImageSet, share: float, seed: int) -> np.ndarray:
    """Take each group that brings the classes nearer to their share and leaves at least half of each in training."""
    groups, counts = _shuffled_groups(images, seed)
    total = counts.sum(0)
    taken = np.zeros_like(total)
    chosen = []
    for group, count in zip(groups, counts, strict=True):
        if count @ (share * total - taken - count / 2) > 0 and (2 * (taken + count) <= total).all():
            taken += count
            chosen.append(group)
    return np.isin(images.groups, chosen)
