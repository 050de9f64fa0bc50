"""Curves over a run's steps, as the coordinates that the page draws in SVG: 0 to 100, from the top left."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from frugan.report.assessment import Record
from frugan.report.verdict import figure

MOST_POINTS = 150
Point = tuple[float, float]


@dataclass(frozen=True)
class Chart:
    title: str
    lines: dict[str, list[Point]]
    steps: list[tuple[float, str]]
    """The ticks of the horizontal axis, as `levels` are of the vertical one."""
    levels: list[tuple[float, str]]
    kept: float
    """Where the kept model stands."""


def chart(title: str, records: Sequence[Record], names: Mapping[str, str], kept: int, last: int) -> Chart | None:
    """A line for each key of ``names``, over steps 0 to ``last``. None if no line has two points."""
    series = {name: _series(records, key) for key, name in names.items()}
    series = {name: points for name, points in series.items() if len(points) > 1}
    if not series:
        return None
    values = np.concatenate(list(series.values()))[:, 1]
    low, high = float(values.min()), float(values.max())
    logarithmic = low > 0 and high > 30 * low
    levels = _powers_of_ten(low, high) if logarithmic else _round_numbers(min(low, 0), max(high, 0))
    scale = math.log10 if logarithmic else float

    def place(step: float, value: float) -> Point:
        top, bottom = scale(levels[-1]), scale(levels[0])
        return round(100 * step / last, 2), round(100 * (top - scale(value)) / (top - bottom), 2)

    return Chart(
        title,
        {name: [place(*point) for point in points.tolist()] for name, points in series.items()},
        [(place(step, high)[0], figure(step)) for step in _round_numbers(0, last) if step <= last and step % 1 == 0],
        [(place(0, level)[1], figure(level)) for level in levels],
        place(kept, high)[0],
    )


def _series(records: Sequence[Record], key: str) -> np.ndarray:
    """``[N, 2]`` steps and values. A long series is averaged down to `MOST_POINTS`."""
    points = np.array([(record["step"], record[key]) for record in records if record.get(key) is not None], float)
    if len(points) <= MOST_POINTS:
        return points
    return np.stack([part.mean(0) for part in np.array_split(points, MOST_POINTS)])


def _round_numbers(low: float, high: float) -> list[float]:
    """Up to six evenly spaced round numbers that enclose the range."""
    high = high if high > low else low + 1
    unit = 10.0 ** math.floor(math.log10((high - low) / 4))
    gap = next(unit * factor for factor in (1, 2, 5, 10, 20) if unit * factor >= (high - low) / 4)
    return [gap * count for count in range(math.floor(low / gap), math.ceil(high / gap) + 1)]


def _powers_of_ten(low: float, high: float) -> list[float]:
    first, last = math.floor(math.log10(low)), math.ceil(math.log10(high))
    stride = math.ceil((last - first) / 5)
    return [10.0**power for power in range(first, last + stride, stride)]
