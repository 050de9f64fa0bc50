import json

import numpy as np
import pytest
import torch

import frugan
from frugan.cli import main
from frugan.config import Config
from frugan.data import ImageSet
from frugan.presets import configure
from frugan.trial import experiment, sources
from frugan.trial.design import Design
from frugan.trial.experiment import run_trial
from frugan.trial.recipes import ordinary_augmentation
from frugan.trial.sources import Synthetic

QUICK = Design(folds=2, repeats=2, classifier_steps=20)
PATTERN = np.kron(np.random.default_rng(0).choice([-1, 1], (4, 4)), np.ones((4, 4)))


def faint(count, seed):
    """A faint pattern or its negative under strong blotches: easy to learn from 1,000 images, and hard from 50."""
    random, labels = np.random.default_rng(seed), np.arange(count) % 2
    blotches = np.kron(random.normal(0, 40, (count, 8, 8)), np.ones((2, 2)))
    images = 128 + blotches + 7 * PATTERN * (2 * labels - 1)[:, None, None]
    return Synthetic(images.clip(0, 255).astype(np.uint8)[..., None], labels)


def image_set(count=120, seed=0, group_size=1, classes=("a", "b")):
    images, labels, _ = faint(count, seed)
    return ImageSet(images, labels, classes, np.arange(count) // group_size, tuple(map(str, range(count))))


def verdicts(outcome):
    return [found.verdict for found in (outcome.overall, *outcome.classes.values())]


@pytest.mark.parametrize("seed", range(3))
def test_noise_never_helps(seed):
    """Under seed 2 noise beats the three controls of real images, and only the placebo exposes it."""

    def noise(train, count, fold):
        images = np.random.default_rng([seed, fold]).integers(0, 256, (count, 16, 16, 1), dtype=np.uint8)
        return Synthetic(images, np.arange(count) % 2)

    outcome = run_trial(image_set(seed=seed), Config(seed=seed), QUICK, source=noise)
    assert "helps" not in verdicts(outcome)


def test_fresh_real_images_help():
    outcome = run_trial(
        image_set(), design=Design(2, 3, 30), source=lambda train, count, fold: faint(count, 100 + fold)
    )
    assert outcome.overall.verdict == "helps"


def test_mislabelled_images_hurt():
    def mislabelled(train, count, fold):
        images, labels, _ = faint(count, 100 + fold)
        return Synthetic(images, 1 - labels)

    outcome = run_trial(image_set(), design=QUICK, source=mislabelled)
    assert outcome.overall.verdict == "hurts"


def test_a_source_never_sees_a_group_that_it_is_tested_on(monkeypatch):
    shown, tested = [], []

    def source(train, count, fold):
        shown.append(set(train.groups))
        return faint(count, fold)

    def answers(train, extra, test, design, seeds, device):
        tested.append(set(test.groups))
        return [(recipe, np.stack([test.labels] * len(seeds))) for recipe in experiment.RECIPES]

    monkeypatch.setattr(experiment, "answers", answers)
    outcome = run_trial(image_set(group_size=6), design=Design(folds=4), source=source)
    assert [seen ^ unseen for seen, unseen in zip(shown, tested, strict=True)] == [set(range(20))] * 4
    assert sorted(group for groups in tested for group in groups) == list(range(20))
    assert (outcome.overall.verdict, outcome.overall.f1["real"], outcome.groups) == ("unclear", 1, 20)


def test_a_generator_that_only_copies_adds_nothing(monkeypatch, trained_run, shapes):
    model = frugan.load(trained_run)
    model.copies = lambda images: torch.ones(len(images), dtype=torch.bool)
    monkeypatch.setattr(sources, "start", lambda *arguments, quiet: model)
    monkeypatch.setattr(experiment, "FEWEST_SYNTHETIC", 1)
    outcome = run_trial(shapes, design=Design(2, 2, 10))
    assert (outcome.overall.verdict, outcome.synthetic, outcome.copies) == ("unclear", [0, 0], [30, 30])
    assert "only 0 of 30" in outcome.notes[-1]


@pytest.mark.parametrize(
    ("images", "config", "words"),
    [
        (faint(20, 0).images, Config(), "at least 2 classes"),
        (image_set(group_size=30), Config(), "'a' has 4 subjects"),
        (image_set(10), Config(), "at least 10 images"),
        (image_set(), configure("cyclegan"), "draws a class on request"),
    ],
)
def test_what_cannot_be_tried_is_refused_before_any_work(images, config, words, tmp_path):
    with pytest.raises(frugan.FruganError, match=words):
        run_trial(images, config, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("flips", [False, True])
def test_augmentation_moves_a_spot_by_an_eighth_at_most(flips):
    images = torch.full((500, 3, 16, 32), -1.0)
    images[:, :, 8, 8] = 1
    torch.manual_seed(0)
    _, _, rows, columns = (ordinary_augmentation(images, flips) > 0).nonzero().T
    assert set(rows.tolist()) == set(range(6, 11))
    assert set(columns.tolist()) == set(range(4, 13)) | set(range(19, 28) if flips else ())


def test_the_command_trains_a_generator_in_each_fold_and_keeps_its_results(shapes, tmp_path, capsys):
    (tmp_path / "small.toml").write_text("model.width = 8\nhardware.device = 'cpu'")
    command = ["trial", str(shapes), "--steps", "2", "--folds", "2", "--repeats", "2", "--classifier-steps", "10"]
    command += [
        "--preset",
        "dag",
        "--config",
        str(tmp_path / "small.toml"),
        "--subset",
        "0.5",
        "--out",
        str(tmp_path / "out"),
    ]
    main(command)
    text = (tmp_path / "out/trial.json").read_text()
    kept = json.loads(text)
    assert capsys.readouterr().out.startswith(f"Verdict: {kept['overall']['verdict']}.")
    assert (kept["images"], list(kept["classes"]), kept["synthetic"]) == (30, ["0", "1", "2"], [1005, 1005])
    assert [frugan.load(tmp_path / f"out/fold-{fold}").facts["images"] for fold in (1, 2)] == [15, 15]
    assert shapes.stem not in text
    with pytest.raises(SystemExit):
        main(command)
    assert "never overwritten" in capsys.readouterr().err
