"""The final scores and audit of a run's model, and its report."""

import json
import time
from dataclasses import asdict, replace
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from frugan.atomic import replacing
from frugan.config import Config
from frugan.metrics import Scorecard, compare, examine
from frugan.model import Model
from frugan.report import Assessment, History, render, verdict
from frugan.run.folder import RunFolder
from frugan.run.log import Log, records
from frugan.run.pictures import STRIP, save_sheet
from frugan.run.scoring import SAMPLES, Scorer, at_most, outputs

SEED = 2**40 + 1
"""Of the final samples, which are not those that picked the model."""
AUDIT_SECONDS = 3.5
SECONDS_PER_SAMPLE = 0.0015
"""With `AUDIT_SECONDS`, the work that needs no judge, on a core that does `USUAL_PACE` small products a second."""
USUAL_PACE = 100_000
PICTURED = 64
"""The page's pictures cost no more than judging this many samples."""


def seconds_needed(scorer: Scorer) -> float:
    """An upper estimate of the time for one more score and for `conclude`."""
    judged = min(SAMPLES, scorer.count) + scorer.judged + min(scorer.judged, len(scorer.material.train)) + PICTURED
    return judged * scorer.seconds_per_image + _slowness() * (AUDIT_SECONDS + SECONDS_PER_SAMPLE * scorer.count)


@cache
def _slowness() -> float:
    """How many times slower than usual this core is, through age or other work. The audit is many small operations."""
    matrix, done, began = torch.ones(64, 64), 0, time.monotonic()
    while (spent := time.monotonic() - began) < 0.1:
        (matrix @ matrix).relu()
        done += 1
    return max(1, USUAL_PACE * spent / max(done, 1))


def conclude(model: Model, scorer: Scorer, config: Config, folder: RunFolder, log: Log) -> dict[str, Any]:
    """Assess ``model``, write the report, and return the facts that the model file carries. They hold no timing."""
    assert scorer.detector is not None
    material, translates = scorer.material, model.settings.family == "cyclegan"
    train, history = material.unit(material.train), _history(folder)
    samples = outputs(model, material, scorer.reference, scorer.count, SEED)
    findings = examine(scorer.detector, train, samples, material.train.groups, mirror=config.data.mirror)
    if translates:  # a translation is meant to resemble its input
        findings = replace(findings, copying=False)
    else:
        save_sheet(findings.closest_pairs(train, samples, 2 * STRIP), folder.private / "nearest.png", STRIP)
    assessment = Assessment(
        _cards(scorer, samples[: scorer.judged], translates),
        findings,
        history,
        model.facts["step"],
        len(scorer.reference) if material.reference is material.held else 0,
        scorer.judge.name,
        model.classes if translates else (),
        "fine_tuned" in model.facts,
        config.augment.scheme == "dag",
    )
    strips = {
        mark["step"]: path for mark in history.marks if (path := folder.progress / f"{mark['step']}.png").exists()
    }
    with replacing(folder.report) as scratch:
        scratch.write_text(render(assessment, model, strips, folder.config.read_text("utf-8")), "utf-8")
    facts = _facts(assessment)
    values = {key: score["value"] for key, score in facts["scores"].items()}
    log.write("final", assessment.step, **values, **facts)
    return facts


def _cards(scorer: Scorer, samples: Tensor, translates: bool) -> list[Scorecard]:
    """Scores against the reference images. If those were held out, training images give the floors."""
    material, reference = scorer.material, scorer.reference
    judge = replace(scorer.judge, note=None)  # the note may quote a path
    fake, others = judge.features(samples), at_most(material.train, len(samples), translates)
    other = judge.features(material.unit(others)) if material.reference is material.held else None

    def card(real_rows: np.ndarray, fake_rows: np.ndarray, other_rows: np.ndarray) -> Scorecard:
        return compare(
            judge,
            scorer.features[torch.from_numpy(real_rows)],
            fake[torch.from_numpy(fake_rows)],
            groups=reference.groups[real_rows],
            fake_groups=reference.groups[fake_rows] if translates else None,
            other=None if other is None else other[torch.from_numpy(other_rows)],
            other_groups=others.groups[other_rows],
        )

    if not translates:
        return [card(*(np.ones(len(images), bool) for images in (reference, samples, others)))]
    ours, theirs = np.asarray(reference.labels), np.asarray(others.labels)
    return [card(ours != source, ours == source, theirs != source) for source in (0, 1)]


def _history(folder: RunFolder) -> History:
    """A rollback repeats steps, and the later record of a step replaces the earlier."""
    marks, losses = ({record["step"]: record for record in records(folder, kind)} for kind in ("score", "losses"))
    marks_by_step, losses_by_step = ([found[step] for step in sorted(found)] for found in (marks, losses))
    return History(marks_by_step, losses_by_step, len(records(folder, "rollback")))


def _facts(assessment: Assessment) -> dict[str, Any]:
    prefixes = ("a_to_b/", "b_to_a/") if assessment.domains else ("",)
    facts = {
        "copy_rate": None if assessment.domains else assessment.findings.copy_rate,
        "leak_rate": assessment.findings.leak_rate,
        "variety": assessment.findings.variety,
        "held_out": assessment.held_out,
        "scores": {
            prefix + key: asdict(score)
            for prefix, card in zip(prefixes, assessment.cards, strict=True)
            for key, score in card.scores.items()
        },
        "verdict": [sentence.text for sentence in verdict(assessment)],
    }
    return json.loads(json.dumps(facts))  # as the model file will give them back
