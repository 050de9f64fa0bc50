"""`frugan study`."""

import os
import sys
from itertools import groupby
from json import dumps
from pathlib import Path

import tomli_w

from frugan.cli.parsing import call
from frugan.errors import FruganError
from frugan.study.definition import Scale, open_study, shipped, study_table
from frugan.study.grid import Cell, cells
from frugan.study.shards import choose_shard


def study(
    name: str | None = None,
    /,
    *,
    out: Path = Path("studies"),
    scale: Scale = "full",
    data: Path | None = None,
    test: Path | None = None,
    root: Path = Path("data"),
    download: bool = False,
    device: str = "auto",
    workers: int | None = None,
    shard: str | None = None,
    plan: bool = False,
    show: bool = False,
    tables: bool = False,
    json: bool = False,
) -> None:
    """Run a grid of experiments and tabulate it. The same command continues it, and tries failed runs again.

    Example: frugan study recipe --data photos/

    Args:
        name: a TOML file or a shipped study. Without it, list the shipped studies.
        out: the folder for runs and tables. Studies that use one folder share the runs that they have in common.
        scale: a shipped study at the paper's settings, or cut down for two CPU cores and your --data.
        data: the images to train on.
        test: images that only the final scores see.
        root: the folder that holds the papers' data sets.
        download: fetch MNIST, CIFAR or STL-10 into --root if it is missing.
        device: cpu, cuda (all cards), cuda:1, mps, or auto for the fastest kind present.
        workers: runs at a time. Default: one for each card or CPU core. 0 runs them in this process.
        shard: I/N runs the I-th of N parts, counted from 1. Default: this task's part of a SLURM job array.
        plan: only list the runs and their budget.
        show: only print the study as a file to copy and edit.
        tables: only write the tables of the runs so far.
        json: print the results as JSON.
    """
    if name is None:
        print("\n".join(f"{title:<18} {about}" for title, about in shipped().items()))
        return
    if show:
        print(tomli_w.dumps(study_table(name, scale)), end="")
        return
    chosen, part, out = open_study(name, scale, data, test), choose_shard(shard, os.environ), out.expanduser()
    runs = cells(chosen)
    if plan:
        print(describe(runs))
        return

    from frugan.study.running import run_study, tables_folder
    from frugan.study.tables import markdown

    comparisons = run_study(
        chosen,
        out,
        root=root,
        download=download,
        device=device,
        workers=workers,
        shard=part,
        train=not tables,
        note=_say,
    )
    records = [record for comparison in comparisons for record in comparison.records()]
    print(dumps(records, indent=2) if json else markdown(chosen, comparisons))
    _say(f"Tables, curves and samples are in {tables_folder(chosen, out)}")
    if failed := sum(record["failed"] for record in records):
        raise FruganError(f"{failed} of {len(runs)} runs failed; the same command tries them again")


def describe(runs: list[Cell]) -> str:
    """Each block with its rows, and the budget in all."""
    lines = []
    for block, members in groupby(runs, lambda cell: cell.block):
        seeds = ", ".join(map(str, block.case.seeds))
        lines += [f"{block.title}; seeds {seeds}", *(f"  {row}" for row in dict.fromkeys(own.row for own in members))]
    steps, minutes = sum(run.config.steps or 0 for run in runs), sum(run.config.minutes or 0 for run in runs)
    budget = " and ".join(f"{total:,.10g} {unit}" for total, unit in ((steps, "steps"), (minutes, "minutes")) if total)
    return "\n".join([*lines, f"{len(runs)} runs, of {budget} in all, to be shared among the workers."])


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def main(arguments: list[str]) -> None:
    call(study, arguments)
