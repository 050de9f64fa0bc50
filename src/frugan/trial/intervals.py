"""From classifiers' answers to F1 scores, and to intervals for the differences between recipes."""

from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

RESAMPLES = 1000
ERROR_RATE = 0.05


class Scores(NamedTuple):
    """One recipe's F1, from 0 to 1. The last axis holds the mean over classes, and then each class."""

    value: np.ndarray
    over_groups: np.ndarray
    """``[RESAMPLES, 1 + classes]``, with the groups weighted at random."""
    over_seeds: np.ndarray
    """The same, with each fold's classifiers drawn at random."""


@dataclass(frozen=True)
class Gain:
    """One recipe's F1 less another's."""

    value: float
    interval: tuple[float, float]


class Tally:
    """Scores answers about images with these ``labels``, ``groups`` and ``folds``, each numbered from 0.

    Every recipe meets the same resamples, so that differences are paired. F1 is used, not recall, as a classifier
    could raise one class's recall merely by naming that class more often.
    """

    def __init__(self, labels: np.ndarray, groups: np.ndarray, folds: np.ndarray, repeats: int) -> None:
        self.labels, self.groups, self.folds, self.repeats = labels, groups, folds, repeats
        self.classes = int(labels.max()) + 1
        random = np.random.default_rng(0)
        # Rubin's Bayesian bootstrap: no weight is zero, so no resample lacks a class.
        self._group_weights = random.exponential(size=(RESAMPLES, groups.max() + 1))
        # Drawing one fewer than there are makes the variance unbiased (Rao and Wu, 1988).
        draws = random.multinomial(repeats - 1, [1 / repeats] * repeats, (RESAMPLES, folds.max() + 1))
        self._seed_weights = draws.reshape(RESAMPLES, -1)
        members = [len(np.unique(groups[labels == label])) for label in range(self.classes)]
        self._members = np.array([min(members), *members])

    def scores(self, answers: np.ndarray) -> Scores:
        """``answers`` is ``[repeats, N]``: the class that each seed's classifier gave to each image."""
        by_group = self._counts(answers, self.groups[None])
        by_classifier = self._counts(answers, self.folds * self.repeats + np.arange(self.repeats)[:, None])
        return Scores(
            _f1(by_group.sum(1)), _f1(self._group_weights @ by_group), _f1(self._seed_weights @ by_classifier)
        )

    def gains(self, ours: Scores, theirs: Scores) -> list[Gain]:
        """Overall, with a 95% interval; and then for each class, with intervals that all hold together at 95%.

        The variances over groups and over seeds are added, with Satterthwaite's degrees of freedom.
        """
        members, classifiers = self._members, (self.folds.max() + 1) * (self.repeats - 1)
        over_groups = (ours.over_groups - theirs.over_groups).var(0) * (members + 1) / (members - 1) + 1e-12
        over_seeds = (ours.over_seeds - theirs.over_seeds).var(0)
        variance = over_groups + over_seeds
        freedom = variance**2 / (over_groups**2 / (members - 1) + over_seeds**2 / classifiers)
        rates = [ERROR_RATE] + [ERROR_RATE / self.classes] * self.classes
        margins = np.array(list(map(student_quantile, rates, freedom))) * np.sqrt(variance)
        return [
            Gain(value, (max(value - margin, -1), min(value + margin, 1)))
            for value, margin in zip((ours.value - theirs.value).tolist(), margins.tolist(), strict=True)
        ]

    def _counts(self, answers: np.ndarray, owners: np.ndarray) -> np.ndarray:
        """``[2, owners, classes]``: F1's numerator and denominator, summed over the answers of each owner."""
        counts = np.zeros((2, owners.max() + 1, self.classes))
        owners, truths = (np.broadcast_to(values, answers.shape) for values in (owners, self.labels))
        np.add.at(counts[0], (owners, truths), 2.0 * (answers == truths))
        np.add.at(counts[1], (owners, truths), 1)
        np.add.at(counts[1], (owners, answers), 1)
        return counts


def _f1(counts: np.ndarray) -> np.ndarray:
    by_class = counts[0] / counts[1]
    return np.concatenate([by_class.mean(-1, keepdims=True), by_class], -1)


def student_quantile(error_rate: float, freedom: float) -> float:
    """The two-sided critical value of Student's t, to 1% at 5% from 4 degrees of freedom, by a closed form."""
    normal = NormalDist().inv_cdf(1 - error_rate / 2)
    return float(np.sqrt(freedom * np.expm1(normal**2 * (freedom - 1.5) / (freedom - 1) ** 2)))
