"""Every score of one set of features against another, beside what real images score."""

from dataclasses import dataclass

import torch
from numpy.typing import ArrayLike
from torch import Tensor

from frugan.errors import FruganError
from frugan.metrics.distances import Estimate, frechet_distance, kernel_distance
from frugan.metrics.images import folds, group_numbers, shuffled
from frugan.metrics.judges import Features, Judge
from frugan.metrics.neighbours import overlap
from frugan.metrics.predictions import inception_score

FEWEST = 10
"""Images in each set, below which there is no score."""
MOST_FOR_FLOOR = 5_000
MOST_FOR_KID = 10_000


@dataclass(frozen=True)
class Floor:
    """Real and generated images, equal in number, each scored against the same other real images."""

    real: float
    """What a perfect generator would score."""
    fake: float
    """What this one scores at these counts. Compare `real` with this, as most scores move with the counts."""
    counts: tuple[int, int]


@dataclass(frozen=True)
class Score:
    """A figure with all that is needed to compare it with another."""

    name: str
    value: float
    lower_is_better: bool
    network: str
    resize: str
    counts: tuple[int, int]
    """Real, generated."""
    interval: tuple[float, float] | None = None
    """95%."""
    floor: Floor | None = None


@dataclass(frozen=True)
class Scorecard:
    """Scores by key, such as "kid", "fd", "precision" and "is". `dataclasses.asdict` makes it JSON."""

    scores: dict[str, Score]
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Set:
    features: Features
    groups: Tensor

    def __len__(self) -> int:
        return len(self.features)

    def __getitem__(self, index: Tensor) -> "_Set":
        return _Set(self.features[index], self.groups[index])

    def at_most(self, count: int) -> "_Set":
        return self if len(self) <= count else self[shuffled(len(self))[:count]]


def require_enough(real: int, fake: int) -> None:
    """Refuse these counts of images if they are too few to score."""
    if min(real, fake) < FEWEST:
        raise FruganError(
            f"too few images: a score needs at least {FEWEST} in each set, not {real} real and {fake} generated"
        )


def compare(
    judge: Judge,
    real: Features,
    fake: Features,
    *,
    groups: ArrayLike | None = None,
    fake_groups: ArrayLike | None = None,
    other: Features | None = None,
    other_groups: ArrayLike | None = None,
) -> Scorecard:
    """Score ``fake`` against ``real``, both from ``judge.features``.

    The floors score ``other``, real images from other groups, against ``real``. Without it they split ``real`` in
    two, by group.
    """
    require_enough(len(real), len(fake))
    reals, fakes = _Set(real, group_numbers(groups, len(real))), _Set(fake, group_numbers(fake_groups, len(fake)))
    notes = [judge.note] if judge.note else []
    values = _measure(reals, fakes)
    if "kid" not in values:
        notes.append("No KID: it needs images from at least 2 groups in each set.")
    if other is None:
        halves, order = folds(reals.groups, 2), shuffled(len(reals))
        first, second = (reals[order[halves[order] == half][:MOST_FOR_FLOOR]] for half in (0, 1))
        floors = _floors(first, second, fakes)
    else:
        floors = _floors(reals, _Set(other, group_numbers(other_groups, len(other))), fakes)
    if not floors:
        notes.append(f"No floors: they need two sets of {FEWEST} real images that share no group.")
    resize = f"{judge.resolution} px, {judge.resize}"
    scores = {}
    for key, (value, interval) in values.items():
        name = judge.label(key) if key in ("kid", "fd", "is") else key
        most = MOST_FOR_KID if key == "kid" else max(len(real), len(fake))
        counts = min(len(real), most), min(len(fake), most)
        scores[key] = Score(name, value, key in ("kid", "fd"), judge.name, resize, counts, interval, floors.get(key))
    return Scorecard(scores, tuple(notes))


def _floors(reference: _Set, other: _Set, fake: _Set) -> dict[str, Floor]:
    count = min(len(other), len(fake), MOST_FOR_FLOOR)
    if min(count, len(reference)) < FEWEST:
        return {}
    reference = reference.at_most(MOST_FOR_FLOOR)
    best, found = _measure(reference, other.at_most(count)), _measure(reference, fake.at_most(count))
    return {key: Floor(best[key].value, found[key].value, (len(reference), count)) for key in best if key in found}


def _measure(real: _Set, fake: _Set) -> dict[str, Estimate]:
    found = {}
    x, y = real.at_most(MOST_FOR_KID), fake.at_most(MOST_FOR_KID)
    if min(len(torch.unique(x.groups)), len(torch.unique(y.groups))) > 1:
        found["kid"] = kernel_distance(x.features.values, y.features.values, x.groups, y.groups)
    del x, y  # copies, which large sets have no room for beside the covariances
    plain = {"fd": frechet_distance(real.features.values, fake.features.values)}
    plain |= overlap(real.features.values, fake.features.values)._asdict()
    if fake.features.logits is not None:
        # The usual 10 splits are for 50,000 images; a split of n images cannot score above n.
        plain["is"] = inception_score(fake.features.logits, splits=min(10, max(1, len(fake) // 1000)))
    return found | {key: Estimate(value, None) for key, value in plain.items()}
