import json
import subprocess
import sys
import time
import tomllib
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

import frugan
from frugan.cli import main
from frugan.presets import summaries
from frugan.run import keeper
from frugan.run.folder import RunFolder
from frugan.run.log import records
from frugan.run.scoring import Mark

SETTINGS = {"model": {"width": 8}, "judge": {"network": "random"}, "hardware": {"device": "cpu"}, "quiet": True}


@pytest.mark.parametrize(
    ("flags", "advice"),
    [
        (["--preset", "dagg"], "did you mean 'dag'"),
        (["--size", "8"], "16 to 512"),
        (["--size", "big"], "48x80"),
        (["--steps", "0"], "--steps must be at least 1"),
        (["--minutes", "nan"], "--minutes"),
        (["--minutes", "1", "--steps", "5"], "not both"),
        (["--no-scoring"], "--minutes or --steps"),
        (["--minutes"], "--minutes"),
        (["--stps", "3"], "--steps"),
        (["--steps", "many"], "--steps"),
        (["--hardware.device", "tpu"], "no device 'tpu'"),
        (["--preset", "pacgan", "--optim.batch", "7"], "--optim.batch"),
        (["--preset", "cyclegan"], "trainA and trainB"),
        (["--config", "missing.toml"], "missing.toml"),
    ],
)
def test_bad_settings_get_one_line_before_anything_is_written(tmp_path, shapes, capsys, flags, advice):
    with pytest.raises(SystemExit) as stopped:
        main(["train", str(shapes), "--out", str(tmp_path / "run"), *flags])
    error = capsys.readouterr().err
    assert stopped.value.code and advice in error and error.count("\n") == 1 and "----" not in error
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["missing", "empty"])
def test_missing_data_is_named(tmp_path, capsys, name):
    (tmp_path / "empty").mkdir()
    with pytest.raises(SystemExit):
        main(["train", str(tmp_path / name), "--out", str(tmp_path / "run")])
    assert name in capsys.readouterr().err and not (tmp_path / "run").exists()


def test_nothing_is_overwritten(tmp_path, shapes, trained_run):
    (tmp_path / "private").mkdir()
    (tmp_path / "private" / "notes.txt").write_text("mine")
    for out in (trained_run, tmp_path, shapes):
        with pytest.raises(frugan.FruganError, match="another --out"):
            frugan.train(shapes, out, steps=1)


def test_flags_override_the_file_which_overrides_the_preset(tmp_path, shapes, tiny, capsys):
    file, run = tmp_path / "mine.toml", tmp_path / "run"
    file.write_text("minutes = 9\nseed = 3\n[optim]\ncritic_rate = 0.003\nbatch = 4\n", "utf-8-sig", newline="\r\n")
    flags = ["--preset", "comgan", "--config", str(file), "--steps", "2", "--no-scoring", "--no-labels", *tiny]
    main(["train", str(shapes), "--out", str(run), *flags])
    config = tomllib.loads((run / "config.toml").read_text())
    assert (config["steps"], config["seed"], config["size"], "minutes" in config) == (2, 3, "16x16", False)
    assert (config["optim"]["critic_rate"], config["optim"]["batch"]) == (0.003, 8)
    assert config["objective"]["formulation"] == "comgan" and frugan.load(run).classes == ()
    printed = capsys.readouterr().out
    assert str(run) in printed.splitlines()[-1] and "Labels are ignored" in printed and "\x1b" not in printed
    main(["train", str(shapes), "--out", str(tmp_path / "again"), "--config", str(run / "config.toml")])
    assert (tmp_path / "again" / "model.safetensors").read_bytes() == (run / "model.safetensors").read_bytes()


@pytest.mark.parametrize("preset", summaries())
def test_every_preset_trains_and_its_model_opens(tmp_path, preset, resnet_weights):
    images = np.random.default_rng(0).integers(0, 255, (8, 32, 32, 3), dtype=np.uint8)
    np.savez(tmp_path / "data.npz", images=images, labels=np.arange(8) % 2)
    settings = SETTINGS | {"model": {"width": 4}, "optim": {"batch": 8}, "judge": {"weights": resnet_weights}}
    trained = frugan.train(tmp_path / "data.npz", tmp_path / "run", preset=preset, steps=2, **settings)
    inputs = torch.randn(2, *([3, 32, 32] if "cycle" in preset else [trained.settings.latent]))
    made = [model.generate(inputs, torch.arange(2)) for model in (trained, frugan.load(tmp_path / "run", "cpu"))]
    assert made[0].shape == (2, 3, 32, 32) and made[0].std() > 0
    torch.testing.assert_close(*made)


@pytest.mark.parametrize(("size", "channels"), [((16, 16), 4), ((17, 23), 1), ((48, 80), 3), ((256, 256), 3)])
def test_any_size_and_channel_count(tmp_path, size, channels):
    images = np.random.default_rng(0).integers(0, 255, (4, *size, channels), dtype=np.uint8)
    settings = SETTINGS | {"optim": {"batch": 4}, "size": "{}x{}".format(*size)}
    assert frugan.train(images, tmp_path / "run", steps=2, **settings).sample(2).shape == (2, *size, channels)


def test_sixteen_bit_scans_keep_their_depth_under_bfloat16(tmp_path):
    ramp = np.linspace(0, 4095, 32 * 32).reshape(32, 32)
    (tmp_path / "scans").mkdir()
    for shift in range(4):
        Image.fromarray(np.roll(ramp, shift).astype(np.uint16)).save(tmp_path / "scans" / f"{shift}.png")
    settings = SETTINGS | {"hardware": {"device": "cpu", "precision": "bfloat16"}}
    samples = frugan.train(tmp_path / "scans", tmp_path / "run", steps=40, **settings).sample(32)
    assert samples.dtype == np.uint16 and samples.max() <= 4095 and len(np.unique(samples)) > 1000


