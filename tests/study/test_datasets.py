"""Each loader on a few images in the real layout, and the division of a case's images."""

import pickle
import struct
from dataclasses import replace
from pathlib import Path

import nibabel
import numpy as np
import pytest
from PIL import Image

from frugan.config.data import DataConfig
from frugan.errors import FruganError
from frugan.study.datasets import load
from frugan.study.sources import Origin, prepare

ORIGIN = Origin(None, None, None, Path(), False, None, 10, DataConfig(), True, None, 10_000, None, None)


def noise(*shape, seed=0):
    return np.random.default_rng(seed).integers(0, 256, shape, dtype=np.uint8)


def made(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def rows(images):
    return {image.tobytes() for image in images}


@pytest.fixture
def any_checksum(monkeypatch):
    for module in ("cifar", "stl10"):
        monkeypatch.setattr(f"torchvision.datasets.{module}.check_integrity", lambda path, _: Path(path).exists())


def test_mnist_and_its_stacks(tmp_path):
    digits = {"train": noise(40, 28, 28), "t10k": noise(12, 28, 28, seed=1)}
    for split, images in digits.items():
        header, labels = struct.pack(">4i", 2051, len(images), 28, 28), bytes(n % 2 for n in range(len(images)))
        made(tmp_path / f"MNIST/raw/{split}-images-idx3-ubyte").write_bytes(header + images.tobytes())
        (tmp_path / f"MNIST/raw/{split}-labels-idx1-ubyte").write_bytes(struct.pack(">2i", 2049, len(images)) + labels)
    train, test = load("mnist", tmp_path)
    assert np.array_equal(train.images[..., 0], digits["train"])
    assert test.labels.tolist() == [0, 1] * 6

    data = prepare(replace(ORIGIN, dataset="mnist", root=tmp_path, stacked=50))
    trained, held = (data.images.images[data.images.splits == split] for split in ("train", "val"))
    planes = [rows(stacks.transpose(0, 3, 1, 2).reshape(-1, 28, 28)) for stacks in (trained, held, data.test.images)]
    assert trained.shape == (50, 28, 28, 3)
    assert planes[0] | planes[1] <= rows(data.digits.images) == rows(digits["train"])
    assert not planes[0] & planes[1]
    assert planes[2] <= rows(digits["t10k"])


@pytest.mark.parametrize(
    ("name", "folder", "files", "meta", "label"),
    [
        (
            "cifar10",
            "cifar-10-batches-py",
            [*(f"data_batch_{n}" for n in range(1, 6)), "test_batch"],
            "batches.meta",
            "",
        ),
        ("cifar100", "cifar-100-python", ["train", "test"], "meta", "fine_"),
    ],
)
def test_cifar(tmp_path, any_checksum, name, folder, files, meta, label):
    planes = noise(2, 3, 32, 32)
    for file in files:
        batch = {"data": planes.reshape(2, -1), f"{label}labels": [1, 0]}
        made(tmp_path / folder / file).write_bytes(pickle.dumps(batch))
    (tmp_path / folder / meta).write_bytes(pickle.dumps({f"{label}label_names": ["ship", "cat"]}))
    train, test = load(name, tmp_path)
    assert len(train) == 2 * (len(files) - 1)
    assert np.array_equal(test.images, planes.transpose(0, 2, 3, 1))
    assert [test.classes[own] for own in test.labels] == ["cat", "ship"]


def test_stl10_is_upright_at_48_pixels(tmp_path, any_checksum):
    columns = np.zeros((3, 3, 96, 96), np.uint8)
    columns[:, 0, :, :48] = 255  # stored column by column: the top half is red
    for name, count in (("train", 1), ("unlabeled", 3), ("test", 2)):
        made(tmp_path / f"stl10_binary/{name}_X.bin").write_bytes(columns[:count].tobytes())
        (tmp_path / f"stl10_binary/{name}_y.bin").write_bytes(b"\1" * count)
    train, test = load("stl10", tmp_path)
    assert (train.images.shape, len(test)) == ((3, 48, 48, 3), 2)
    assert train.images[0, (0, -1), -1].tolist() == [[255, 0, 0], [0, 0, 0]]


@pytest.mark.parametrize(
    ("name", "folder", "inner", "side"),
    [("imagenet", "imagenet", "", 128), ("tiny-imagenet", "tiny-imagenet-200", "images", 64)],
)
def test_imagenets(tmp_path, monkeypatch, name, folder, inner, side):
    monkeypatch.setattr("frugan.study.datasets.MOST_HELD", 1)
    for index in range(8):
        image, kind = Image.fromarray(noise(64, 80, 3, seed=index)), f"n0144353{index % 2}"
        image = image if index else image.convert("L")
        image.save(made(tmp_path / folder / "train" / kind / inner / f"{kind}_{index}.JPEG"))
        image.save(made(tmp_path / folder / "val" / inner / f"val_{index}.JPEG"))
        (tmp_path / folder / "train" / kind / f"{kind}_boxes.txt").write_text("")
    train, test = load(name, tmp_path, images=5)
    assert (train.images.shape, len(train.classes), len(test)) == ((6, side, side, 3), 2, 8)
    assert load(name, tmp_path, images=5)[0].fingerprint() == train.fingerprint()


def test_cityscapes_maps_are_not_blended(tmp_path):
    colours = np.full((32, 64, 4), (128, 64, 128, 255), np.uint8)
    colours[:, 21:] = 70, 130, 180, 255
    for stem in ("train/ulm/ulm_000001_000019", "train/jena/jena_000000_000019", "val/lindau/lindau_000000_000019"):
        Image.fromarray(noise(32, 64, 3)).save(made(tmp_path / f"cityscapes/leftImg8bit/{stem}_leftImg8bit.png"))
        Image.fromarray(colours).save(made(tmp_path / f"cityscapes/gtFine/{stem}_gtFine_color.png"))
    train, test = load("cityscapes", tmp_path, (16, 16))
    assert (train.labels.tolist(), train.groups.tolist(), len(test)) == ([0, 0, 1, 1], [0, 1, 0, 1], 2)
    assert np.unique(train.images[2:].reshape(-1, 3), axis=0).tolist() == [[70, 130, 180], [128, 64, 128]]


def test_ixi_takes_the_middle_of_one_hospitals_scans_and_tests_on_other_subjects(tmp_path):
    for subject, site in enumerate(["HH"] * 10 + ["Guys"]):
        volume = (noise(16, 16, 40, seed=subject) % 8 + 10 * np.arange(40) + 1000 * subject).astype(np.int16)
        volume[:4] = 0
        nibabel.save(
            nibabel.Nifti1Image(volume, np.eye(4)), made(tmp_path / f"IXI-T1/IXI{subject:03}-{site}-1-T1.nii.gz")
        )
    train, test = (part.images.max((1, 2, 3)) for part in load("ixi", tmp_path, (16, 16)))
    assert (len(train), len(test)) == (9 * 32, 32)
    assert set(train // 1000) == set(range(10)) - set(test // 1000)
    assert (test % 1000 // 10).tolist() == list(range(4, 36))


@pytest.mark.parametrize("name", ["mnist", "cifar100", "stl10", "imagenet", "cityscapes", "ixi"])
def test_a_missing_data_set_says_what_to_give(tmp_path, name):
    with pytest.raises(FruganError, match="--root"):
        load(name, tmp_path)


def test_no_subject_is_in_two_parts(tmp_path):
    images, subjects = noise(120, 16, 16), np.arange(120) // 3
    images[:, 0, 0] = subjects
    np.savez(tmp_path / "a.npz", images=images, subjects=subjects, splits=["train"] * 100 + ["test"] * 20)
    data = prepare(replace(ORIGIN, train=str(tmp_path / "a.npz"), images=30))
    parts = [*(data.images.images[data.images.splits == split] for split in ("train", "val")), data.test.images]
    people = [set(part[:, 0, 0, 0]) for part in parts]
    assert (len(parts[0]), len(parts[2]), data.notes) == (30, 18, ())
    assert len(set.union(*people)) == sum(map(len, people))


def test_test_images_that_were_trained_on_do_not_count(tmp_path):
    images = noise(60, 16, 16)
    np.save(tmp_path / "a.npy", images[:45])
    np.save(tmp_path / "b.npy", images[40:])
    origin = replace(ORIGIN, train=str(tmp_path / "a.npy"), test=str(tmp_path / "b.npy"))
    assert rows(prepare(origin).test.images) == rows(images[45:])
    assert "no test set" in prepare(replace(origin, test=None)).notes[0]
    with pytest.raises(FruganError, match="not in the training data"):
        prepare(replace(origin, test=origin.train))
