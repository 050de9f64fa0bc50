import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from frugan.data import ImageSet, folds, hold_out, subset
from frugan.errors import FruganError


def image_set(labels, groups=None, splits=None):
    rows = np.arange(len(labels))
    classes = tuple(map(str, range(max(labels) + 1)))
    groups = rows if groups is None else np.array(groups)
    return ImageSet(rows.reshape(-1, 1, 1, 1), np.array(labels), classes, groups, tuple(map(str, rows)), splits)


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 20)), min_size=1, max_size=80), st.floats(0, 0.5))
def test_holding_out_loses_nothing_divides_no_group_and_keeps_every_class(rows, share):
    images = image_set(*zip(*rows, strict=True))
    train, held = hold_out(images, share, seed=0)
    assert sorted(train.names + held.names) == sorted(images.names)
    assert not set(train.groups) & set(held.groups)
    assert set(train.labels) == set(images.labels)
    assert held.images.ravel().tolist() == list(map(int, held.names))


def test_the_share_is_of_each_class_seeded_and_capped():
    images = image_set([0] * 200 + [1] * 30 + [2])
    assert np.bincount(hold_out(images, 0.1, 0)[1].labels).tolist() == [20, 3]
    assert hold_out(images, 0.1, 0)[1].names == hold_out(images, 0.1, 0)[1].names != hold_out(images, 0.1, 1)[1].names
    assert len(hold_out(images, 0, 0)[1]) == 0
    assert len(hold_out(image_set([0] * 5000), 0.5, 0)[1]) == 2000


def test_the_users_split_is_kept_less_what_would_leak():
    images = image_set([0] * 4, groups=[0, 1, 1, 2], splits=np.array(["train", "train", "test", "val"]))
    assert [part.names for part in hold_out(images, 0.5, 0)] == [("0", "1"), ("3",)]


def test_folds_hold_each_group_out_once_and_balance_the_classes():
    images = image_set([0] * 40 + [1] * 20, groups=np.arange(60) // 2)
    pairs = folds(images, 5, seed=0)
    assert sorted(name for _, held in pairs for name in held.names) == sorted(images.names)
    for train, held in pairs:
        assert np.bincount(held.labels).tolist() == [8, 4]
        assert len(train) == 48
        assert not set(train.groups) & set(held.groups)
    with pytest.raises(FruganError, match="30 groups cannot make 31 folds"):
        folds(images, 31, seed=0)


def test_subsets_are_by_class_and_nested():
    images = image_set([0] * 100 + [1] * 50 + [2])
    small, large = subset(images, 0.1, 3), subset(images, 0.2, 3)
    assert np.bincount(small.labels).tolist() == [10, 5, 1]
    assert set(small.names) < set(large.names)
