"""Tells whether a generator has collapsed."""

import torch
from torch import Tensor

from frugan.errors import FruganError
from frugan.metrics.images import Images, shuffled, thumbnails

COLLAPSED = 0.25
"""The `relative_variety` below which a generator counts as collapsed."""
MOST = 128


def relative_variety(real: Images, samples: Images) -> float:
    """The median distance from a sample to the nearest other, over the same for equally many real images.

    About 1 for a good generator, and near 0 for one that repeats a few pictures. It takes milliseconds.
    """
    count = min(len(real), len(samples), MOST)
    if count < 2:
        raise FruganError(f"measuring variety needs at least 2 images in each set, not {count}")
    wanted, found = (_spacing(images, count) for images in (real, samples))
    # Real images that mostly repeat are no reason to call anything collapsed, unless it never changes at all.
    if wanted.median() == 0:
        return float(found.mean() / wanted.mean()) if wanted.any() else 1.0
    return float(found.median() / wanted.median())


def _spacing(images: Images, count: int) -> Tensor:
    chosen = shuffled(len(images))[:count]
    points = torch.cat([thumbnails(images[part], 16) for part in chosen.split(16)]).flatten(1)
    distances = torch.cdist(points, points, compute_mode="donot_use_mm_for_euclid_dist")
    return distances.fill_diagonal_(torch.inf).amin(1)
