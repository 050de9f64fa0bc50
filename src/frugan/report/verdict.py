"""A run's figures as a few sentences that someone can act on. Nothing here depends on the clock."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from frugan.metrics import COLLAPSED, Scorecard
from frugan.metrics.scorecard import FEWEST
from frugan.report.assessment import Assessment

NEAR_FLOOR = 0.8
"""The share of real images' precision and recall that samples need before they are called alike."""
FEW_REAL = 100
"""With fewer real images to score against, finding no difference is weak evidence."""
EARLY = 0.7
"""The share of the steps whose best score the last one must beat, for a run to be still improving."""
CLEAR_CHANGE = 0.1
EXTEND = "`frugan resume RUN --minutes M` extends it."
BLIND_SPOTS = {
    "random-filters": "The judge was a set of random filters: it sees colour, texture and layout, but not whether "
    "objects or anatomy make sense. Look at the samples, and score with DINOv2 when its weights are at hand.",
    "classifier": "The judge was a classifier trained on your labels: it sees only what tells your classes apart.",
}


class Sentence(NamedTuple):
    tone: Literal["good", "neutral", "caution", "bad"]
    text: str


def figure(value: float) -> str:
    """Three digits, with no exponent for large values."""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def verdict(assessment: Assessment) -> list[Sentence]:
    """Faults first, then quality, what the audit did not find, what to do next, and the limits of all this."""
    faults, quality = list(_faults(assessment)), list(map(_quality, assessment.cards, assessment.subjects))
    if faults or not assessment.held_out:
        quality = [said._replace(tone="neutral") if said.tone == "good" else said for said in quality]
    return [*faults, *quality, *_clearances(assessment), *_trend(assessment), *_limits(assessment)]


def _faults(assessment: Assessment) -> Iterator[Sentence]:
    findings = assessment.findings
    if not any(mark["sound"] for mark in assessment.history.marks):
        flaws = {
            "hardly varied" if mark["variety"] < COLLAPSED else "drew what look like copies"
            for mark in assessment.history.marks
        }
        yield Sentence(
            "bad",
            f"No checkpoint was sound: each one {_either(sorted(flaws))}. The last one was kept; do not rely on it.",
        )
    if findings.collapsed:
        yield Sentence(
            "bad",
            f"The samples hardly vary ({findings.variety:.0%} of the real images' variety): the generator has "
            "collapsed or has barely begun to learn. Train for longer, and failing that with lower learning rates.",
        )
    if findings.copying:
        yield Sentence(
            "bad",
            f"{findings.copy_sentence} Copies flatter the scores; private/nearest.png shows the likeliest. "
            "Sampling from the run folder filters them, but the model file alone does not: keep it as private as the "
            "images, and train on more images or for less time.",
        )
    advice = (
        "This run used DAG, so the likelier cause is too little training: train for longer."
        if assessment.uses_dag
        else "If an augmentation did this, train with `--preset dag`; otherwise train for longer."
    )
    for leak in findings.leak_sentences:
        yield Sentence("bad", f"{leak} {advice}")


def _quality(card: Scorecard, subject: str) -> Sentence:
    distance = card.scores.get("kid", card.scores["fd"])
    precision, recall = card.scores["precision"].floor, card.scores["recall"].floor
    if distance.floor is None or precision is None or recall is None:
        return Sentence(
            "caution",
            f"The {subject} score {distance.name} {figure(distance.value)} (lower is better), but there are too few "
            "real images to say what a good score would be. Judge them by eye.",
        )
    score = (
        f"{distance.name} is {figure(distance.floor.fake)} where real images score {figure(distance.floor.real)} "
        "(lower is better)."
    )
    overlap = (
        f"{precision.fake:.0%} of them resemble a real image to this judge, and {recall.fake:.0%} of the real images "
        f"resemble one of them; real images reach {precision.real:.0%} and {recall.real:.0%}."
    )
    distant = distance.interval is not None and distance.interval[0] > max(distance.floor.real, 0)
    unreal, narrow = (floor.fake < NEAR_FLOOR * floor.real for floor in (precision, recall))
    figures = f"{overlap} {score}" if (unreal or narrow) and not distant else f"{score} {overlap}"
    if unreal or narrow or distant:
        lack = ", and miss part of their variety" if narrow else ""
        return Sentence("caution", f"The {subject} can be told from real images{lack}: {figures}")
    if distance.interval is None or distance.counts[0] < FEW_REAL:
        return Sentence("neutral", f"Too few real images or subjects to tell the {subject} from them: {figures}")
    return Sentence("good", f"The judge cannot tell the {subject} from real images: {figures}")


