"""The outcomes of a study's runs, gathered over seeds."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, stdev
from typing import Any, NamedTuple

from frugan.study.grid import Block
from frugan.study.jobs import Job
from frugan.study.outcome import Measure, Outcome
from frugan.study.quality import Arrival, Curve, arrival, mean_curve, target

COSTS = ("images", "steps", "minutes")


class Spread(NamedTuple):
    mean: float
    deviation: float | None
    """The sample standard deviation over seeds; one seed has none."""


@dataclass(frozen=True)
class Line:
    """One row of one block."""

    row: str
    runs: list[tuple[Job, Outcome | None]]

    @property
    def finished(self) -> list[tuple[Job, Outcome]]:
        return [(job, outcome) for job, outcome in self.runs if outcome and outcome.error is None]

    @property
    def failures(self) -> list[tuple[Job, str]]:
        return [(job, outcome.error) for job, outcome in self.runs if outcome and outcome.error is not None]

    @property
    def faults(self) -> list[str]:
        return [f"{self.row}, seed {job.cell.config.seed}, failed: {error}" for job, error in self.failures]

    @property
    def unsound(self) -> int:
        """How many finished runs had collapsed or were copying at every checkpoint."""
        return sum(not outcome.curve for _, outcome in self.finished)

    @property
    def curve(self) -> Curve:
        return mean_curve([outcome.curve for _, outcome in self.finished])

    def values(self, key: str) -> list[float]:
        """A score or one of `COSTS`, from each finished run that has it."""
        return [own[key] for _, outcome in self.finished if key in (own := figures(outcome))]

    def spread(self, key: str) -> Spread | None:
        values = self.values(key)
        return Spread(fmean(values), stdev(values) if len(values) > 1 else None) if values else None


@dataclass(frozen=True)
class Comparison:
    """The rows of one block."""

    block: Block
    lines: list[Line]

    @property
    def measures(self) -> dict[str, Measure]:
        """An example of each measure that the study asked for and some run has."""
        found = {key: own for line in self.lines for _, run in line.finished for key, own in run.measures.items()}
        return {key: found[key] for key in (*self.block.case.scores, "leak_rate", "copy_rate") if key in found}

    @property
    def goal(self) -> tuple[float, float] | None:
        return target({line.row: line.curve for line in self.lines}, self.block.case.baselines)

    def arrival(self, line: Line) -> Arrival | None:
        goal = self.goal
        return goal and arrival(line.curve, goal)

    @property
    def notes(self) -> list[str]:
        """How the figures were measured, and what failed."""
        methods = defaultdict(list)
        for measure in self.measures.values():
            methods[measure.method].append(measure.name)
        notes = [f"{', '.join(names)}: {method}." for method, names in methods.items()]
        if machines := sorted({outcome.machine for line in self.lines for _, outcome in line.finished}):
            notes.append(f"Times are wall times on {'; '.join(machines)}.")
        if len(machines) > 1:
            notes.append("The runs had different machines, so their times cannot be compared.")
        if goal := self.goal:
            baselines = ", ".join(row for row in self.block.case.baselines if row not in self.block.case.skip)
            notes.append(
                f"Time to quality: until the mean validation KID reaches {goal[0]:.4g}, the best of: {baselines}."
            )
        if any(line.unsound for line in self.lines):
            notes.append(
                "An unsound run had collapsed or was copying at every checkpoint. "
                "Its last one was scored, and its row has no curve."
            )
        return [*notes, *self.lines[0].runs[0][0].notes, *(fault for line in self.lines for fault in line.faults)]

    def records(self) -> list[dict[str, Any]]:
        """Each line as plain names and numbers."""
        found = []
        for line in self.lines:
            counts = {"seeds": len(line.runs), "finished": len(line.finished), "failed": len(line.failures)}
            record = {**place(self.block, line.row), **counts, "unsound": line.unsound}
            for key in (*self.measures, *COSTS):
                record[f"{key}_mean"], record[f"{key}_sd"] = line.spread(key) or (None, None)
            record["seconds_to_quality"], record["speedup"] = self.arrival(line) or (None, None)
            found.append(record | {"notes": " ".join(self.notes)})
        return found


def place(block: Block, row: str) -> dict[str, Any]:
    return {"case": block.name, "fraction": block.fraction, "budget": block.budget, "row": row}


def figures(outcome: Outcome) -> dict[str, float]:
    costs = zip(COSTS, (outcome.images, outcome.steps, outcome.seconds / 60), strict=True)
    return {key: measure.value for key, measure in outcome.measures.items()} | dict(costs)


def compared(jobs: Sequence[Job]) -> list[Comparison]:
    """What is stored so far of ``jobs``."""
    blocks: dict[Block, dict[str, Line]] = defaultdict(dict)
    for job in jobs:
        line = blocks[job.cell.block].setdefault(job.cell.row, Line(job.cell.row, []))
        line.runs.append((job, Outcome.open(job.result)))
    return [Comparison(block, list(lines.values())) for block, lines in blocks.items()]
