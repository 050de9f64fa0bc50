"""Trains one job, or continues it, and scores its best model."""

from dataclasses import replace

import numpy as np
import torch
from filelock import FileLock

from frugan.config.judge import JudgeConfig
from frugan.data import ImageSet
from frugan.errors import FruganError
from frugan.evaluation import audit, evaluate, evaluate_stacked
from frugan.hardware import choose_device, tuned
from frugan.metrics import Score
from frugan.model import Model, load
from frugan.run.folder import RunFolder
from frugan.run.log import records
from frugan.run.material import Material, gather
from frugan.run.scoring import outputs
from frugan.run.starting import resume, start
from frugan.study.definition import FCN_SCORES, MODE_SCORES
from frugan.study.jobs import Job, settled
from frugan.study.outcome import Measure, Outcome, is_done
from frugan.study.sources import Prepared, domain, prepare

AUDITED = 2000
SEED = 1


def perform(job: Job, device: str) -> None:
    """Store the job's outcome, good or bad. If another study is on the same run, wait for it."""
    with FileLock(job.result.with_name(f"{job.run.name}.lock")):
        if is_done(job.result):
            return
        job.result.unlink(missing_ok=True)
        try:
            outcome = _assessed(job, device)
        except FruganError as error:
            outcome = Outcome(error=str(error))
        except Exception as error:
            outcome = Outcome(error=f"{type(error).__name__}: {error}")
        outcome.save(job.result)


def _assessed(job: Job, device: str) -> Outcome:
    config, data, folder, place = job.cell.config, prepare(job.origin), RunFolder(job.run), choose_device(device)
    settled(config.judge)  # A process's first run must not pay for imports out of its time budget.
    if folder.config.exists():
        stored, source = folder.description()
        folder.describe(replace(stored, hardware=replace(stored.hardware, device=device)), source)
        resume(job.run, data=data.images, quiet=True)
    else:
        start(data.images, replace(config, hardware=replace(config.hardware, device=device)), job.run, quiet=True)
    with tuned(place, config.hardware.threads):
        model, material = load(job.run, device), gather(data.images, config, 0)
        measure = _translation_measures if config.model.family == "cyclegan" else _sample_measures
        measures = measure(job, data, material, model, device)
    last = records(folder, "losses")[-1]
    curve = [[mark["seconds"], mark["kid"]] for mark in records(folder, "score") if mark["sound"]]
    machine = torch.cuda.get_device_name(place) if place.type == "cuda" else place.type
    threads = f", {config.hardware.threads} thread(s)" if place.type == "cpu" else ""
    about = f"{machine}{threads}, torch {torch.__version__}"
    return Outcome(None, measures, len(material.train), last["step"], last["seconds"], curve, about)


def _sample_measures(job: Job, data: Prepared, material: Material, model: Model, device: str) -> dict[str, Measure]:
    case = job.cell.block.case
    scores: dict[str, Score] = {}
    if set(case.scores) & MODE_SCORES:
        scores |= evaluate_stacked(data.digits, model, count=case.samples, seed=SEED, device=device).scores
    if set(case.scores) - MODE_SCORES:
        scores |= evaluate(data.test, model, judge=job.judge, count=case.samples, seed=SEED, device=device).scores
    return _measures(scores) | _audited(job, material.train, material.held, model)


def _translation_measures(
    job: Job, data: Prepared, material: Material, model: Model, device: str
) -> dict[str, Measure]:
    """From the label maps to photos; without maps, from B to A."""
    case = job.cell.block.case
    source, target = "AB" if case.maps == "A" else "BA"
    inputs = domain(data.test, source)
    images = model.to_source(outputs(model, material, inputs, len(inputs), SEED))
    fakes = ImageSet(images, None, (), np.arange(len(inputs)), inputs.names)
    scores: dict[str, Score] = {}
    if set(case.scores) & FCN_SCORES:
        # The segmenter learns from the training pairs: a test set has too few.
        pairs = domain(data.images, target)
        card = evaluate(pairs, fakes, judge=JudgeConfig("random"), maps=data.maps, device=device)
        scores |= {key: card.scores[key] for key in FCN_SCORES}
    if set(case.scores) - FCN_SCORES:
        scores |= evaluate(domain(data.test, target), fakes, judge=job.judge, device=device).scores
    return _measures(scores) | _audited(job, domain(material.train, target), domain(material.held, target), fakes)


def _measures(scores: dict[str, Score]) -> dict[str, Measure]:
    def method(score: Score) -> str:
        return "{} at {}; {:,} real against {:,} generated".format(score.network, score.resize, *score.counts)

    return {
        key: Measure(score.name, score.value, score.lower_is_better, method(score)) for key, score in scores.items()
    }


def _audited(job: Job, train: ImageSet, held: ImageSet, samples: Model | ImageSet) -> dict[str, Measure]:
    count = min(job.cell.block.case.samples, AUDITED)
    findings = audit(train, samples, holdout=held if len(held) else None, count=count, seed=SEED)
    if job.cell.config.data.mirror:
        findings = replace(findings, leaks={kind: leak for kind, leak in findings.leaks.items() if kind != "flipped"})
    method = f"share of {findings.counts[1]:,} unfiltered samples, against the run's training images"
    rates = {"leak_rate": findings.leak_rate, "copy_rate": findings.copy_rate}
    return {key: Measure(key.replace("_", " "), rate, True, method) for key, rate in rates.items() if rate is not None}
