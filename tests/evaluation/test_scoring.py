from functools import partial

import numpy as np
import pytest
from garments import LABELS, PIXELS
from model_tools import untrained
from PIL import Image

from frugan import metrics, model
from frugan.config.judge import JudgeConfig
from frugan.data.bundled import fashion_mnist
from frugan.errors import FruganError
from frugan.evaluation import evaluate, evaluate_stacked, label_maps, scoring
from frugan.metrics import judges

REAL, FAKE = PIXELS[:60], PIXELS[60:120]
quick = partial(evaluate, judge=JudgeConfig("random"), device="cpu")


def test_the_same_pictures_score_the_same_however_they_are_stored():
    wanted = quick(REAL, FAKE).scores["fd"].value
    for real, fake in ((REAL, FAKE.repeat(3, 3)), (REAL, FAKE.astype(np.float32)), (REAL / 255, FAKE / 255)):
        assert quick(real, fake).scores["fd"].value == pytest.approx(wanted, rel=1e-3)


@pytest.mark.parametrize(
    ("real", "fake", "cause"),
    [
        (REAL, FAKE[:9], "too few images"),
        (REAL, np.concatenate([FAKE, FAKE, 255 - FAKE], 3), "1 channel.* 3"),
        (REAL, FAKE[:, ::2, ::2], "28x28 .* 14x14.* --size 14x14"),
        (REAL, FAKE / 255, "same units"),
        (REAL / 255, FAKE / 127.5 - 1, "same units"),
        (REAL.astype(np.uint16) * 16, FAKE, "same units"),
    ],
)
def test_sets_that_do_not_match_get_a_message(real, fake, cause):
    with pytest.raises(FruganError, match=cause):
        quick(real, fake)


def test_the_labels_judge_sees_missing_classes(monkeypatch):
    monkeypatch.setattr(judges, "train_classifier", partial(metrics.train_classifier, steps=50))
    scores = evaluate(fashion_mnist(), PIXELS[LABELS.numpy() == 1], judge=JudgeConfig("labels")).scores
    assert scores["is"].name == "IS-classifier"
    assert scores["is"].value < 2 < 4 < scores["is"].floor.real
    assert scores["coverage"].value < 0.2


def test_stacked_modes(monkeypatch, shapes):
    monkeypatch.setattr(scoring, "train_classifier", partial(metrics.train_classifier, steps=40))
    with np.load(shapes) as stored:
        images = stored["images"]
    rows = np.random.default_rng(0).integers(0, 60, (500, 3))
    rows[:, 0] = 0
    scores = evaluate_stacked(shapes, images[rows].transpose(0, 2, 3, 1)).scores
    assert (scores["modes"].value, scores["modes"].floor.real) == (9, 27)
    assert scores["kl"].value == pytest.approx(np.log(3), abs=0.03)


def test_fcn_scores_pair_files_by_name_and_tell_faithful_from_unfaithful(monkeypatch, tmp_path):
    monkeypatch.setattr(label_maps, "train_segmenter", partial(metrics.train_segmenter, steps=60))
    masks = ((PIXELS[:70, ..., 0] > 40) * 200).astype(np.uint8)
    folders = {"real": PIXELS[:50, ..., 0], "real-maps": masks[:50], "fake": PIXELS[50:65, ..., 0]}
    folders |= {"fake-maps": masks[50:].repeat(2, 1).repeat(2, 2), "wrong-maps": masks[53:], "few-maps": masks[:3]}
    for name, images in folders.items():
        (tmp_path / name).mkdir()
        for number, image in enumerate(images):
            Image.fromarray(image).save(tmp_path / name / f"{number}.png")

    def iou(maps):
        return quick(tmp_path / "real", tmp_path / "fake", maps=(tmp_path / "real-maps", tmp_path / maps)).scores["iou"]

    faithful = iou("fake-maps")
    assert faithful.value == pytest.approx(faithful.floor.real, abs=0.08)
    assert iou("wrong-maps").value < 0.6 < 0.8 < faithful.value
    with pytest.raises(FruganError, match="has no label map"):
        iou("few-maps")


def test_a_run_under_the_home_folder_opens_on_the_device_asked_for(tmp_path, monkeypatch):
    untrained().save(tmp_path / "model.safetensors")
    devices = []
    monkeypatch.setattr(model, "choose_device", lambda name: devices.append(name) or "cpu")
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    assert quick(REAL, "~", count=10).scores["fd"].counts == (60, 10)
    assert devices == ["cpu"]
