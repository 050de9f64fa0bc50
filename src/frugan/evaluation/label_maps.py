"""FCN scores: does a segmenter, trained on real pairs, find in a translated image the label map that it came from?"""

from pathlib import PurePosixPath
from typing import Any

import numpy as np
import torch
from torch import Tensor

from frugan.data import ImageSet, read
from frugan.data.resize import Fit, resize
from frugan.errors import FruganError
from frugan.evaluation.sets import Pair, UnitImages
from frugan.metrics import Floor, Score, fcn_scores, predict, train_segmenter
from frugan.metrics.images import folds, group_numbers

UNLABELLED = -100
"""What torch's cross-entropy skips."""
RAREST = 1e-4
"""A value that covers less of the real maps is no class."""
MOST_CLASSES = 100


def score_against_maps(pair: Pair, real_maps: Any, fake_maps: Any, *, device: torch.device) -> dict[str, Score]:
    """Train on four fifths of the real pairs; the rest give the floor. Each colour or value of a map is a class."""
    fit = pair.reading.fit
    real_codes, fake_codes = _codes(real_maps, pair.real, fit), _codes(fake_maps, pair.fake, fit)
    values, counts = real_codes.unique(return_counts=True)
    classes = values[counts >= RAREST * counts.sum()]
    if not 2 <= len(classes) <= MOST_CLASSES:
        raise FruganError(
            f"the label maps hold {len(values):,} different values; give each of 2 to {MOST_CLASSES} classes "
            "one colour, and save the maps as PNG, all of one size"
        )
    real_classes, fake_classes = _number(real_codes, classes), _number(fake_codes, classes)
    held = folds(group_numbers(pair.real.groups, len(pair.real)), 5) == 0
    if held.all() or not held.any():
        raise FruganError("FCN scores need real pairs from at least 5 groups")
    train, test = (UnitImages(pair.real.images[rows.numpy()], pair.intensity) for rows in (~held, held))
    segmenter = train_segmenter(train, real_classes[~held], len(classes), device=device)
    found = fcn_scores(fake_classes, predict(segmenter, pair.unit(pair.fake)), len(classes))
    best = fcn_scores(real_classes[held], predict(segmenter, test), len(classes))
    sizes, side = (len(test), len(pair.fake)), f"{segmenter.side} px"
    names = "FCN pixel accuracy", "FCN class accuracy", "FCN IoU"
    return {
        key: Score(name, value, False, "segmenter", side, sizes, floor=Floor(floor, value, sizes))
        for key, name, value, floor in zip(found._fields, names, found, best, strict=True)
    }


def _codes(source: Any, images: ImageSet, fit: Fit) -> Tensor:
    """``[N, H, W]``: one number for each colour, for the map of each of ``images``, at their size."""
    maps = read(source, labels=False)
    if maps.images.dtype.kind == "f":
        raise FruganError("label maps must hold whole numbers or colours, and these hold floats")
    # Fit the pixels' positions as the photos were fitted, and look each up: resizing the maps would blend classes.
    if fit == "auto":
        fit = "crop" if images.channels == 3 else "pad"
    positions = np.indices(maps.size, np.float32).transpose(1, 2, 0)
    rows, columns = resize(positions, images.size, fit).round().astype(int).transpose(2, 0, 1)
    digits = 256 ** np.arange(maps.channels)
    return torch.from_numpy(np.stack([maps.images[row][rows, columns] @ digits for row in _partners(images, maps)]))


def _partners(images: ImageSet, maps: ImageSet) -> list[int]:
    """Each image's map: the file with the same stem, or for arrays the same row."""
    if any(names[0].endswith("]") for names in (images.names, maps.names)):
        if len(images) != len(maps):
            raise FruganError(f"there are {len(maps)} label maps for {len(images)} images; give one for each")
        return list(range(len(maps)))
    rows = {PurePosixPath(name).stem: row for row, name in enumerate(maps.names)}
    if len(rows) < len(maps):
        raise FruganError("some label maps share a file name, so they cannot be paired; give each its own")
    for name in images.names:
        if PurePosixPath(name).stem not in rows:
            raise FruganError(f"{name} has no label map of the same name")
    return [rows[PurePosixPath(name).stem] for name in images.names]


def _number(codes: Tensor, classes: Tensor) -> Tensor:
    known = torch.isin(codes, classes)
    if known.float().mean() < 0.9:
        raise FruganError("over a tenth of the label maps is in colours of no class; use one palette, and PNG files")
    return torch.searchsorted(classes, codes.contiguous()).masked_fill(~known, UNLABELLED).to(torch.int16)
