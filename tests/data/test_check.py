import json

import numpy as np
import pytest
from PIL import Image

from frugan.cli import main
from frugan.data import read


@pytest.fixture
def source(tmp_path, save, noise):
    twin = noise(20, 30, high=4096, dtype=np.uint16)
    for name in ("train/cat/a.png", "train/cat/b.png"):
        save(f"set/{name}", twin)
    for name in ("train/dog/a.png", "test/dog/a.png"):
        save(f"set/{name}", noise(40, 60, high=4096, dtype=np.uint16))
    (tmp_path / "set/notes\x1b.txt").touch()
    return tmp_path / "set"


def test_check_says_what_it_found_and_saves_it_in_source_units(source, tmp_path, capsys):
    saved, sheet = tmp_path / "all.npz", tmp_path / "sheet.png"
    main(["check", str(source), "--size", "20x30", "--save", str(saved), "--sheet", str(sheet), "--json"])
    found = json.loads(capsys.readouterr().out)
    assert found["classes"] == {"cat": 2, "dog": 2}
    assert (found["images"], found["groups"], found["train"], found["held_out"]) == (4, 3, 3, 1)
    assert (found["sizes"], found["depths"]) == ({"20x30": 2, "40x60": 2}, {"uint16 grey": 4})
    assert (found["duplicates"], found["ignored"]) == ([["train/cat/a.png", "train/cat/b.png"]], ["notes\x1b.txt"])
    with np.load(saved) as arrays, Image.open(source / "train/cat/a.png") as original, Image.open(sheet) as picture:
        assert np.array_equal(arrays["images"][1, ..., 0], original)
        assert picture.size == (186, 126)
    assert read(saved).fingerprint() == read(source, size=(20, 30)).fingerprint()


def test_check_stops_on_an_unreadable_file_unless_told(source, tmp_path, capsys):
    (source / "train/cat/empty.png").touch()
    arguments = ["check", str(source), "--sheet", str(tmp_path / "sheet.png")]
    with pytest.raises(SystemExit):
        main(arguments)
    assert "train/cat/empty.png" in capsys.readouterr().err
    main([*arguments, "--data.skip-unreadable", "--no-labels", "--data.fit", "crop"])
    text = capsys.readouterr().out
    assert "classes     none" in text
    assert "skipped     train/cat/empty.png" in text
    assert "notes\\x1b.txt" in text
    with pytest.raises(SystemExit):
        main(arguments)
    assert "does not exist yet" in capsys.readouterr().err


def test_check_refuses_a_size_that_would_not_train(source, capsys):
    with pytest.raises(SystemExit):
        main(["check", str(source), "--size", "8"])
    assert "needs a --size of 16 to" in capsys.readouterr().err


@pytest.mark.parametrize(("count", "held"), [(60, 0), (100, 10)])
def test_check_reports_the_split_that_training_uses(tmp_path, noise, capsys, count, held):
    np.savez(tmp_path / "set.npz", images=noise(count, 16, 16))
    main(["check", str(tmp_path / "set.npz"), "--sheet", str(tmp_path / "sheet.png"), "--json"])
    found = json.loads(capsys.readouterr().out)
    assert (found["train"], found["held_out"]) == (count - held, held)


@pytest.mark.parametrize(
    "folders",
    [
        [f"{'test' if n % 3 == 0 else 'train'}/{'=ill' if n < 3 else 'wéll'}/patient_{n}" for n in range(6)],
        [f"{split}/kind {letter}" for letter in "abcdefghijklmnopqrstu" for split in ("train", "test")],
    ],
)
def test_a_saved_folder_keeps_its_classes_subjects_and_splits(tmp_path, save, folders):
    def marks(images):
        pixels = [image.tobytes() for image in images.images]
        rows = list(zip(pixels, images.labels.tolist(), images.splits.tolist(), strict=True))
        return images.classes, {
            frozenset(rows[row] for row in np.flatnonzero(images.groups == g)) for g in images.groups
        }

    for folder in folders:
        save(f"set/{folder}/1.png")
        save(f"set/{folder}/2.png")
    main(["check", str(tmp_path / "set"), "--save", str(tmp_path / "saved"), "--sheet", str(tmp_path / "sheet.png")])
    assert marks(read(tmp_path / "saved")) == marks(read(tmp_path / "set"))
    assert "\n=" not in (tmp_path / "saved/metadata.csv").read_text("utf-8")
