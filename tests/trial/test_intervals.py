import numpy as np
import pytest

from frugan.trial.intervals import Tally, student_quantile


def answers(labels, right):
    """Two classes: the true one where ``right``, and the other elsewhere."""
    return np.where(right, labels, 1 - labels)


def gain(tally, ours, theirs):
    return tally.gains(tally.scores(ours), tally.scores(theirs))[0]


def test_f1_as_worked_by_hand():
    labels = np.array([0, 0, 0, 0, 1, 1])
    tally = Tally(labels, np.arange(6), np.arange(6) % 2, 2)
    assert tally.scores(np.array([[0, 0, 0, 1, 1, 0]] * 2)).value == pytest.approx([0.625, 0.75, 0.5])


@pytest.mark.parametrize(("rate", "freedom", "table"), [(0.05, 4, 2.776), (0.05, 30, 2.042), (0.01, 10, 3.169)])
def test_critical_values_agree_with_the_printed_table(rate, freedom, table):
    assert student_quantile(rate, freedom) == pytest.approx(table, rel=0.01)


@pytest.mark.parametrize(("group_noise", "seed_noise"), [(0, 0), (0.25, 0), (0, 0.2)])
def test_equal_recipes_seldom_differ_though_subjects_or_seeds_do(group_noise, seed_noise):
    random, groups = np.random.default_rng(0), np.arange(600) // 30
    labels, folds = groups % 2, groups // 4
    tally = Tally(labels, groups, folds, 3)

    def recipe():
        chance = 0.7 + group_noise * random.uniform(-1, 1, 20)[groups]
        chance = chance + seed_noise * random.uniform(-1, 1, (3, 5))[:, folds]
        return answers(labels, random.random((3, 600)) < chance)

    intervals = np.array([gain(tally, recipe(), recipe()).interval for _ in range(200)])
    assert ((intervals[:, 0] > 0) | (intervals[:, 1] < 0)).mean() <= 0.06


def test_the_interval_is_no_wider_than_the_textbook_one():
    labels = np.arange(1000) % 2
    tally, right = Tally(labels, np.arange(1000), np.arange(1000) % 5, 2), np.arange(1000) >= [[200], [200]]
    found = gain(tally, np.stack([labels] * 2), answers(labels, right))
    margin = 1.96 * (0.2 * 0.8 / 1000) ** 0.5
    assert (found.value, *found.interval) == pytest.approx((0.2, 0.2 - margin, 0.2 + margin), abs=0.002)
