"""Estimates the share of samples that show an augmentation which the real images do not.

Each kind of leak has a sign that can be read from one image. A sign is shown by a share f of real images and a share h
of real images with the leak planted. If a share s of the samples shows it, the leak's rate is ``(s - f) / (h - f)``.
Real images are first blurred to match the samples. Where h is hardly above f, the data gives
no way to tell.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import torch
import torch.nn.functional as F
from numpy.typing import ArrayLike
from torch import Tensor

from frugan.errors import FruganError
from frugan.metrics import marks
from frugan.metrics.images import Images, folds, group_numbers, shuffled, thumbnails
from frugan.metrics.orientation import blur, learn_upright, mirrored_odds, turned_odds, views

SIDE = 32
FEWEST = 20
MOST = 2000
FOLDS = 3
BLURS = (0.1, 0.5, 0.7, 1.0, 1.4, 2.0, 3.0)
FALSE_ALARMS = 0.03
MARGIN = 1.25
"""How much clearer a mark must be than the likenesses of it that real images have."""
LEAST_GAP = 0.2
"""The smallest ``h - f`` that tells anything."""
TOLERATED = 0.05
"""A leak is flagged when the whole of its interval lies above this."""


@dataclass(frozen=True)
class Leak:
    """One kind of leak. With "cannot tell" there are no figures."""

    verdict: Literal["leaks", "not found", "cannot tell"]
    rate: float | None = None
    interval: tuple[float, float] | None = None
    """About 95%. Its lower end also allows for what blur and distortion alone do to real images."""


@dataclass(frozen=True)
class _Sign:
    """A measure, ``[N]`` each: of real images as they are, spoilt, and with the leak planted; and of samples."""

    real: Tensor
    spoilt: list[Tensor]
    planted: Tensor
    samples: Tensor
    least: float
    """Below this it does not count, even if no real image comes near."""

    def shown(self, values: Tensor) -> Tensor:
        return values > max(float(self.real.quantile(1 - FALSE_ALARMS)), self.least)

    def unless(self, *others: "_Sign") -> "_Sign":
        """This sign, but not on samples that one of the ``others`` explains."""
        explained = torch.stack([other.shown(other.samples) for other in others]).any(0)
        return replace(self, samples=self.samples.masked_fill(explained, -torch.inf))


def find_leaks(real: Images, samples: Images, groups: ArrayLike | None = None) -> dict[str, Leak]:
    """Look for samples that are "rotated", "flipped", "shifted" or "cut out". At most 2,000 of each set are used."""
    if min(len(real), len(samples)) < FEWEST:
        raise FruganError(f"looking for leaks needs {FEWEST} images in each set, not {len(real)} and {len(samples)}")
    chosen = shuffled(len(real))[:MOST]
    numbers = group_numbers(group_numbers(groups, len(real))[chosen], len(chosen))
    reals, fakes = thumbnails(real, SIDE)[chosen], thumbnails(samples, SIDE)[shuffled(len(samples))[:MOST]]
    generator = torch.Generator().manual_seed(0)
    soften = _matching_blur(reals, fakes)
    banded, moved = (soften(marks.plant_shifts(reals, generator, fill)) for fill in (0.0, None))
    cut, reals = soften(marks.plant_cutouts(reals, generator)), soften(reals)
    spoilt = _spoil(reals, generator)
    rotated, flipped = _orientation_signs(reals, spoilt, moved, fakes, numbers)

    def sign(measure: Callable[[Tensor], Tensor], planted: Tensor, least: float) -> _Sign:
        real = measure(reals)
        least = max(least, MARGIN * float(real.quantile(1 - FALSE_ALARMS)))
        return _Sign(real, [measure(images) for images in spoilt], measure(planted), measure(fakes), least)

    usual = marks.centres(reals).median(0).values
    bands = [sign(partial(marks.band, grey=grey), banded, 2.0) for grey in (False, True)]
    corners = [sign(partial(marks.corner, grey=grey), cut, 2.0).unless(*bands) for grey in (False, True)]
    # Generators centre their objects less exactly than a data set does, often by 2 pixels.
    off_centre = sign(lambda x: (marks.centres(x) - usual).abs().amax(1), moved, 2.7)
    shifts = [*bands, off_centre.unless(corners[1], rotated, flipped)]
    signs = {"rotated": [rotated], "flipped": [flipped], "shifted": shifts, "cut out": corners}
    return {kind: max(map(_estimate, found), key=_strength) for kind, found in signs.items()}


def _strength(leak: Leak) -> tuple[bool, float]:
    return leak.verdict == "leaks", -1 if leak.rate is None else leak.rate


def _matching_blur(reals: Tensor, fakes: Tensor) -> Callable[[Tensor], Tensor]:
    """The blur that makes real thumbnails as soft as the samples, so that softness is not mistaken for a leak."""

    def sharpness(images: Tensor) -> float:
        slopes = images.mean(1).diff(dim=2)
        return float((slopes.diff(dim=2).abs().mean((1, 2)) / (slopes.abs().mean((1, 2)) + 1e-6)).median())

    wanted = sharpness(fakes[:256])
    return partial(blur, sigma=min(BLURS, key=lambda sigma: abs(sharpness(blur(reals[:256], sigma)) - wanted)))


def _spoil(images: Tensor, generator: torch.Generator) -> list[Tensor]:
    """What an imperfect generator that leaks nothing might draw: images warped and mixed, and images blurred."""
    count = len(images)
    warp = F.interpolate(torch.randn(count, 2, 5, 5, generator=generator), SIDE, mode="bicubic")
    grid = F.affine_grid(torch.eye(2, 3)[None], [1, 1, SIDE, SIDE], align_corners=False)
    warped = F.grid_sample(
        images, grid + warp.permute(0, 2, 3, 1) * 2 / SIDE, padding_mode="border", align_corners=False
    )
    return [blur(warped.lerp(warped.roll(1, 0), 0.25), 0.6), blur(images, 1.0)]


def _orientation_signs(
    reals: Tensor, spoilt: list[Tensor], moved: Tensor, fakes: Tensor, groups: Tensor
) -> tuple[_Sign, _Sign]:
    """Each image is judged by one of several networks, and a real image by one that never saw its group."""
    fold = folds(groups, FOLDS)
    if fold.bincount(minlength=FOLDS).min() < len(fold) / (2 * FOLDS):  # too few groups to go round
        fold = torch.arange(len(fold)) % FOLDS
    known, fake_views = [views(images) for images in (moved, reals, *spoilt)], views(fakes)
    parts = []
    for number in range(FOLDS):
        out = fold == number
        upright = learn_upright(torch.cat([seen[~out] for seen in known]), reals.shape[1], number)
        parts.append([upright(fake_views[number::FOLDS]), *(upright(seen[out]) for seen in known[1:])])
    samples, real, *soft = map(torch.cat, zip(*parts, strict=True))
    samples = samples[(torch.arange(len(fakes)) % FOLDS).argsort(stable=True).argsort()]  # back in their own order
    # Turning or mirroring an image only reorders its views.
    turned = torch.cat([torch.cat([real[:, :4].roll(-k, 1), real[:, 4:].roll(k, 1)], 1) for k in (1, 2, 3)])

    def sign(odds: Callable[[Tensor], Tensor], planted: Tensor, least: float) -> _Sign:
        return _Sign(odds(real), [odds(scores) for scores in soft], odds(planted), odds(samples), least)

    return sign(turned_odds, turned, 1.5), sign(mirrored_odds, real.roll(4, 1), 1.0)


def _estimate(sign: _Sign) -> Leak:
    false, hit, seen, *others = (
        float(sign.shown(values).double().mean()) for values in (sign.real, sign.planted, sign.samples, *sign.spoilt)
    )
    worst = max(false, *others)
    if hit - worst < LEAST_GAP:
        return Leak("cannot tell")

    def rate(baseline: float, errors: float) -> float:
        """The estimate, moved by so many standard errors."""
        share = min(1, max(0, (seen - baseline) / (hit - baseline)))
        variance = _variance(seen, len(sign.samples))
        variance += (1 - share) ** 2 * _variance(baseline, len(sign.real)) + share**2 * _variance(hit, len(sign.real))
        return min(1.0, max(0.0, (seen - baseline + errors * variance**0.5) / (hit - baseline)))

    low, high = rate(worst, -2), rate(false, 2)
    return Leak("leaks" if low > TOLERATED else "not found", rate(false, 0), (low, high))


def _variance(share: float, count: int) -> float:
    """Of a share, by Agresti and Coull, so that it is not 0 when nothing was seen."""
    share = (share * count + 2) / (count + 4)
    return share * (1 - share) / (count + 4)
