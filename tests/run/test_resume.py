import errno
import json
import os
import random
import shutil
import signal
import time
from pathlib import Path

import numpy as np
import pytest
import torch
from child_runs import launch, status, wait_for

import frugan
from frugan.cli import main
from frugan.engine import Engine
from frugan.run import loop
from frugan.run.folder import RunFolder
from frugan.run.log import records
from frugan.run.position import Checkpoint
from frugan.run.signals import Stopped

SETTINGS = {"model": {"width": 8}, "judge": {"network": "random"}, "hardware": {"device": "cpu"}, "quiet": True}
posix = pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")


def state(run):
    return Checkpoint.open(RunFolder(run).checkpoint).now


def saved_step(run):
    return int(state(run).get("step", 0))


def assert_same_state(one, other):
    torch.testing.assert_close(state(one), state(other), rtol=0, atol=0)


def before_step(monkeypatch, action):
    advance = Engine.advance
    monkeypatch.setattr(Engine, "advance", lambda engine, *rest: (action(engine, *rest), advance(engine, *rest)))


def test_twenty_kills_at_random_moments_change_nothing(tmp_path, shapes, tiny):
    flags = ["--steps", 400, *tiny, "--hardware.threads", 1, "--preset", "ada", "--augment.scheme", "dag"]
    flags += ["--augment.ada-images", 2000, "--augment.ada-target", 0.01, "--optim.batch", 32, "--data.holdout", 0.2]
    whole, killed = tmp_path / "whole", RunFolder(tmp_path / "killed")
    main([str(each) for each in ["train", shapes, "--out", whole, *flags]])
    moments, steps = random.Random(0), [0]
    for _ in range(20):
        started = killed.config.exists()
        stamp = killed.config.stat().st_mtime_ns if started else None
        child = launch("resume", killed.path) if started else launch("train", shapes, "--out", killed.path, *flags)
        wait_for(lambda stamp=stamp: killed.config.exists() and killed.config.stat().st_mtime_ns != stamp)
        if moments.random() < 0.7:
            wait_for(lambda: saved_step(killed.path) > steps[-1])
        time.sleep(moments.uniform(0, 0.08))
        child.kill()
        assert status(child) != 0
        steps.append(saved_step(killed.path))
    assert steps == sorted(steps) and len(set(steps)) > 5
    main(["resume", str(killed.path)])
    assert_same_state(whole, killed.path)
    assert killed.model.read_bytes() == (whole / "model.safetensors").read_bytes()
    scores = [
        [(mark["step"], mark["kid"]) for mark in records(RunFolder(run), "score")] for run in (whole, killed.path)
    ]
    assert scores[0] == scores[1] and [step for step, _ in scores[0]] == [250, 400]


@pytest.mark.parametrize("preset", ["default", "r3gan", "ss-distgan-dag", "cyclegan"])
def test_ctrl_c_saves_and_the_run_continues_exactly(tmp_path, monkeypatch, preset, resnet_weights):
    images = np.random.default_rng(0).integers(0, 255, (12, 32, 32, 1), dtype=np.uint8)
    data = tmp_path / "data.npz"
    np.savez(data, images=images, labels=np.arange(12) % 2)
    settings = SETTINGS | {"preset": preset, "steps": 6, "scoring": False, "optim": {"batch": 4}}
    settings["judge"] = {"weights": resnet_weights}
    frugan.train(data, tmp_path / "whole", **settings)
    with monkeypatch.context() as patch, pytest.raises(Stopped):
        before_step(patch, lambda engine, *_: engine.step == 2 and signal.raise_signal(signal.SIGINT))
        frugan.train(data, tmp_path / "cut", **settings)
    assert state(tmp_path / "cut")["step"] == 3
    frugan.resume(tmp_path / "cut", quiet=True)
    assert_same_state(tmp_path / "whole", tmp_path / "cut")


@posix
def test_sigterm_exits_cleanly_and_a_second_writer_is_refused(tmp_path, shapes, tiny, capsys):
    run = RunFolder(tmp_path / "run")
    child = launch("train", shapes, "--out", run.path, "--minutes", 5, "--no-scoring", *tiny)
    wait_for(run.checkpoint.exists)
    with pytest.raises(SystemExit):
        main(["resume", str(run.path)])
    assert "another process is writing" in capsys.readouterr().err
    child.terminate()
    assert status(child) == 0
    assert frugan.load(run.path).facts["step"] == state(run.path)["step"]


def test_a_finished_run_is_extended_as_if_it_had_never_ended(tmp_path, shapes):
    settings = SETTINGS | {"scoring": False}
    frugan.train(shapes, tmp_path / "long", steps=9, **settings)
    frugan.train(shapes, tmp_path / "short", steps=4, **settings)
    frugan.resume(tmp_path / "short", quiet=True)
    assert state(tmp_path / "short")["step"] == 4
    with pytest.raises(frugan.FruganError, match="has 4 already"):
        frugan.resume(tmp_path / "short", steps=4, quiet=True)
    frugan.resume(tmp_path / "short", steps=9, quiet=True)
    assert_same_state(tmp_path / "long", tmp_path / "short")


