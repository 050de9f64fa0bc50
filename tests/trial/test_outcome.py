from types import SimpleNamespace

import pytest

from frugan.trial.intervals import Gain
from frugan.trial.outcome import CONTROLS, findings, judged
from frugan.trial.recipes import RECIPES

SIGNS = {"+": Gain(0.1, (0.01, 0.2)), "?": Gain(0.05, (-0.01, 0.1)), "-": Gain(-0.1, (-0.2, -0.01))}


@pytest.mark.parametrize(
    ("signs", "verdict", "words"),
    [
        ("++++", "helps", "beat real images alone, repeating them, augmenting them and a placebo"),
        ("+++?", "unclear", "but not the same images with shuffled labels"),
        ("++?+", "unclear", "but not ordinary augmentation"),
        ("+?++", "unclear", "but not merely repeating"),
        ("?+++", "unclear", "no difference"),
        ("??-+", "unclear", "Ordinary augmentation did better"),
        ("--?+", "hurts", "worse than leaving them out"),
    ],
)
def test_the_rule(signs, verdict, words):
    found, reason = judged({control: SIGNS[sign] for control, sign in zip(CONTROLS, signs, strict=True)})
    assert found == verdict
    assert words in reason


@pytest.mark.parametrize(("sign", "words"), [("+", "helped."), ("-", "did harm."), ("?", "can show.")])
def test_a_clear_effect_on_top_of_augmentation_is_in_the_reason(sign, words):
    scores = {recipe: SimpleNamespace(value=[0.5], recipe=recipe) for recipe in RECIPES}
    tally = SimpleNamespace(gains=lambda own, _: [SIGNS[sign if own.recipe == "synthetic_augmented" else "?"]])
    assert findings(tally, scores)[0].reason.endswith(words)
