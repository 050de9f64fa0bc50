"""Precision and recall (Kynkäänniemi et al., 2019); density and coverage (Naeem et al., 2020)."""

from typing import NamedTuple

import torch
from torch import Tensor

from frugan.metrics.distances import check_features, tiles


class Overlap(NamedTuple):
    """An image's ball is open, and reaches its k-th nearest neighbour in its own set."""

    precision: float
    """The share of fakes inside some real ball."""
    recall: float
    """The share of reals inside some fake ball."""
    density: float
    """The mean number of real balls that hold a fake, over k."""
    coverage: float
    """The share of real balls that hold a fake."""


def overlap(real: Tensor, fake: Tensor, neighbours: int = 5) -> Overlap:
    """All four scores from one pass over the distances between ``[N, D]`` features."""
    check_features(real, fake, neighbours + 1, "precision and recall")
    real, fake = real.cpu(), fake.cpu()
    real_radii, fake_radii = _squared_radii(real, neighbours), _squared_radii(fake, neighbours)
    balls = torch.zeros(len(fake), dtype=torch.int64)
    recalled, covered = torch.zeros(2, len(real), dtype=torch.bool)
    for rows, columns in tiles(len(real), len(fake)):
        distances = _squared_distances(real[rows], fake[columns])
        inside = distances < real_radii[rows, None]
        balls[columns] += inside.sum(0)
        covered[rows] |= inside.any(1)
        recalled[rows] |= (distances < fake_radii[columns]).any(1)
    shares = (balls > 0, recalled, balls / neighbours, covered)
    return Overlap(*(float(share.double().mean()) for share in shares))


def _squared_distances(x: Tensor, y: Tensor) -> Tensor:
    centre = x.mean(0)  # features far from the origin would lose their differences to rounding
    x, y = x - centre, y - centre
    return torch.addmm(y.square().sum(1), x, y.T, alpha=-2).add_(x.square().sum(1, keepdim=True)).clamp_(min=0)


def _squared_radii(features: Tensor, neighbours: int) -> Tensor:
    nearest = features.new_full((len(features), neighbours + 1), torch.inf)  # the first is the image itself

    def keep(rows: slice, distances: Tensor) -> None:
        nearest[rows] = torch.cat([nearest[rows], distances], 1).topk(neighbours + 1, largest=False).values

    for rows, columns in tiles(len(features), len(features), upper=True):
        distances = _squared_distances(features[rows], features[columns])
        keep(rows, distances)
        if rows != columns:
            keep(columns, distances.T)
    return nearest[:, -1]