def test_a_conditional_model_learns_its_classes(tmp_path, shapes):
    model = frugan.train(shapes, tmp_path / "run", steps=500, scoring=False, **SETTINGS)
    for label in range(3):
        rows = model.sample(32, label=label, keep_copies=True).mean((2, 3))
        assert (rows[:, 2:14].reshape(32, 3, 4).sum(2).argmax(1) == label).mean() > 0.9


def test_nothing_public_names_a_source(tmp_path):
    folder = tmp_path / "patient-secret"
    folder.mkdir()
    for number, image in enumerate(np.random.default_rng(0).integers(0, 255, (30, 16, 16), dtype=np.uint8)):
        Image.fromarray(image).save(folder / f"secret-{number}.png")
    settings = SETTINGS | {"judge": {"network": "random", "weights": str(tmp_path / "secret-weights")}}
    frugan.train(folder, tmp_path / "run", steps=3, tensorboard=True, **settings)
    public = [path for path in (tmp_path / "run").rglob("*") if path.is_file() and "private" not in path.parts[-3:]]
    assert {"config.toml", "model.safetensors", "samples.png", "report.html", "log.jsonl"} < {p.name for p in public}
    assert not [path for path in public if b"secret" in path.read_bytes() or bytes(tmp_path) in path.read_bytes()]


def test_an_unsound_checkpoint_is_never_best_and_a_stale_run_stops(tmp_path, shapes, monkeypatch):
    marks = iter([(5.0, True), (3.0, True), (1.0, False), *[(4.0, True)] * 20])
    weights = []

    def mark(scorer, model):
        weights.append(next(model.generator.parameters()).clone())
        kid, sound = next(marks)
        return Mark(kid, 0.0, 1.0, sound)

    monkeypatch.setattr(keeper.Scorer, "__call__", mark)
    monkeypatch.setattr(keeper.Keeper, "_score_is_due", lambda self: self.engine.step > self.position.scored_step + 1)
    frugan.train(shapes, tmp_path / "run", **SETTINGS)
    model = frugan.load(tmp_path / "run", "cpu")
    assert model.facts["step"] == 4 and torch.equal(next(model.generator.parameters()), weights[1])
    assert len(records(RunFolder(tmp_path / "run"), "score")) == 2 + keeper.PATIENCE


def test_minutes_bound_the_whole_command(tmp_path, shapes, monkeypatch):
    """On a clock that only steps move, a second each."""
    now, advance = [1.0], keeper.Engine.advance
    progresses = []

    def step(engine, progress, caution):
        now[0] += 1
        progresses.append(progress)
        advance(engine, progress, caution)

    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    monkeypatch.setattr(keeper.Engine, "advance", step)
    frugan.train(shapes, tmp_path / "run", minutes=0.5, scoring=False, **SETTINGS)
    assert 26 <= len(progresses) < 30 and progresses == sorted(progresses) and progresses[0] == 0 < 0.9 < progresses[-1]
    first = len(progresses)
    frugan.resume(tmp_path / "run", minutes=0.25, quiet=True)
    assert 11 <= len(progresses) - first < 15


def test_training_leaves_the_callers_random_state_alone(tmp_path, shapes):
    before = torch.get_rng_state()
    frugan.train(shapes, tmp_path / "run", steps=1, **SETTINGS)
    assert torch.equal(torch.get_rng_state(), before)


def test_help_does_not_import_torch():
    code = (
        "import sys, frugan.cli as c; [__import__(f'frugan.cli.{n}') for n in c.COMMANDS]; print(sorted(sys.modules))"
    )
    imported = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "'frugan.cli.train'" in imported and "'torch'" not in imported and "'numpy'" not in imported


def test_samples_that_no_filter_has_passed_stay_private(tmp_path):
    for seed in (0, 1):
        images = np.random.default_rng(seed).integers(0, 255, (9, 16, 16), dtype=np.uint8)
        frugan.train(images, tmp_path / str(seed), steps=1, seed=seed, **SETTINGS)
    for name, versions in (("samples.png", 1), ("private/samples.png", 2)):
        assert len({(tmp_path / run / name).read_bytes() for run in "01"}) == versions


def test_python_callers_may_name_the_data_and_pass_paths_and_numpy_numbers(tmp_path, shapes):
    settings = SETTINGS | {"judge": {"weights": tmp_path}, "optim": {"critic_rate": np.float64(0.5)}}
    model = frugan.train(data=shapes, out=tmp_path / "run", steps=np.int64(2), scoring=False, **settings)
    assert (model.facts["images"], model.facts["step"]) == (60, 2)
    assert tomllib.loads((tmp_path / "run/config.toml").read_text())["optim"]["critic_rate"] == 0.5
    with pytest.raises(frugan.FruganError, match="give the images first"):
        frugan.train(data={"mirror": True})


def test_python_callers_may_give_the_size_as_a_pair(tmp_path, shapes):
    assert frugan.train(shapes, tmp_path, size=(16, 24), steps=1, scoring=False, **SETTINGS).shape == (1, 16, 24)


def test_json_is_all_that_standard_output_holds(tmp_path, shapes, tiny, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    main(["train", str(shapes), "--steps", "2", "--json", *tiny])
    out, notes = capsys.readouterr()
    assert json.loads(out) == {"run": str(Path("runs/001")), **frugan.load("runs/001").facts}
    assert "scores" in json.loads(out) and "Training on" in notes
    main(["resume", "runs/001", "--json"])
    assert json.loads(capsys.readouterr().out) == json.loads(out)
