import numpy as np
import pytest
from PIL import Image

from frugan.data import read, write
from frugan.errors import FruganError


@pytest.mark.parametrize("out", ["a.npz", "folder"])
@pytest.mark.parametrize("channels", [1, 3, 4])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.int16, np.float32])
def test_what_is_written_is_read_back(tmp_path, noise, out, channels, dtype):
    images, labels = noise(5, 6, 7, channels, high=30000).astype(dtype) + 1, np.array([0, 0, 1, 1, 1])
    images[images == 0] = 1
    batches = [(images[:2], labels[:2]), (images[:0], labels[:0]), (images[2:], labels[2:])]
    assert write(iter(batches), tmp_path / out, count=9, classes=("cat", "dog"), synthetic=True) == 5
    back = read(tmp_path / out)
    assert back.images.dtype == dtype
    assert np.array_equal(back.images, images)
    assert (back.classes, back.labels.tolist()) == (("cat", "dog"), labels.tolist())


def test_numeric_classes_come_back_as_their_numbers(tmp_path, noise):
    write([(noise(2, 8, 8, 1), np.array([1, 0]))], tmp_path / "a.npz", count=2, classes=("3", "7"))
    with np.load(tmp_path / "a.npz") as arrays:
        assert arrays["labels"].tolist() == [7, 3]
        assert arrays["images"].shape == (2, 8, 8, 1)


@pytest.mark.parametrize("synthetic", [False, True])
def test_files_are_marked_as_synthetic_when_asked(tmp_path, noise, synthetic):
    for out, dtype in [("png", np.uint8), ("tif", np.int16), ("a.npz", np.uint8)]:
        write([(noise(1, 8, 8, 1, dtype=dtype), None)], tmp_path / out, count=1, synthetic=synthetic)
    with Image.open(tmp_path / "png/000000.png") as png, Image.open(tmp_path / "tif/000000.tif") as tiff:
        marks = [png.info.get("Description", ""), tiff.tag_v2.get(270, "")]
    with np.load(tmp_path / "a.npz") as arrays:
        marks.append(str(arrays.get("synthetic")))
    assert ["Synthetic" in mark for mark in marks] == [synthetic] * 3


def test_class_names_neither_escape_nor_collide(tmp_path, noise):
    classes = (
        "../up",
        str(tmp_path / "absolute"),
        "..",
        "",
        "a/b",
        "a\\b",
        "A_B",
        "NUL",
        ".hidden",
        "猫" * 300,
        "𠀀" * 99,
    )
    write([(noise(11, 8, 8, 1), np.arange(11))], tmp_path / "out", count=11, classes=classes)
    files = list(tmp_path.rglob("*.png"))
    assert {file.parent.parent for file in files} == {tmp_path / "out"}
    assert len({file.parent.name.casefold() for file in files} - {"nul"}) == len(read(tmp_path / "out").classes) == 11


@pytest.mark.parametrize(("out", "existing"), [("a.npz", "a.npz"), ("a", "a"), (".", "000000.png")])
def test_nothing_is_overwritten(tmp_path, noise, out, existing):
    (tmp_path / existing).write_text("mine")
    with pytest.raises(FruganError, match="never overwritten"):
        write([(noise(1, 8, 8, 1), None)], tmp_path / out, count=1)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_an_interrupted_npz_leaves_nothing(tmp_path, noise):
    def batches():
        yield noise(1, 8, 8, 1), None
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write(batches(), tmp_path / "a.npz", count=2)
    assert not list(tmp_path.iterdir())
