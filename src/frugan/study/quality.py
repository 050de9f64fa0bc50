"""Time to quality: when a row first becomes as good as the baselines ever get."""

from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

Curve = Sequence[Sequence[float]]
"""Seconds and a score for which lower is better, in order of time."""


class Arrival(NamedTuple):
    seconds: float
    speedup: float
    """The baseline's time over this one."""


def mean_curve(curves: Sequence[Curve]) -> list[tuple[float, float]]:
    """The mean of each seed's latest score, from the moment that all have one. No score is known before its time."""
    latest: dict[int, float] = {}
    means = {}
    for seconds, seed, score in sorted((when, seed, y) for seed, curve in enumerate(curves) for when, y in curve):
        latest[seed] = score
        if len(latest) == len(curves):
            means[seconds] = fmean(latest.values())
    return list(means.items())


def target(curves: Mapping[str, Curve], baselines: Sequence[str]) -> tuple[float, float] | None:
    """The best score on the baselines' curves, and the time at which one first has it."""
    return min(((score, seconds) for row in baselines for seconds, score in curves.get(row, ())), default=None)


def arrival(curve: Curve, goal: tuple[float, float]) -> Arrival | None:
    """Where the line through the scores first meets the goal; None if it never does.

    A curve that flattens lies below that line, so this errs on the late side.
    """
    wanted, before = goal[0], None
    for seconds, score in curve:
        if score <= wanted:
            if before is not None:
                seconds -= (seconds - before[0]) * (wanted - score) / (before[1] - score)
            return Arrival(seconds, goal[1] / seconds)
        before = seconds, score
    return None
