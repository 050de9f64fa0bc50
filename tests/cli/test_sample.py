import json
import subprocess
import sys

import numpy as np
import pytest
import tifffile
import torch
from model_tools import flagging, untrained
from PIL import Image

import frugan
from frugan.cli import main
from frugan.data import Intensity, read
from frugan.metrics import CopyDetector
from frugan.model import FRAMES
from frugan.run import opening
from frugan.sampling import save_samples

FORMS = ["folder", "a.npz", "a.png", "a.gif", "a.webp"]


@pytest.fixture
def sample(tmp_path, monkeypatch, capsys):
    """Runs the command in an empty folder, on a path or a model, and returns its status and what it printed."""
    monkeypatch.chdir(tmp_path)

    def run(source, *arguments):
        if isinstance(source, frugan.Model):
            monkeypatch.setattr(opening, "load", lambda *_: source)
        capsys.readouterr()
        try:
            main(["sample", str(source), *arguments])
        except SystemExit as stop:
            return stop.code, "".join(capsys.readouterr())
        return 0, "".join(capsys.readouterr())

    return run


def test_files_npz_and_api_hold_the_same_marked_images(sample, trained_run, tmp_path):
    for out in ("files", "a.npz"):
        status, said = sample(trained_run, "--count", "7", "--seed", "2", "--out", out)
        assert status == 0 and "Wrote 7" in said and "redrawn" in said
    arrays, files = np.load("a.npz"), sorted(tmp_path.glob("files/*/*"), key=lambda file: file.name)
    assert np.array_equal(arrays["images"], frugan.load(trained_run).sample(7, seed=2))
    assert "Synthetic" in str(arrays["synthetic"])
    for file, image, label in zip(files, arrays["images"], arrays["labels"], strict=True):
        with Image.open(file) as picture:
            assert np.array_equal(picture, image[..., 0]) and "Synthetic" in picture.info["Description"]
        assert file.parent.name == str(label)


def test_hounsfield_units_come_out_as_such(sample, tmp_path):
    model = untrained(intensity=Intensity(-1000, 400, "int16"))
    sample(model, "--count", "1", "--out", "ct")
    assert np.array_equal(tifffile.imread(next(tmp_path.glob("ct/*"))), model.sample(1)[0, ..., 0])


@pytest.mark.parametrize(("out", "frames"), [("a.png", 1), ("a.GIF", FRAMES), ("a.webp", FRAMES)])
def test_grids_and_animations_are_marked(sample, out, frames):
    assert sample(untrained("ab"), "--count", "4", "--out", out)[0] == 0
    with Image.open(out) as picture:
        assert picture.n_frames == frames and picture.size == (134, 134)
        assert "Synthetic" in str(picture.info)


def test_images_reach_the_disk_as_they_are_drawn(tmp_path):
    on_disk = []
    save_samples(untrained(), tmp_path, 200, progress=lambda *_: on_disk.append(len(list(tmp_path.iterdir()))))
    assert on_disk == [64, 128, 192, 200]


def test_a_class_can_be_called_none(sample, tmp_path):
    sample(untrained(["None", "crack"]), "--count", "4", "--label", "None", "--out", "a")
    assert [file.parent.name for file in tmp_path.glob("a/*/*")] == ["None"] * 4


def test_class_names_stay_inside_the_folder(sample, tmp_path):
    sample(untrained(["../up", str(tmp_path / "absolute"), "..", "a\\..\\b"]), "--count", "4", "--out", "deep/out")
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert len({file.parent for file in files}) == 4
    assert {file.parent.parent for file in files} == {tmp_path / "deep/out"}


@pytest.mark.parametrize("out", FORMS)
def test_nothing_is_overwritten(sample, tmp_path, out):
    mine = tmp_path / ("folder/000000.png" if out == "folder" else out)
    mine.parent.mkdir(exist_ok=True)
    mine.write_text("mine")
    status, said = sample(untrained(), "--out", out)
    assert status == 1 and "never overwritten" in said and mine.read_text() == "mine"


@pytest.mark.parametrize("out", FORMS)
def test_a_model_that_only_copies_writes_nothing_unless_told_to(sample, tmp_path, out):
    model = untrained()
    model.copies = flagging(1)
    status, said = sample(model, "--count", "1", "--out", out)
    assert status == 1 and "nothing was written" in said and not list(tmp_path.iterdir())
    assert sample(model, "--count", "1", "--out", out, "--keep-copies")[0] == 0
    assert (tmp_path / out).exists()


def test_a_short_count_fails_and_says_what_was_written(sample):
    model = untrained()
    model.copies = flagging(0.95)
    status, said = sample(model, "--count", "50", "--out", "a.npz")
    written = len(np.load("a.npz")["images"])
    assert status == 1 and 0 < written < 50 and f"only {written} were written" in said


def test_planted_copies_are_redrawn(sample):
    model = untrained()
    (first,) = model.draw(20)
    model.copies = CopyDetector(torch.cat([first.images[:10], next(model.draw(60, seed=1)).images])).flags
    outcome = json.loads(sample(model, "--count", "20", "--out", "a.npz", "--json")[1])
    assert outcome["filtered"] and outcome["written"] == 20 and 10 <= outcome["redrawn"] <= 12
    unchanged = (np.load("a.npz")["images"] == model.to_source(first.images)).all((1, 2, 3))
    assert not unchanged[:10].any()


@pytest.mark.parametrize(("rate", "words"), [(0.125, "copy rate is 12.5%"), (0.0, "is 0.0%"), (None, "never audited")])
def test_a_model_file_states_its_copy_rate(sample, tmp_path, rate, words):
    model = untrained()
    model.facts["copy_rate"] = rate
    model.save(tmp_path / "m.safetensors")
    said = sample("m.safetensors", "--out", "a.npz")[1]
    assert words in said and "not filtered" in said


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--out", "a", "--count", "0"], "at least 1"),
        (["--out", "a.png", "--truncation", "nan"], "from 0 to 2"),
        (["--out", "a.gif", "--label", "c"], "choose from a, b"),
        (["--out", "a.png", "--count", "100000"], "at most 16,384"),
        (["--out", "a.jpg"], ".png grid"),
    ],
)
def test_bad_input_is_named_and_leaves_nothing(sample, tmp_path, arguments, words):
    status, said = sample(untrained("ab"), *arguments)
    assert status == 1 and words in said and not list(tmp_path.iterdir())


def test_sampling_imports_no_slow_library(trained_run, tmp_path):
    code = "import sys, frugan.cli; frugan.cli.main(sys.argv[1:]); print({'timm', 'matplotlib'} & set(sys.modules))"
    command = [sys.executable, "-c", code, "sample", trained_run, "--count", "1", "--out", tmp_path / "a.png"]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout.endswith("set()\n")


def test_samples_never_join_the_training_images(sample, tmp_path, tiny):
    (tmp_path / "photos").mkdir()
    Image.new("L", (16, 16), 90).save("photos/a.png")
    main(["train", "photos", "--out", "photos/run", "--steps", "1", "--no-scoring", *tiny])
    for out in FORMS:
        status, said = sample("photos/run", "--out", f"photos/{out}")
        assert status == 1 and "would be read as real" in said
    with pytest.raises(SystemExit):
        main(["export", "photos/run", "--out", "photos/hub"])
    assert [sample("photos/run", "--count", "1", "--out", out)[0] for out in ("photos/run/new", "new")] == [0, 0]
    assert read("photos").names == ("a.png",)
