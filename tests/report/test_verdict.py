import re
from dataclasses import replace

import pytest
import torch
from model_tools import flagging, untrained

from frugan.metrics import Calibration, Features, Findings, Leak, compare, load_judge
from frugan.report import Assessment, History, render, verdict

JUDGE = replace(load_judge("random"), name="DINOv2-S")
CLEAN = Findings(
    counts=(500, 300),
    copy_rate=0.004,
    copying=False,
    calibration=Calibration(0.5, 0.005, 0, 300, 0),
    leaks={"rotated": Leak("not found", 0.0, (0.0, 0.04)), "flipped": Leak("cannot tell")},
    variety=0.9,
    nearest=None,
)


def card(real=200, shift=0.0, spread=1.0, groups=None):
    random = torch.Generator().manual_seed(0)
    held, other, fake = (torch.randn(count, 8, generator=random) for count in (real, 300, 300))
    return compare(JUDGE, Features(held), Features(fake * spread + shift), groups=groups, other=Features(other))


def history(*kids, unsound=(), rollbacks=0):
    marks = [{"step": 100 * n, "kid": kid, "variety": 1, "sound": n not in unsound} for n, kid in enumerate(kids, 1)]
    return History(marks, [], rollbacks)


def assessed(**changes):
    return replace(Assessment([card()], CLEAN, history(9, 5, 3, 1), 400, 200, "DINOv2-S"), **changes)


def said(**changes):
    """The tone of each sentence, by its text."""
    return {sentence.text: sentence.tone for sentence in verdict(assessed(**changes))}


def tone(sentences, words):
    (found,) = [tone for text, tone in sentences.items() if words in text]
    return found


def test_samples_from_the_real_distribution_are_praised_and_nothing_is_warned_of():
    sentences = said()
    assert tone(sentences, "cannot tell the samples from real") == tone(sentences, "No copying") == "good"
    assert tone(sentences, "is rotated. This data gives no way to tell whether they are flipped") == "good"
    assert set(sentences.values()) == {"good", "neutral"}


@pytest.mark.parametrize("flaw", [{"shift": 0.5}, {"spread": 0.3}, {"spread": 1.6}, {"shift": 3, "groups": [0] * 200}])
def test_samples_from_another_distribution_are_not(flaw):
    assert tone(said(cards=[card(**flaw)]), "can be told from real") == "caution"


def test_samples_that_look_real_but_hardly_differ_are_called_narrow():
    assert tone(said(cards=[card(spread=0.3)]), "miss part of their variety") == "caution"


@pytest.mark.parametrize("few", [{"real": 20}, {"groups": [0, 1] * 100}])
def test_few_real_images_or_subjects_earn_no_praise(few):
    assert tone(said(cards=[card(**few)]), "Too few real images or subjects") == "neutral"


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ({"copying": True, "copy_rate": 0.4}, "40% of the samples look like copies"),
        ({"variety": 0.1}, "hardly vary (10%"),
        ({"leaks": {"rotated": Leak("leaks", 0.3, (0.2, 0.4))}}, "30% of the samples are rotated"),
    ],
)
def test_a_fault_comes_first_and_takes_away_praise(fault, words):
    sentences = said(findings=replace(CLEAN, **fault))
    assert words in next(iter(sentences))
    assert (tone(sentences, words), tone(sentences, "cannot tell the samples")) == ("bad", "neutral")


@pytest.mark.parametrize(
    ("past", "step", "words"),
    [
        (history(9, 5, 3, 1), 400, "still improving near the end"),
        (history(9, 6.46, 5.98, 5.97), 400, "improving slowly"),
        (history(9, 3.1, 3.05, 3), 400, "levelled off"),
        (history(195, 123, 104, 99, 96, 94, 93, 83, 86, 90.6), 800, "levelled off"),
        (history(9, 3, 5, 8), 200, "step 200 was kept; by step 400 the score was worse"),
        (history(9, 3, 2, 1, unsound=(3, 4)), 200, "by step 400 the generator was copying or had collapsed"),
        (history(9), 100, "too short to show"),
        (history(9, 8, unsound=(1, 2)), 200, "No checkpoint was sound"),
        (history(9, 5, rollbacks=2), 200, "diverged 2 times"),
    ],
)
def test_the_history_is_put_in_words(past, step, words):
    assert any(words in text for text in said(history=past, step=step))


def test_the_limits_of_the_evidence_are_stated():
    sentences = said(held_out=0, judge="random-filters", fine_tuned=True)
    assert tone(sentences, "fine-tuned from another") == "caution"
    assert (
        tone(sentences, "Too few images were held out")
        == tone(sentences, "not whether objects or anatomy")
        == "caution"
    )
    assert tone(sentences, "cannot tell the samples") == "neutral"


def test_a_leak_is_answered_by_dag_only_where_that_was_not_used_and_is_no_rate_after_a_collapse():
    leaky = replace(CLEAN, leaks={"rotated": Leak("leaks", 0.3, (0.2, 0.4))})
    assert tone(said(findings=leaky), "--preset dag") == tone(said(findings=leaky, uses_dag=True), "used DAG") == "bad"
    assert "--preset dag" not in " ".join(said(findings=leaky, uses_dag=True))
    assert "rotated" in leaky.problems[0] and "rotated" not in " ".join(replace(leaky, variety=0.01).problems)


@pytest.mark.parametrize(
    ("rotated", "shifted", "rate"),
    [
        (Leak("not found", 0.02), Leak("not found", 0.01), 0.02),
        (Leak("cannot tell"), Leak("not found", 0.0), None),
        (Leak("cannot tell"), Leak("leaks", 0.4), 0.4),
    ],
)
def test_there_is_no_clean_leak_rate_where_rotation_cannot_be_told(rotated, shifted, rate):
    leaks = {"rotated": rotated, "flipped": Leak("cannot tell"), "shifted": shifted}
    assert replace(CLEAN, leaks=leaks).leak_rate == rate


def test_many_flagged_samples_are_no_clean_bill_where_real_images_are_flagged_too():
    sentences = said(findings=replace(CLEAN, copy_rate=0.25, calibration=Calibration(0.5, 0.29, 0.28, 0, 114)))
    assert tone(sentences, "Copying cannot be ruled out") == "caution" and "No copying" not in " ".join(sentences)


@pytest.mark.parametrize(
    ("changes", "cells"),
    [
        ({}, ["good not found", "good not found", "neutral cannot tell", "good no collapse"]),
        ({"copy_rate": 0.25, "leaks": {}}, ["neutral cannot tell", "good no collapse"]),
        ({"copy_rate": 0.25, "copying": True, "variety": 0.01}, ["bad copies", "bad collapsed"]),
    ],
)
def test_the_pages_audit_clears_nothing_that_the_verdict_does_not(changes, cells):
    model = replace(untrained(), copies=flagging(0))
    page = render(assessed(findings=replace(CLEAN, **changes)), model, {}, "")
    assert [" ".join(cell) for cell in re.findall(r'<td class="(\w+)">(.*?)</td>', page)] == cells
