"""`frugan trial`: cross-validation by group, with a new generator in each fold."""

import json
import os
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from frugan.atomic import replacing, require_free
from frugan.config import Config, parse_size
from frugan.config.schema import as_data
from frugan.data import ImageSet, folds, subset
from frugan.errors import FruganError
from frugan.evaluation.sets import read_as
from frugan.hardware import choose_device, tuned
from frugan.metrics import copies
from frugan.presets import changed, configure
from frugan.run.planning import choose_size, critic_settled, effort
from frugan.seeding import derived_seed
from frugan.trial.design import Design
from frugan.trial.intervals import Tally
from frugan.trial.outcome import Outcome, findings
from frugan.trial.recipes import RECIPES, answers
from frugan.trial.sources import Source, TrainedGenerator

MINUTES = 2
"""For each generator, when there is no budget."""
FEWEST_GROUPS = 5
"""In each class. With fewer, resampling says nothing about their spread."""
FEWEST_SYNTHETIC = 1000

Folds = list[tuple[ImageSet, ImageSet]]


def run_trial(
    data: Any,
    config: Config | None = None,
    design: Design = Design(),
    *,
    out: str | os.PathLike[str] | None = None,
    source: Source | None = None,
    progress: Callable[[str], object] = lambda text: None,
) -> Outcome:
    """Find out whether synthetic images help a classifier of ``data``.

    Args:
        data: labelled images: anything that `frugan.data.read` takes.
        config: each generator's settings, which also give the size, the reading, the device and the seed. Default: the
            default preset without scoring, for 2 minutes.
        design: the folds and the classifiers.
        out: a new folder for ``trial.json`` and each fold's run. Without it, nothing is kept.
        source: supplies the synthetic images in place of a trained generator. It is shown training images only.
        progress: called with a line of text as each stage begins.
    """
    config = config or configure("default", {"scoring": False})
    if config.model.family == "cyclegan" or not config.labels:
        raise FruganError(
            "a trial needs a generator that draws a class on request; choose another --preset or --config"
        )
    if config.minutes is None and config.steps is None:
        config = replace(config, minutes=MINUTES)
    home, device = None if out is None else Path(out).expanduser(), choose_device(config.hardware.device)
    if home is not None:
        require_free(home, folder=True)
    images = _read(data, config, device)
    parts = _folds(images, design.folds, config.seed)
    config = critic_settled(replace(config, size="{}x{}".format(*images.size)), progress)
    with ExitStack() as stack:
        stack.enter_context(tuned(device, config.hardware.threads))
        runs = home or Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="frugan-trial-")))
        runs.mkdir(parents=True, exist_ok=True)
        source = source or TrainedGenerator(changed(config, {"data": {"subset": 1.0}}), runs)
        outcome = _compared(parts, source, config, design, device, progress)
    if home is not None:
        with replacing(home / "trial.json") as scratch:
            scratch.write_text(json.dumps(asdict(outcome), indent=2), "utf-8")
    return outcome


def _read(data: Any, config: Config, device: torch.device) -> ImageSet:
    """The user's own splits are dropped: the folds take their place."""
    size = parse_size(config.size) if config.size else lambda native, _: choose_size(native, effort(config, device))
    images = read_as(config.data, data, size, labels=True)
    if images.splits is not None:
        note = "Your train, val and test images were pooled, and divided into folds."
        images = replace(images, splits=None, notes=(*images.notes, note))
    return subset(images, config.data.subset, config.seed)


def _folds(images: ImageSet, count: int, seed: int) -> Folds:
    if images.labels is None or len(images.classes) < 2:
        raise FruganError("a trial needs at least 2 classes; put each in a folder of its own, or add a metadata.csv")
    for label, name in enumerate(images.classes):
        if (groups := len(np.unique(images.groups[images.labels == label]))) < FEWEST_GROUPS:
            raise FruganError(
                f"the class {name!r} has {groups} subjects or distinct images, and a trial needs {FEWEST_GROUPS} "
                "in each class; add some, merge it with another class or leave it out"
            )
    parts = folds(images, count, seed)
    for train, _ in parts:
        if len(train) < copies.FEWEST or len(np.unique(np.asarray(train.labels))) < len(images.classes):
            raise FruganError(
                f"each fold must train on every class and at least {copies.FEWEST} images; raise --folds or add some"
            )
    return parts


def _compared(
    parts: Folds,
    source: Source,
    config: Config,
    design: Design,
    device: torch.device,
    progress: Callable[[str], object],
) -> Outcome:
    given: dict[str, list[np.ndarray]] = {recipe: [] for recipe in RECIPES}
    added, stopped, notes = [], [], list(parts[0][0].notes)
    for fold, (train, test) in enumerate(parts, 1):
        progress(f"Fold {fold} of {len(parts)}: training the generator on {len(train):,} images.")
        wanted = len(train) * -(-FEWEST_SYNTHETIC // len(train))
        extra = source(train, wanted, fold)
        added.append(len(extra.labels))
        stopped.append(extra.copies)
        if len(extra.labels) < wanted:
            notes.append(
                f"Fold {fold} had only {len(extra.labels):,} of {wanted:,} synthetic images that were no copies."
            )
        progress(f"Fold {fold} of {len(parts)}: training {len(RECIPES) * design.repeats} classifiers.")
        seeds = [derived_seed(config.seed, "classifier", fold, repeat) for repeat in range(design.repeats)]
        for recipe, found in answers(train, extra, test, design, seeds, device):
            given[recipe].append(found)
    tests = [test for _, test in parts]
    labels = np.concatenate([np.asarray(test.labels) for test in tests])
    names, groups = np.unique(np.concatenate([test.groups for test in tests]), return_inverse=True)
    tally = Tally(labels, groups, np.repeat(np.arange(len(tests)), list(map(len, tests))), design.repeats)
    overall, *classes = findings(tally, {recipe: tally.scores(np.hstack(found)) for recipe, found in given.items()})
    generator = as_data(replace(config, judge=replace(config.judge, weights=None)))
    by_class = dict(zip(tests[0].classes, classes, strict=True))
    settings = asdict(design) | {"generator": generator}
    return Outcome(overall, by_class, len(labels), len(names), added, stopped, settings, notes)
