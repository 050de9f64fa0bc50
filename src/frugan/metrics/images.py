"""How the metrics take images: a batch at a time, so that a large set never has to exist as floats."""

from collections.abc import Iterator
from typing import Any, Protocol

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import ArrayLike
from torch import Tensor

from frugan.errors import FruganError

BATCH_VALUES = 2**24


class Images(Protocol):
    """``[N, 1 | 3 | 4, H, W]`` floats in [-1, 1]: a tensor, or anything that gives one for a slice or for indices."""

    def __len__(self) -> int: ...
    def __getitem__(self, index: Any, /) -> Tensor: ...


def batches(images: Images, size: int = 256) -> Iterator[Tensor]:
    """The images in order, in batches of ``size``, or fewer when they are large."""
    size = max(1, min(size, BATCH_VALUES // max(1, images[:1].numel())))
    for start in range(0, len(images), size):
        batch = images[start : start + size].detach().float()
        if not batch.isfinite().all():
            raise FruganError("some images hold NaN or infinite values; a generator that makes them has diverged")
        yield batch


def resize(images: Tensor, side: int) -> Tensor:
    """Squeeze to ``side`` x ``side``: bicubic, antialiased."""
    if images.shape[2:] == (side, side):
        return images
    return F.interpolate(images, (side, side), mode="bicubic", antialias=True).clamp(-1, 1)


def quadrants(maps: Tensor) -> Tensor:
    """``[B, C * 4]``: square maps' adaptive average pooling to 2 x 2, which MPS refuses for an odd side."""
    side = maps.shape[2]
    return F.avg_pool2d(maps, (side + 1) // 2, max(1, side // 2)).expand(-1, -1, 2, 2).flatten(1)


def thumbnails(images: Images, side: int) -> Tensor:
    """``[N, C, side, side]`` on the CPU."""
    return torch.cat([resize(batch, side).cpu() for batch in batches(images)])


def group_numbers(groups: ArrayLike | None, count: int) -> Tensor:
    """Number the groups from 0. With none, each image is its own."""
    if groups is None:
        return torch.arange(count)
    numbers = torch.from_numpy(np.unique(np.asarray(groups), return_inverse=True)[1]).long()
    if len(numbers) != count:
        raise FruganError(f"there are {len(numbers)} group names for {count} images; give one for each image")
    return numbers


def shuffled(count: int) -> Tensor:
    """A permutation that leaves the global generator alone."""
    return torch.randperm(count, generator=torch.Generator().manual_seed(0))


def folds(groups: Tensor, count: int) -> Tensor:
    """Give each image one of ``count`` folds of about equal size, keeping groups (numbered from 0) whole."""
    sizes = groups.bincount()
    order = shuffled(len(sizes))
    middles = sizes[order].cumsum(0) - sizes[order] / 2
    return (middles * count / len(groups)).long()[order.argsort()][groups]
