"""A trial's result, and the rule that gives its verdict."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from frugan.trial.intervals import Gain, Scores, Tally

CONTROLS = {
    "real": "real images alone",
    "repeated": "merely repeating them in even classes",
    "augmented": "ordinary augmentation",
    "placebo": "the same images with shuffled labels",
}


@dataclass(frozen=True)
class Finding:
    """For all classes, or for one."""

    verdict: Literal["helps", "unclear", "hurts"]
    reason: str
    f1: dict[str, float]
    """By recipe."""
    gains: dict[str, Gain]
    """Of real plus synthetic images over each of the `CONTROLS`."""
    on_top_of_augmentation: Gain
    """What synthetic images add when both sides are augmented. The verdict does not use it."""


@dataclass(frozen=True)
class Outcome:
    """`dataclasses.asdict` makes it JSON, which names classes but no file and no group."""

    overall: Finding
    classes: dict[str, Finding]
    images: int
    groups: int
    synthetic: list[int]
    """Images added in each fold."""
    copies: list[int]
    """Draws that the copy filter stopped in each fold."""
    settings: dict[str, Any]
    notes: Sequence[str]


def findings(tally: Tally, scores: Mapping[str, Scores]) -> list[Finding]:
    """Overall, and then for each class."""
    gains = {control: tally.gains(scores["synthetic"], scores[control]) for control in CONTROLS}
    found = []
    for place, on_top in enumerate(tally.gains(scores["synthetic_augmented"], scores["augmented"])):
        own = {control: gain[place] for control, gain in gains.items()}
        f1 = {recipe: float(score.value[place]) for recipe, score in scores.items()}
        verdict, reason = judged(own)
        found.append(Finding(verdict, reason + _beside_augmentation(on_top), f1, own, on_top))
    return found


def _beside_augmentation(gain: Gain) -> str:
    low, high = gain.interval
    return f" On top of augmentation, synthetic images {'helped' if low > 0 else 'did harm'}." if low * high > 0 else ""


def judged(gains: Mapping[str, Gain]) -> tuple[Literal["helps", "unclear", "hurts"], str]:
    """Helping is beating every control. Hurting is losing to the same real images with nothing done to them."""
    beaten = {control for control, gain in gains.items() if gain.interval[0] > 0}
    lost = {control for control, gain in gains.items() if gain.interval[1] < 0}
    if beaten == set(CONTROLS):
        return "helps", "Adding synthetic images beat real images alone, repeating them, augmenting them and a placebo."
    if lost >= {"real", "repeated"}:
        return "hurts", "Adding synthetic images did worse than leaving them out."
    if "real" not in beaten:
        reason = "Adding synthetic images made no difference that these images can show."
    else:
        unbeaten = " or ".join(words for control, words in CONTROLS.items() if control not in beaten)
        reason = f"Adding synthetic images beat real images alone, but not {unbeaten}."
    return "unclear", reason + (" Ordinary augmentation did better." if "augmented" in lost else "")
