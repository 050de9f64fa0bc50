from dataclasses import replace

import pytest
import torch
from garments import IMAGES, LABELS, blurred, noise

from frugan import pretrained
from frugan.errors import FruganError
from frugan.metrics import frechet_distance, judges, load_judge


def test_random_filters_rank_worse_images_as_worse():
    judge = load_judge("random", real=IMAGES)
    real, fresh = judge.features(IMAGES[:300]).values, IMAGES[300:600]

    def distance(images):
        return frechet_distance(real, judge.features(images).values)

    assert 1.5 * distance(fresh) < distance(blurred(fresh, 0.7)) < distance(blurred(fresh, 2))
    assert 1.5 * distance(fresh) < distance(fresh + 0.2 * noise(*fresh.shape)) < distance(noise(*fresh.shape))
    assert 1.5 * distance(fresh) < distance(fresh[:10].repeat(30, 1, 1, 1))
    assert 1.5 * distance(fresh) < distance(fresh.rot90(1, (2, 3)))


@pytest.mark.parametrize("shape", [(1, 8, 8), (3, 48, 80), (4, 100, 100)])
def test_features_do_not_depend_on_the_batch_size(shape):
    judge, images = load_judge("random"), noise(20, *shape).tanh()
    torch.testing.assert_close(judge.features(images, 20).values, judge.features(images, 3).values, atol=1e-3, rtol=0)


def test_dinov2_keeps_its_scores_at_any_batch_size_and_precision():
    try:
        judge = load_judge("dinov2", 28)
    except pretrained.WeightsUnavailableError:
        pytest.skip("DINOv2's weights are neither cached nor within reach")
    plain = pretrained.timm_network(judges.DINOV2, num_classes=0, img_size=28)
    exact = replace(judge, extract=lambda images: (plain(images), None), bfloat16=False)
    sets = IMAGES[:40], blurred(IMAGES[40:80], 1)
    wanted, whole, split = (
        frechet_distance(*(network.features(images, size).values for images in sets))
        for network, size in ((exact, 40), (judge, 40), (judge, 7))
    )
    assert judge.label("fd") == "FD-DINOv2-S"
    assert whole == pytest.approx(wanted, rel=0.01)
    assert whole == pytest.approx(split, rel=1e-3)


def test_offline_auto_falls_back_and_says_so_while_a_named_judge_fails(monkeypatch):
    def offline(name, repository):
        raise pretrained.WeightsUnavailableError("cannot download")

    monkeypatch.setattr(pretrained, "_from_hub", offline)
    judge = load_judge("auto", 56)
    assert judge.label("fd") == "FD-random-filters"
    assert "cannot download" in judge.note
    with pytest.raises(FruganError, match="cannot download"):
        load_judge("dinov2")


def test_a_weights_folder_that_lacks_the_file_is_an_error_even_for_auto(tmp_path):
    with pytest.raises(FruganError, match=r"has no vit_small.*safetensors"):
        load_judge("auto", weights=tmp_path)


@pytest.mark.parametrize(("canonical", "name"), [(True, "FID"), (False, "FD-unverified-Inception")])
def test_only_the_canonical_weights_earn_the_name_fid(monkeypatch, canonical, name):
    class Echo(torch.nn.Module):
        def forward(self, pixels):
            assert pixels.dtype == torch.uint8
            return pixels.flatten(1), pixels.flatten(1)

    monkeypatch.setattr(pretrained, "fid_inception", lambda weights: (Echo(), canonical))
    judge, levels = load_judge("fid"), torch.arange(256.0).view(1, 1, 16, 16)
    assert judge.label("fd") == name
    assert judge.features(levels / 127.5 - 1).values.equal(levels.flatten(1).repeat(1, 3))


def test_the_labels_judge_needs_classes():
    with pytest.raises(FruganError, match="with classes"):
        load_judge("labels", real=IMAGES)
    with pytest.raises(FruganError, match="2 classes"):
        load_judge("labels", real=IMAGES, labels=LABELS * 0)


def test_diverged_samples_get_no_score():
    with pytest.raises(FruganError, match="NaN"):
        load_judge("random").features(IMAGES[:4] * torch.nan)
