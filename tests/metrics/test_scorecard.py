import pytest
import torch
from garments import noise

from frugan.errors import FruganError
from frugan.metrics import Features, compare, load_judge

JUDGE = load_judge("random")


def test_a_perfect_generator_meets_the_floor_only_when_subjects_stay_whole():
    subjects = torch.arange(100).repeat_interleave(6)
    real, fake = (Features(noise(100, 16, seed=s)[subjects] + 0.05 * noise(600, 16, seed=s + 2)) for s in (0, 1))
    fake = fake[torch.arange(300)]
    grouped, mixed = (compare(JUDGE, real, fake, groups=groups).scores["fd"].floor for groups in (subjects, None))
    assert grouped.counts == (300, 300)
    assert grouped.fake == pytest.approx(grouped.real, rel=0.3)
    assert mixed.fake > 3 * mixed.real


def test_other_real_images_give_a_floor_at_the_scores_own_counts():
    real, fake, other = (Features(noise(count, 8, seed=count)) for count in (40, 60, 500))
    for score in compare(JUDGE, real, fake, other=other).scores.values():
        assert score.floor.counts == score.counts == (40, 60)
        assert score.floor.fake == score.value


def test_one_subject_gets_no_floor_and_no_kid_and_is_told_why():
    card = compare(JUDGE, Features(noise(40, 8)), Features(noise(40, 8, seed=1)), groups=["one"] * 40)
    assert "kid" not in card.scores and card.scores["fd"].floor is None
    assert [note.split(":")[0] for note in card.notes] == ["No KID", "No floors"]


def test_too_few_images():
    with pytest.raises(FruganError, match=r"at least 10 .* 9 generated"):
        compare(JUDGE, Features(noise(40, 8)), Features(noise(9, 8)))
