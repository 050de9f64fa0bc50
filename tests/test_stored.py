"""A run of every released format version, as that release wrote it, less its pictures. Never rewrite one."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import frugan
from frugan.data import read
from frugan.stored import FORMAT_VERSION


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def released(request, tmp_path):
    return Path(shutil.copytree(Path(__file__).parent / "stored" / str(request.param), tmp_path / "released"))


def test_its_model_draws_the_same_samples(released):
    model = frugan.load(released / "run", "cpu")
    samples = model.sample(4, seed=1)
    assert model.classes == ("plain", "barred") and model.copies is not None and samples.dtype == np.uint16
    np.testing.assert_allclose(samples.astype(int), np.load(released / "samples.npy").astype(int), atol=1)


def test_it_continues_from_its_checkpoint(released, capsys):
    frugan.resume(released / "run", steps=7, data=released / "images.npz")
    assert "Trained for 7 steps" in capsys.readouterr().out


def test_a_run_that_does_not_say_how_it_read_its_many_folders_keeps_them_as_classes(tmp_path):
    random, names = np.random.default_rng(0), [first + last for first in "bcd" for last in "aeiouyz"]
    for name in names:
        (folder := tmp_path / "images" / name).mkdir(parents=True)
        Image.fromarray(random.integers(0, 255, (16, 16), np.uint8)).save(folder / "1.png")
    frugan.train(folder.parent, tmp_path / "run", steps=1, scoring=False, preset="plain", data={"folders": "classes"})
    config = tmp_path / "run/config.toml"
    config.write_text(config.read_text("utf-8").replace('folders = "classes"\n', ""), "utf-8")
    assert "folders" not in config.read_text("utf-8")
    assert frugan.resume(tmp_path / "run", steps=2).classes == tuple(names)


def test_such_a_run_also_keeps_numbered_folders_as_groups_though_a_table_labels_them(tmp_path):
    random, names = np.random.default_rng(0), ["10231", "10232"]
    for name in names:
        (tmp_path / name).mkdir()
        for file in ("1.png", "2.png"):
            Image.fromarray(random.integers(0, 255, (16, 16), np.uint8)).save(tmp_path / name / file)
    (tmp_path / "metadata.csv").write_text("file_name,label\n10231,10231\n10232,10232\n", "utf-8")
    assert read(tmp_path, folders="classes").groups.tolist() == [0, 0, 1, 1]
    assert read(tmp_path).groups.tolist() == [0, 1, 2, 3]
