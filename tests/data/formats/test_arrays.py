import numpy as np
import pytest
import torch
from PIL import Image
from torch.utils.data import IterableDataset, TensorDataset

from frugan.data import read
from frugan.errors import FruganError


def test_every_layout_of_an_array_gives_the_same_images(tmp_path, noise):
    images = noise(5, 8, 6, 3, high=60000, dtype=np.uint16)
    np.save(tmp_path / "fortran.npy", np.asfortranarray(images))
    np.save(tmp_path / "big-endian.npy", images.astype(">u2"))
    np.savez_compressed(tmp_path / "unnamed.npz", images.transpose(0, 3, 1, 2))
    tensor = torch.from_numpy(images)
    for source in (*tmp_path.iterdir(), images, list(images), tensor, tensor.permute(0, 3, 1, 2), read(images)):
        found = read(source)
        assert found.images.dtype == np.uint16
        assert np.array_equal(found.images, images)


def test_four_channels_of_an_array_are_kept_apart(noise):
    modalities = noise(5, 8, 8, 4)
    modalities[:, :4, :, 3] = 0
    assert np.array_equal(read(modalities).images, modalities)
    modalities[..., 3] = 255
    assert np.array_equal(read(modalities).images, modalities[..., :3])


@pytest.mark.parametrize(
    ("arrays", "classes"),
    [
        ({"labels": [10, 3, 10, 3]}, ("3", "10")),
        ({"labels": [[10.0], [3.0], [10.0], [3.0]]}, ("3", "10")),
        ({"labels": [b"dog", b"cat", b"dog", b"cat"]}, ("cat", "dog")),
        ({"labels": np.eye(2)[[1, 0, 1, 0]]}, ("0", "1")),
        ({"labels": [2, 0, 2, 0], "classes": ["z", "unused", "a"]}, ("z", "a")),
    ],
)
def test_labels_and_subjects_of_an_npz(tmp_path, noise, arrays, classes):
    np.savez(tmp_path / "a.npz", images=noise(4, 8, 8), subjects=["x", "x", "y", "x"], **arrays)
    images = read(tmp_path / "a.npz")
    assert (images.classes, images.labels.tolist(), images.groups.tolist()) == (classes, [1, 0, 1, 0], [0, 0, 1, 0])


def test_split_arrays_keep_their_split(tmp_path, noise):
    np.savez(
        tmp_path / "a.npz", train_images=noise(2, 8, 8), train_labels=[0, 1], val_images=noise(1, 8, 8), val_labels=[1]
    )
    assert read(tmp_path / "a.npz").splits.tolist() == ["train", "train", "val"]


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"images": np.zeros((4, 8, 8)), "labels": [0, 1]}, "one value for each of the 4"),
        ({"images": np.zeros((2, 8, 8)), "labels": [0.5, 1]}, "whole numbers"),
        ({"images": np.array([None, 1])}, "Python objects"),
        ({"images": np.full((2, 8, 8), np.nan)}, "NaN"),
        ({"images": np.zeros((2, 8, 8, 5))}, "1, 3 or 4"),
        ({"images": np.zeros((0, 8, 8))}, "no images"),
        ({"a": np.zeros((2, 8, 8)), "b": np.zeros((2, 8, 8))}, "name the arrays `images`"),
    ],
)
def test_a_bad_npz_is_refused_with_its_cause(tmp_path, arrays, cause):
    np.savez(tmp_path / "a.npz", **arrays)
    with pytest.raises(FruganError, match=cause):
        read(tmp_path / "a.npz")


def test_datasets(noise):
    pixels = noise(4, 8, 6, 3)
    tensor = torch.from_numpy(pixels).permute(0, 3, 1, 2)
    named = TensorDataset(tensor, torch.tensor([1, 0, 1, 0]))
    named.classes = ["wren", "owl"]

    class Stream(IterableDataset):
        def __iter__(self):
            return ({"image": Image.fromarray(one), "label": "x"} for one in pixels)

    for dataset, classes in [(named, ("wren", "owl")), (TensorDataset(tensor), ()), (Stream(), ("x",))]:
        images = read(dataset)
        assert np.array_equal(images.images, pixels)
        assert images.classes == classes
    assert read(named).labels.tolist() == [1, 0, 1, 0]
    assert read(TensorDataset(tensor, tensor), labels=False).labels is None
    assert read(torch.rand(2, 1, 8, 8, requires_grad=True).bfloat16()).images.dtype == np.float32
    with pytest.raises(FruganError, match="path, array, tensor or Dataset"):
        read(3)


def test_many_arrays_of_slices_are_each_a_group(tmp_path, noise):
    for name in "abcde":
        np.save(tmp_path / f"{name}.npy", noise(2, 8, 8))
    assert read(tmp_path).groups.tolist() == [0, 0, 1, 1, 2, 2, 3, 3, 4, 4]
    assert read(tmp_path / "a.npy").groups.tolist() == [0, 1]
