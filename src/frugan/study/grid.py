"""A study as a list of runs, each with valid settings. Nothing here reads an image."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

from frugan.config import Config
from frugan.errors import FruganError
from frugan.presets import changed, configure
from frugan.study.definition import Case, Study, Table, located, merged


@dataclass(frozen=True)
class Block:
    """One table of results: a case, at one fraction and one budget."""

    name: str
    case: Case
    fraction: float
    budget: str

    @property
    def title(self) -> str:
        share = "" if self.case.fractions == (1,) else f"{100 * self.fraction:g}% of the data"
        return ", ".join(filter(None, (self.name, share, self.budget)))


@dataclass(frozen=True)
class Cell:
    """One row of a block, under one seed."""

    block: Block
    row: str
    config: Config

    def __str__(self) -> str:
        return f"{self.row} ({self.block.title}, seed {self.config.seed})"


def cells(study: Study) -> list[Cell]:
    """Every run, in the order of the tables."""
    found = []
    for name, (case, settings) in study.cases.items():
        with located(study.name, name and f"case {name!r}"):
            configs = {
                row: _config(case, settings, row, own) for row, own in study.rows.items() if row not in case.skip
            }
            _require_comparable(configs)
            for fraction, (words, budget) in product(case.fractions, _budgets(case)):
                for (row, config), seed in product(configs.items(), case.seeds):
                    run = changed(config, {**budget, "seed": seed, "data": {"subset": fraction}})
                    found.append(Cell(Block(name, case, fraction, words), row, run))
    return found


def _budgets(case: Case) -> Iterator[tuple[str, dict[str, Any]]]:
    if case.steps is not None:
        yield f"{case.steps:,} steps", {"steps": case.steps}
    if case.minutes is not None:
        yield f"{case.minutes:g} min", {"minutes": case.minutes}


def _config(case: Case, settings: Table, row: str, own: Table) -> Config:
    with located(f"row {row!r}"):
        own = dict(own)
        preset = str(own.pop("preset", case.preset))
        # One layer, as two settings may be valid only together.
        config = configure(preset, merged(settings, own))
        if config.steps or config.minutes or config.seed or config.data.subset < 1:
            raise FruganError("steps, minutes, seeds and fractions are the same for all rows: set them at the top")
        if config.hardware.device != "auto":
            raise FruganError("the study gives each run its device; use --device")
        if not config.scoring:
            raise FruganError("a study scores its runs; leave scoring on")
        if case.maps and config.model.family != "cyclegan":
            raise FruganError("maps needs a model that translates, such as the preset cyclegan")
        return config


def _require_comparable(configs: dict[str, Config]) -> None:
    def conditions(config: Config) -> dict[str, Any]:
        return {
            "size": config.size,
            "data": replace(config.data, mirror=False),
            "judge": config.judge,
            "hardware.threads": config.hardware.threads,
            "model.family": config.model.family == "cyclegan",
        }

    (first, wanted), *others = ((row, conditions(config)) for row, config in configs.items())
    for (row, found), name in product(others, wanted):
        if found[name] != wanted[name]:
            raise FruganError(
                f"rows {first!r} and {row!r} differ in {name}, so their scores cannot be compared; "
                "set it for all rows under [settings], or give each value a case of its own"
            )