def test_an_extension_that_is_stopped_leaves_no_report_of_the_earlier_model(tmp_path, trained_run, monkeypatch):
    run = shutil.copytree(trained_run, tmp_path / "run")
    with monkeypatch.context() as patch, pytest.raises(Stopped):
        before_step(patch, lambda *_: signal.raise_signal(signal.SIGINT))
        frugan.resume(run, steps=33, quiet=True)
    assert not RunFolder(run).report.exists()
    assert frugan.resume(run, quiet=True).facts["verdict"] and RunFolder(run).report.exists()


def test_changed_data_is_noticed_and_moved_data_is_not_a_change(tmp_path, shapes):
    data, run = Path(shutil.copy(shapes, tmp_path / "data.npz")), tmp_path / "run"
    frugan.train(data, run, steps=2, scoring=False, **SETTINGS)
    arrays = dict(np.load(data))
    arrays["images"][7, 3, 3] += 1
    np.savez(data, **arrays)
    with pytest.raises(frugan.FruganError, match="images have changed"):
        frugan.resume(run, steps=3, quiet=True)
    data.unlink()
    with pytest.raises(frugan.FruganError, match="--data"):
        frugan.resume(run, steps=3, quiet=True)
    assert frugan.resume(run, steps=3, data=shapes, quiet=True).facts["step"] == 3


def test_a_full_disk_leaves_the_last_checkpoint_whole(tmp_path, shapes, monkeypatch, capsys):
    run = RunFolder(tmp_path / "run")
    frugan.train(shapes, run.path, steps=2, scoring=False, **SETTINGS)
    write = Path.write_bytes

    def fill_up(path, content):
        write(path, content[: len(content) // 2])
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        before_step(patch, lambda *_: patch.setattr(Path, "write_bytes", fill_up))
        main(["resume", str(run.path), "--steps", "5"])
    assert "No space left" in capsys.readouterr().err
    assert state(run.path)["step"] == 2 and not list(run.path.rglob(".partial-*"))
    assert frugan.resume(run.path, quiet=True).facts["step"] == 5


def poison(engine):
    next(engine.family.critic.parameters()).data.fill_(torch.nan)


def test_a_non_finite_loss_rolls_back_and_goes_on_more_carefully(tmp_path, shapes, monkeypatch):
    monkeypatch.setattr(loop, "ANCHOR_STEPS", 4)
    seen = []

    def diverge(engine, progress, caution):
        seen.append((engine.step, caution, engine.bfloat16))
        if engine.step == 5 and caution == 1:
            poison(engine)

    before_step(monkeypatch, diverge)
    settings = SETTINGS | {"hardware": {"device": "cpu", "precision": "bfloat16"}}
    model = frugan.train(shapes, tmp_path / "run", steps=10, scoring=False, **settings)
    assert seen[-6:] == [(step, 0.5, False) for step in range(4, 10)]
    assert all(tensor.isfinite().all() for tensor in model.generator.state_dict().values())
    assert [record["step"] for record in records(RunFolder(tmp_path / "run"), "rollback")] == [4]


def test_endless_divergence_exits_non_zero_with_the_best_model_intact(tmp_path, trained_run, monkeypatch, capsys):
    run = Path(shutil.copytree(trained_run, tmp_path / "run"))
    before_step(monkeypatch, lambda engine, *_: engine.step == 33 and poison(engine))
    with pytest.raises(SystemExit) as stopped:
        main(["resume", str(run), "--steps", "40"])
    assert stopped.value.code == 1 and "after 3 retries" in capsys.readouterr().err
    assert np.array_equal(frugan.load(run).sample(4), frugan.load(trained_run).sample(4))
    assert all(json.loads(line) for line in (run / "log.jsonl").read_text().splitlines())


def test_a_cut_checkpoint_gets_a_clear_error(tmp_path, trained_run):
    run = RunFolder(Path(shutil.copytree(trained_run, tmp_path / "run")))
    run.checkpoint.write_bytes(run.checkpoint.read_bytes()[:-100])
    with pytest.raises(frugan.FruganError, match="cut short"):
        frugan.resume(run.path, steps=40)


def test_a_run_that_lost_its_checkpoint_keeps_its_model(tmp_path, trained_run):
    folder = RunFolder(shutil.copytree(trained_run, tmp_path / "run"))
    folder.checkpoint.unlink()
    with pytest.raises(frugan.FruganError, match=r"is missing.*--init"):
        frugan.resume(folder.path, steps=1)
    assert folder.model.read_bytes() == RunFolder(trained_run).model.read_bytes()


def test_a_run_killed_as_it_was_created_can_be_started_again_or_resumed(tmp_path, shapes):
    frugan.train(shapes, tmp_path / "whole", steps=2, scoring=False, **SETTINGS)
    for name, left in (("early", ["private/source.json"]), ("late", ["private/source.json", "config.toml"])):
        (tmp_path / name / "private").mkdir(parents=True)
        for file in left:
            shutil.copy(tmp_path / "whole" / file, tmp_path / name / file)
    frugan.train(shapes, tmp_path / "early", steps=2, scoring=False, **SETTINGS)
    frugan.resume(tmp_path / "late", quiet=True)
    assert_same_state(tmp_path / "whole", tmp_path / "early")
    assert_same_state(tmp_path / "whole", tmp_path / "late")
