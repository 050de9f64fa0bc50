import pytest
import torch
from garments import noise
from torch_fidelity.metric_fid import fid_features_to_statistics, fid_statistics_to_metric
from torch_fidelity.metric_kid import kid_features_to_metric

from frugan.errors import FruganError
from frugan.metrics import distances, frechet_distance, kernel_distance


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(distances, "BLOCK", 64)


@pytest.mark.parametrize("counts", [(300, 200), (300, 20), (20, 25)])
def test_frechet_distance_agrees_with_torch_fidelity(counts):
    real, fake = noise(counts[0], 32) @ noise(32, 32, seed=2) + 5, noise(counts[1], 32, seed=1) * 3 + 4
    statistics = (fid_features_to_statistics(features.double()) for features in (real, fake))
    wanted = fid_statistics_to_metric(*statistics, verbose=False)["frechet_inception_distance"]
    assert frechet_distance(real, fake) == pytest.approx(wanted, rel=1e-6)


def test_frechet_distance_is_exact_with_fewer_images_than_dimensions():
    real = noise(50, 2048)
    assert frechet_distance(real, real) == pytest.approx(0, abs=1e-4)
    assert frechet_distance(real, real + 0.5) == pytest.approx(2048 / 4, rel=1e-6)


def test_kernel_distance_agrees_with_torch_fidelity():
    real, fake = noise(150, 16), noise(150, 16, seed=1) + 0.5
    wanted = kid_features_to_metric(real, fake, kid_subsets=1, kid_subset_size=150, verbose=False)
    assert kernel_distance(real, fake).value == pytest.approx(wanted["kernel_inception_distance_mean"], rel=1e-4)


def test_repeating_each_subject_changes_neither_the_kernel_distance_nor_its_interval():
    real, fake = noise(30, 8), noise(100, 8, seed=1) + 0.5
    once = kernel_distance(real, fake)
    grouped = kernel_distance(real.repeat(6, 1), fake, torch.arange(30).repeat(6))
    assert grouped.value == pytest.approx(once.value, rel=1e-4)
    assert grouped.interval == pytest.approx(once.interval, rel=1e-4)


def test_the_interval_holds_the_true_distance_and_is_not_idle():
    truth = kernel_distance(noise(1500, 4, seed=100), noise(1500, 4, seed=101) + 0.7).value
    intervals = [kernel_distance(noise(100, 4, seed=s), noise(100, 4, seed=s + 50) + 0.7).interval for s in range(30)]
    assert sum(low < truth < high for low, high in intervals) >= 25
    assert all(0 < low < high < 3 * truth for low, high in intervals)


def test_a_few_groups_give_no_interval():
    assert kernel_distance(noise(30, 4), noise(30, 4, seed=1), ["a", "b", "c"] * 10).interval is None


@pytest.mark.parametrize("score", [frechet_distance, kernel_distance])
@pytest.mark.parametrize(
    ("fake", "cause"), [(noise(1, 4), "at least 2"), (noise(9, 5), "one judge"), (noise(9, 4) * torch.nan, "NaN")]
)
def test_unusable_features_are_refused(score, fake, cause):
    with pytest.raises(FruganError, match=cause):
        score(noise(9, 4), fake)
