"""Checks all that a study needs before its first run, and names each run by what decides its result."""

import hashlib
import json
from dataclasses import dataclass, replace
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import Any

import torch

from frugan.build.families import build_family
from frugan.config import Config, parse_size
from frugan.config.judge import JudgeConfig
from frugan.config.schema import as_data
from frugan.errors import FruganError
from frugan.metrics import load_judge
from frugan.metrics.scorecard import FEWEST
from frugan.run.planning import critic_settled, effort, resolved
from frugan.study.definition import Case, Study, located
from frugan.study.grid import Cell, cells
from frugan.study.sources import Origin, Prepared, domain, prepare


@dataclass(frozen=True)
class Job:
    """A cell with nothing left to choose."""

    cell: Cell
    origin: Origin
    judge: JudgeConfig
    """For the final scores."""
    notes: tuple[str, ...]
    run: Path
    """The run's folder, named by its settings and images, and so shared by every study that needs that run."""
    result: Path
    """Its scores, named also by how they were measured."""


def checked_jobs(study: Study, out: Path, device: torch.device, root: Path, download: bool = False) -> list[Job]:
    """Read every source, load every judge and build every model, and return the jobs in the order of the tables."""
    jobs = []
    for name, members in groupby(cells(study), lambda cell: cell.block.name):
        group, (case, settings) = list(members), study.cases[name]
        with located(study.name, name and f"case {name!r}"):
            origin = _origin(case, group[0].config, settings.get("labels", True), device, root, download)
            jobs += _case_jobs(group, origin, out, device)
    return jobs


def _origin(case: Case, config: Config, labels: bool, device: torch.device, root: Path, download: bool) -> Origin:
    if not (case.train or case.dataset):
        raise FruganError("it names no images; give them with --data")
    needs_labels = case.stacked or config.model.family == "cyclegan" or case.judge.network == "labels"
    return Origin(
        train=case.train,
        test=case.test,
        dataset=case.dataset,
        root=root,
        download=download,
        size=parse_size(config.size) if config.size else None,
        effort=0 if config.size else effort(replace(config, steps=None, minutes=case.minutes), device),
        reading=replace(config.data, mirror=False, subset=1),
        labels=bool(labels or needs_labels),
        images=case.images,
        test_images=case.test_images,
        stacked=case.stacked,
        maps=case.maps,
    )


def _case_jobs(group: list[Cell], origin: Origin, out: Path, device: torch.device) -> list[Job]:
    case, first, data = group[0].block.case, group[0].config, prepare(origin)
    picker, note = settled(first.judge)
    judge, final_note = (picker, None) if case.judge == JudgeConfig() else settled(case.judge)
    _require_scorable(case, judge, data, first.model.family == "cyclegan")
    notes = tuple(filter(None, (case.dataset and f"The data set is {case.dataset}.", *data.notes, note, final_note)))
    images, test = data.images.fingerprint(), data.test.fingerprint()
    method = _key(test, as_data(replace(judge, weights=None)), case.samples, case.maps, sorted(case.scores))
    jobs = []
    for cell in group:
        # One thread for each run on a CPU, so that times and results do not depend on the number of workers.
        threads = cell.config.hardware.threads or (1 if device.type == "cpu" else None)
        hardware = replace(cell.config.hardware, device=device.type, threads=threads)
        said: list[str] = []
        decided = critic_settled(cell.config, said.append)
        config = replace(resolved(decided, data.images, device), hardware=hardware, judge=picker)
        if config.seed == case.seeds[0]:
            with located(f"row {cell.row!r}"):
                _require_trainable(config, data)
        key = _key(images, as_data(replace(config, judge=replace(picker, weights=None), tensorboard=False)))
        result = out / "results" / f"{key}-{method}.json"
        jobs.append(Job(replace(cell, config=config), origin, judge, (*notes, *said), out / "runs" / key, result))
    return jobs


@cache
def settled(judge: JudgeConfig) -> tuple[JudgeConfig, str | None]:
    """``judge`` once its weights have loaded, with "auto" decided for all runs alike; and any note on it."""
    if judge.network == "labels":
        return judge, None
    note = load_judge(judge.network, judge.resolution, judge.weights).note
    if judge.network == "auto":
        judge = JudgeConfig("random") if note else replace(judge, network="dinov2")
    return judge, note


def _require_scorable(case: Case, judge: JudgeConfig, data: Prepared, translates: bool) -> None:
    if "is" in case.scores and judge.network in ("dinov2", "random"):
        raise FruganError("the score 'is' needs a judge that classifies: fid, inception or labels")
    if judge.network == "labels" and len(data.test.classes) < 2:
        raise FruganError("the judge 'labels' needs test images with classes; choose another judge")
    if translates and min(len(domain(data.test, letter)) for letter in "AB") < FEWEST:
        raise FruganError(f"scoring translations needs {FEWEST} test images in each domain")


def _require_trainable(config: Config, data: Prepared) -> None:
    images = data.images
    if (count := round(config.data.subset * (images.splits == "train").sum())) < FEWEST:  # type: ignore[union-attr]
        raise FruganError(f"the fraction {config.data.subset:g} leaves {count} images, and a run needs {FEWEST}")
    classes = len(images.classes) if config.labels else 0
    if config.judge.network == "labels" and not classes:
        raise FruganError("a run without classes cannot use the judge 'labels'; set judge at the top of the file")
    with torch.random.fork_rng([]):
        build_family(config, (images.channels, *images.size), classes)


def _key(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]
