import csv
import json
import os
import signal
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from PIL import Image

from frugan.cli import main
from frugan.config.judge import JudgeConfig
from frugan.engine import Engine
from frugan.evaluation import evaluate, label_maps, scoring
from frugan.study import assessment
from frugan.study.definition import open_study
from frugan.study.jobs import Job, checked_jobs
from frugan.study.outcome import Outcome, is_done
from frugan.study.workers import places, spread

TOP = """
steps = 6
seeds = [0]
samples = 16
settings = { model.width = 8, optim.batch = 8, judge.network = "random" }
"""
ROWS = '[rows]\nplain = { preset = "plain" }\n'


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    """The runs' own reports are tested with the runs."""
    monkeypatch.setattr("frugan.run.keeper.conclude", lambda *_: {"verdict": []})
    monkeypatch.delenv("SLURM_ARRAY_TASK_ID", raising=False)


@pytest.fixture
def run(tmp_path, shapes, capsys):
    def run(text, *flags, name="s", data=shapes):
        (tmp_path / f"{name}.toml").write_text(f"train = '{data}'\n{text}")
        fixed = ["--out", str(tmp_path / "out"), "--device", "cpu", "--workers", "0", "--json"]
        capsys.readouterr()
        main(["study", str(tmp_path / f"{name}.toml"), *fixed, *flags])
        return json.loads(capsys.readouterr().out)

    return run


def lines(tmp_path, name="s"):
    with (tmp_path / "out" / "tables" / name / "runs.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_a_study_is_sharded_stopped_continued_and_shared(run, tmp_path, monkeypatch):
    test = tmp_path / "test.npy"
    np.save(test, np.random.default_rng(1).integers(0, 256, (12, 16, 16), dtype=np.uint8))
    text = f"test = 'test.npy'\nbaselines = 'plain'\n{TOP}{ROWS}dag = {{ preset = 'dag' }}"
    steps, advance = [], Engine.advance

    def counted(engine, *arguments):
        steps.append(engine.step)
        if len(steps) == 9:
            signal.raise_signal(signal.SIGINT)
        advance(engine, *arguments)

    monkeypatch.setattr(Engine, "advance", counted)
    assert [row["finished"] for row in run(text, "--shard", "2/2")] == [0, 1]
    with pytest.raises(SystemExit, match="130"):
        run(text)
    plain, dag = run(text)
    assert steps == [*range(6)] * 2
    assert (plain["images_mean"], plain["steps_mean"], plain["copy_rate_mean"]) == (48, 6, 0)
    folder = tmp_path / "out" / lines(tmp_path)[1]["run"]
    card = evaluate(test, folder, judge=JudgeConfig("random"), count=16, seed=assessment.SEED, device="cpu")
    assert dag["fd_mean"] == pytest.approx(card.scores["fd"].value) != plain["fd_mean"]
    written = {file.name for file in (tmp_path / "out/tables/s").glob("[!.]*")}
    assert written == {"table.md", "table.tex", "table.csv", "runs.csv", "curves-01.png", "samples-01.png"}

    (other,) = run(f"scores = 'kid'\n{TOP}[rows]\nrenamed = {{ preset = 'plain', optim.batch = 8 }}", name="other")
    assert (other["finished"], len(steps)) == (1, 12)
    assert lines(tmp_path, "other")[0]["run"] == lines(tmp_path)[0]["run"]


def test_a_failed_run_is_shown_and_the_next_one_starts(run, tmp_path, monkeypatch):
    def failing(data, config, *_, **__):
        raise MemoryError(f"seed {config.seed}")

    monkeypatch.setattr(assessment, "start", failing)
    with pytest.raises(SystemExit, match="1"):
        run(TOP.replace("[0]", "[0, 1]") + ROWS)
    assert [(row["state"], row["error"]) for row in lines(tmp_path)] == [
        ("failed", f"MemoryError: seed {seed}") for seed in (0, 1)
    ]
    assert "0, 2 failed" in (tmp_path / "out/tables/s/table.md").read_text("utf-8")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"{TOP}{ROWS}[cases]\na = {{}}\nb = {{ train = 'nowhere' }}", "nowhere"),
        (f"{TOP}{ROWS}b = {{ preset = 'rgan', augment.random = 'ada' }}", "row 'b': ADA steers"),
        (f"fractions = [1, 0.1]{TOP}{ROWS}", "leaves 5 images"),
        (f"scores = ['is']{TOP}{ROWS}", "judge that classifies"),
    ],
)
def test_faults_are_found_before_the_first_run(run, tmp_path, capsys, text, message):
    with pytest.raises(SystemExit):
        run(text)
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_a_users_table_is_not_overwritten(run, tmp_path):
    own = tmp_path / "out/tables/s/table.md"
    own.parent.mkdir(parents=True)
    own.write_text("mine")
    with pytest.raises(SystemExit):
        run(TOP + ROWS)
    assert own.read_text() == "mine"


def test_modes_are_counted(run, monkeypatch):
    monkeypatch.setattr(scoring, "train_classifier", partial(scoring.train_classifier, steps=10))
    (row,) = run(f"stacked = 40\nscores = ['modes', 'kl']{TOP}{ROWS}")
    assert row["images_mean"] == 40
    assert 1 <= row["modes_mean"] <= 16
    assert np.log(27 / row["modes_mean"]) - 1e-6 <= row["kl_mean"] <= np.log(27) + 1e-6


def test_translations_get_fcn_scores(run, tmp_path, monkeypatch):
    monkeypatch.setattr(label_maps, "train_segmenter", partial(label_maps.train_segmenter, steps=2))
    random = np.random.default_rng(0)
    for split, count in (("train", 26), ("test", 10)):
        for domain, levels in (("A", np.arange(256)), ("B", [0, 255])):
            (folder := tmp_path / "pairs" / f"{split}{domain}").mkdir(parents=True)
            for index in range(count):
                Image.fromarray(random.choice(levels, (24, 24)).astype(np.uint8)).save(folder / f"{split}{index}.png")
    top = TOP.replace("optim.batch = 8", "size = 16, model.network = 'fast'").replace("6\nseeds", "1\nseeds")
    (row,) = run(f"maps = 'B'\nscores = ['pixel_accuracy', 'kid']{top}rows.a.preset = 'cyclegan'", data="pairs")
    assert row["pixel_accuracy_mean"] == pytest.approx(0.5, abs=0.05), "the maps are noise, half in each class"
    assert "10 real against 10 generated" in row["notes"]


class Fatal(Job):
    def __reduce__(self):
        return os._exit, (9,)


def test_a_dead_worker_costs_one_run(tmp_path, shapes):
    (tmp_path / "s.toml").write_text(TOP + ROWS)
    (job,) = checked_jobs(open_study(str(tmp_path / "s.toml"), data=shapes), tmp_path, torch.device("cpu"), tmp_path)
    job.result.parent.mkdir()
    fatal = Fatal(**vars(replace(job, result=tmp_path / "fatal.json")))
    assert list(spread([fatal, job], ["cpu"])) == [fatal, job]
    assert "status 9" in Outcome.open(fatal.result).error
    assert is_done(job.result)


def test_every_card_gets_a_worker(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr("frugan.study.workers.usable_threads", lambda: 8)
    assert places("auto", None, 1) == ["cuda:0", "cuda:1"]
    assert places("cuda", 3, 1) == ["cuda:0", "cuda:1", "cuda:0"]
    assert places("cuda:1", None, 1) == ["cuda:1"]
    assert places("cpu", None, 2) == ["cpu"] * 4