def _clearances(assessment: Assessment) -> Iterator[Sentence]:
    findings = assessment.findings
    if not (assessment.domains or findings.copying):
        rates = (
            f"{findings.copy_rate:.1%} of {findings.counts[1]:,} samples were flagged, as are "
            f"{findings.calibration.false_alarm_rate:.1%} of fresh real images."
        )
        if assessment.copies == "cannot tell":
            yield Sentence(
                "caution",
                f"Copying cannot be ruled out: {rates} The real images are so alike that a copy is hard to tell from "
                "a fresh one; look at private/nearest.png before you share the model.",
            )
        else:
            yield Sentence("good", f"No copying was found: {rates} That is evidence, not a privacy guarantee.")
    if findings.leaking or findings.collapsed:
        return
    clear, unknown = (
        _either([kind for kind, leak in findings.leaks.items() if leak.verdict == outcome])
        for outcome in ("not found", "cannot tell")
    )
    if clear:
        rest = f" This data gives no way to tell whether they are {unknown}." if unknown else ""
        yield Sentence("good", f"No leaked augmentation was found: no clear share of the samples is {clear}.{rest}")
    else:
        yield Sentence("neutral", "This data gives no way to tell whether an augmentation leaked into the samples.")


def _either(words: list[str]) -> str:
    return " or ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def _trend(assessment: Assessment) -> Iterator[Sentence]:
    marks, step = assessment.history.marks, assessment.step
    sound = {mark["step"]: mark["kid"] for mark in marks if mark["sound"]}
    if step not in sound:
        return
    last, margin = marks[-1], CLEAR_CHANGE * abs(sound[step])
    early = [kid for at, kid in sound.items() if at <= EARLY * last["step"]]
    kept = f"The model of step {step:,} was kept"
    if not last["sound"]:
        text = (
            f"{kept}, as by step {last['step']:,} the generator was copying or had collapsed. More images would help."
        )
    elif last["kid"] > sound[step] + margin and step <= EARLY * last["step"]:
        text = f"{kept}; by step {last['step']:,} the score was worse. More images are likelier to help than more time."
    elif not early:
        text = "The run was too short to show whether it was still improving; " + EXTEND
    elif min(early) > last["kid"] + margin:
        text = "It was still improving near the end, so a longer run should do better; " + EXTEND
    elif min(early) > last["kid"] + margin / 2:
        text = "It was improving slowly near the end, so a much longer run may do better; " + EXTEND
    else:
        text = f"The score had levelled off. {kept}, of {last['step']:,}; more time is unlikely to help much."
    yield Sentence("neutral", text)


def _limits(assessment: Assessment) -> Iterator[Sentence]:
    if not assessment.held_out:
        yield Sentence(
            "caution",
            "Too few images were held out, so the scores compare with the training images and flatter a model that "
            f"memorises them. It takes at least {FEWEST}{' of each domain' * bool(assessment.domains)}: add images, "
            "or raise `--data.holdout`, or enlarge your own val and test sets.",
        )
    if assessment.fine_tuned:
        yield Sentence(
            "caution",
            "This model was fine-tuned from another, whose training images neither the audit nor the copy filter can "
            "see. If those are private, look for them with `frugan audit` before you share the model or the report.",
        )
    if assessment.judge in BLIND_SPOTS:
        yield Sentence("caution", BLIND_SPOTS[assessment.judge])
    if count := assessment.history.rollbacks:
        yield Sentence(
            "caution",
            f"Training diverged {'once' if count == 1 else f'{count} times'} and went back to an earlier step with "
            "lower learning rates. Start the next run with lower ones.",
        )
