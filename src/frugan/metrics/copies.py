"""Tells which samples are training images."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from numpy.typing import ArrayLike
from torch import Tensor

from frugan.errors import FruganError
from frugan.metrics.images import Images, group_numbers, shuffled, thumbnails
from frugan.metrics.matching import SIDE, Matcher

FEWEST = 10
SHORTLIST = 8
RIVALS = 12
RIVAL_RANK = 3
TWIN = 0.98
"""The resemblance above which two real images are one picture, saved twice."""
FALSE_ALARMS = 0.005
REPEAT = 0.25
"""A real image with a ratio below this is taken for a second shot of one thing, and calibrates nothing."""
HIGHEST_THRESHOLD = 0.6
FARTHEST = 0.5
"""An image at a greater distance is no copy, however far off the rivals are."""
CALIBRATION_IMAGES = (300, 2000)
BATCH = 128


@dataclass(frozen=True)
class Calibration:
    """How close fresh real images come. Plain numbers, which reveal no image."""

    threshold: float
    """A sample whose ratio is below this is a copy."""
    false_alarm_rate: float
    """The share of the calibration images that it accuses, repeats included."""
    repeat_rate: float
    """The share of them that are near-duplicates of a training image."""
    held_out: int
    """How many held-out images took part."""
    left_out: int
    """How many training images took part, each against the other groups."""

    def is_exceeded(self, rate: float, count: int) -> bool:
        """Whether flagging this share of ``count`` samples is clearly more than fresh images would give."""
        chance = max(self.false_alarm_rate, FALSE_ALARMS)
        return rate > chance + max(0.015, 3 * (chance * (1 - chance) / count) ** 0.5)


class Nearest(NamedTuple):
    """For each sample, ``[B]``, on the CPU."""

    indices: Tensor
    """Its nearest training image."""
    distances: Tensor
    """One minus their correlation."""
    ratios: Tensor
    """That distance over the distance to its rivals: near 0 for a copy, near 1 for a fresh image."""


class CopyDetector:
    """Finds training images among samples, up to flips, quarter turns, shifts of 1/8, noise, blur and brightness.

    A copy is much nearer to one training image than to its rivals, the next nearest from other groups (after Carlini
    et al., 2023). A blurry or average sample is near to many, and so is no copy. The threshold accuses 0.5% of
    ``holdout``, besides its near-duplicates; where that is missing or small, training images stand in, each with its
    own group hidden. Pass an earlier detector's ``calibration`` to skip that step.
    """

    def __init__(
        self,
        train: Images,
        holdout: Images | None = None,
        groups: ArrayLike | None = None,
        *,
        calibration: Calibration | None = None,
    ) -> None:
        if len(train) < FEWEST:
            raise FruganError(f"looking for copies needs at least {FEWEST} training images, not {len(train)}")
        self._matcher = Matcher(train)
        self._groups = group_numbers(groups, len(train))
        if len(train) - self._groups.bincount().sort().values[-2:].sum() < RIVAL_RANK:
            self._groups = torch.arange(len(train))  # hiding two groups would leave no rivals
        self.calibration = calibration or self._calibrate(holdout)

    def flags(self, images: Images) -> Tensor:
        """``[B]`` booleans, on the CPU: which images are copies."""
        return self.nearest(images).ratios < self.calibration.threshold

    def nearest(self, images: Images) -> Nearest:
        """Each image's nearest training image. The answer for one image does not depend on the others."""
        if not len(images):
            return Nearest(torch.zeros(0, dtype=torch.int64), torch.zeros(0), torch.zeros(0))
        parts = [self._search(greys) for greys in thumbnails(images, SIDE).mean(1).split(BATCH)]
        return Nearest(*map(torch.cat, zip(*parts, strict=True)))

    def _search(self, greys: Tensor, own_groups: Tensor | None = None) -> Nearest:
        """``own_groups`` marks real images, which see neither that group nor their own twins."""
        spectra = self._matcher.describe(greys)
        resemblance = self._matcher.resemblance(spectra)
        if own_groups is not None:
            resemblance.masked_fill_((resemblance > TWIN) | (own_groups[:, None] == self._groups), -torch.inf)
        distances, indices = self._closest(spectra, resemblance, SHORTLIST)
        first = indices[:, 0]
        twins = self._matcher.resemblance(self._matcher.describe(self._matcher.greys[first])) > TWIN
        resemblance.masked_fill_(twins | (self._groups[first, None] == self._groups), -torch.inf)
        rivals, others = self._closest(spectra, resemblance, RIVALS)
        distance = torch.minimum(distances[:, 0], rivals[:, 0])
        ratios = (distance / rivals[:, RIVAL_RANK - 1].clamp(min=1e-6)).masked_fill(distance > FARTHEST, 1)
        return Nearest(torch.where(rivals[:, 0] < distances[:, 0], others[:, 0], first), distance, ratios)

    def _closest(self, spectra: Tensor, resemblance: Tensor, count: int) -> tuple[Tensor, Tensor]:
        """Measure the ``count`` likeliest candidates; return their distances and indices, nearest first."""
        likeness, candidates = resemblance.topk(min(count, resemblance.shape[1]))
        distances, order = (
            self._matcher.distances(spectra, candidates).masked_fill(likeness.isinf(), 1).sort(stable=True)
        )
        return distances, candidates.gather(1, order)

    def _calibrate(self, holdout: Images | None) -> Calibration:
        fewest, most = CALIBRATION_IMAGES
        held = torch.zeros(0, SIDE, SIDE)
        if holdout is not None and len(holdout):
            held = thumbnails(holdout, SIDE).mean(1)[shuffled(len(holdout))[:most]]
        left = shuffled(len(self._groups))[: most - len(held) if len(held) < fewest else 0]
        greys = torch.cat([held, self._matcher.greys[left]])
        groups = torch.cat([torch.full((len(held),), -1), self._groups[left]])
        ratios = torch.cat(
            [self._search(*part).ratios for part in zip(greys.split(BATCH), groups.split(BATCH), strict=True)]
        )
        fresh = ratios[ratios >= REPEAT].clamp(max=HIGHEST_THRESHOLD)
        threshold = float(fresh.quantile(FALSE_ALARMS, interpolation="lower")) if len(fresh) else REPEAT
        accused, repeats = (float((ratios < limit).double().mean()) for limit in (threshold, REPEAT))
        return Calibration(threshold, accused, repeats, len(held), len(left))
