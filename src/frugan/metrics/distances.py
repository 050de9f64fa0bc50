"""Distances between two sets of features, each ``[N, D]``. Memory grows with N, never with its square."""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from numpy.typing import ArrayLike
from torch import Tensor

from frugan.errors import FruganError
from frugan.metrics.images import group_numbers

BLOCK = 1024
RESAMPLES = 200
FEWEST_GROUPS = 5
"""With fewer, resampling groups says nothing about their spread."""


class Estimate(NamedTuple):
    """A value and its 95% interval, where there is one."""

    value: float
    interval: tuple[float, float] | None


def check_features(real: Tensor, fake: Tensor, fewest: int, score: str) -> None:
    """Refuse sets on which ``score`` would mean nothing."""
    if real.shape[1:] != fake.shape[1:]:
        raise FruganError(
            f"real images have {real.shape[1]} features and fakes {fake.shape[1]}; use one judge for both"
        )
    if min(len(real), len(fake)) < fewest:
        raise FruganError(
            f"{score} needs at least {fewest} images in each set, but there are {len(real)} real and {len(fake)} fake"
        )
    if not all(block.isfinite().all() for features in (real, fake) for block in features.split(BLOCK)):
        raise FruganError("some features are NaN or infinite; check the images that they came from")


def tiles(rows: int, columns: int, *, upper: bool = False) -> Iterator[tuple[slice, slice]]:
    """Cover a matrix with blocks; ``upper`` leaves out those below the diagonal."""
    for row in range(0, rows, BLOCK):
        for column in range(row if upper else 0, columns, BLOCK):
            yield slice(row, row + BLOCK), slice(column, column + BLOCK)


def frechet_distance(real: Tensor, fake: Tensor) -> float:
    """``|m1 - m2|^2 + tr(S1 + S2 - 2 (S1 S2)^(1/2))`` (Heusel et al., 2017), in float64.

    With ``S = F'F``, the last trace is the sum of the singular values of ``F1 F2'``. No matrix is inverted and no root
    is complex, so fewer images than dimensions do no harm.
    """
    check_features(real, fake, 2, "the Fréchet distance")
    (real_mean, real_factor), (fake_mean, fake_factor) = _moments(real.cpu()), _moments(fake.cpu())
    cross = real_factor @ fake_factor.T
    gram = cross @ cross.T if len(cross) <= cross.shape[1] else cross.T @ cross
    overlap = torch.linalg.eigvalsh(gram).clamp(min=0).sqrt().sum()
    spread = real_factor.square().sum() + fake_factor.square().sum()
    return max(0.0, float((real_mean - fake_mean).square().sum() + spread - 2 * overlap))


def _moments(features: Tensor) -> tuple[Tensor, Tensor]:
    """The mean, and a factor F of the unbiased covariance ``F'F``, with at most D rows."""
    count, width = features.shape
    # Buffers are reused: fresh ones for each block fragment the heap, by as much as the features take.
    mean = torch.zeros(width, dtype=torch.float64)
    buffer = torch.empty(min(count, BLOCK), width, dtype=torch.float64)
    for block in features.split(BLOCK):
        mean += buffer[: len(block)].copy_(block).sum(0)
    mean /= count
    if count <= width:
        return mean, (features.double() - mean) / (count - 1) ** 0.5
    scatter = torch.zeros(width, width, dtype=torch.float64)
    for block in features.split(BLOCK):
        centred = buffer[: len(block)].copy_(block).sub_(mean)
        scatter.addmm_(centred.T, centred)
    values, vectors = torch.linalg.eigh(scatter.div_(count - 1))
    return mean, vectors.mul_(values.clamp(min=0).sqrt()).T


def kernel_distance(
    real: Tensor, fake: Tensor, real_groups: ArrayLike | None = None, fake_groups: ArrayLike | None = None
) -> Estimate:
    """KID (Bińkowski et al., 2018): the unbiased squared MMD under the kernel ``(x.y / D + 1)^3``, over all pairs.

    Pairs within a group are left out, as an image's pair with itself is, and the interval resamples whole groups.
    """
    check_features(real, fake, 2, "the kernel distance")
    real, fake = real.cpu(), fake.cpu()
    numbers = group_numbers(real_groups, len(real)), group_numbers(fake_groups, len(fake))
    fewest = min(int(groups.max()) + 1 for groups in numbers)
    if fewest < 2:
        raise FruganError("the kernel distance needs images from at least 2 groups in each set")
    generator = torch.Generator().manual_seed(0)
    real_weights, fake_weights = (_resampled(groups, generator) for groups in numbers)
    values = (
        _mean_kernel(real, real, real_weights, real_weights, numbers[0])
        + _mean_kernel(fake, fake, fake_weights, fake_weights, numbers[1])
        - 2 * _mean_kernel(real, fake, real_weights, fake_weights)
    )
    if fewest < FEWEST_GROUPS:
        return Estimate(float(values[0]), None)
    low, high = values[1:].nanquantile(torch.tensor([0.025, 0.975], dtype=torch.float64)).tolist()
    return Estimate(float(values[0]), (low, high))


def _resampled(groups: Tensor, generator: torch.Generator) -> Tensor:
    """``[N, 1 + RESAMPLES]``: how often each image counts. The first column is the set as it is."""
    count = int(groups.max()) + 1
    draws = torch.randint(count, (count, RESAMPLES), generator=generator)
    times = torch.zeros(count, RESAMPLES).scatter_add_(0, draws, torch.ones(count, RESAMPLES))
    return torch.cat([torch.ones(count, 1), times], 1)[groups]


def _mean_kernel(x: Tensor, y: Tensor, x_weights: Tensor, y_weights: Tensor, groups: Tensor | None = None) -> Tensor:
    """The kernel's mean under each column of weights. With ``groups``, x is y and only pairs across groups count."""
    total = torch.zeros(x_weights.shape[1], dtype=torch.float64)
    for rows, columns in tiles(len(x), len(y), upper=groups is not None):
        kernel = (x[rows] @ y[columns].T).div_(x.shape[1]).add_(1).pow_(3)
        if groups is not None:
            kernel.masked_fill_(groups[rows, None] == groups[columns], 0).mul_(1 if rows == columns else 2)
        total += ((kernel @ y_weights[columns].to(kernel)).double() * x_weights[rows]).sum(0)
    pairs = x_weights.sum(0).double() * y_weights.sum(0).double()
    if groups is not None:
        pairs -= torch.zeros_like(x_weights).index_add_(0, groups, x_weights).double().square().sum(0)
    return total / pairs
