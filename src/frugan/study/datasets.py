"""The papers' data sets, by name, from their official layouts under one root folder."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from torch.utils.data import Subset
from torchvision import datasets

from frugan.data import ImageSet, hold_out, read
from frugan.data.parts import Size
from frugan.data.splits import MOST_HELD
from frugan.errors import FruganError

Sets = tuple[ImageSet, ImageSet]
"""Training and test images."""

IXI_SLICES = 32
CITYSCAPES_SIDE = 256


@dataclass(frozen=True)
class _Request:
    root: Path
    size: Size | None
    images: int | None
    download: bool


def load(name: str, root: Path, size: Size | None = None, images: int | None = None, download: bool = False) -> Sets:
    """A data set at ``size``, or at its usual one. With ``images``, a large set decodes little more than that many."""
    return _LOADERS[name](_Request(root, size, images, download))


def stack(images: ImageSet, count: int, seed: int) -> ImageSet:
    """``count`` images whose three channels are three of the grey ``images``, drawn independently."""
    if images.channels != 1 or images.labels is None:
        raise FruganError("stacked needs grey images with classes, such as MNIST's digits")
    chosen = np.random.default_rng(seed).integers(len(images), size=(count, 3))
    return read(np.ascontiguousarray(images.images[chosen, ..., 0].transpose(0, 2, 3, 1)))


def _fetched(kind: Any, request: _Request, **split: Any) -> Any:
    try:
        return kind(request.root, download=request.download, **split)
    except RuntimeError as error:
        if request.download:
            raise FruganError(f"{kind.__name__} could not be downloaded: {' '.join(str(error).split())}") from None
        raise FruganError(
            f"{kind.__name__} is missing from {request.root}, or damaged; give torchvision's folder as --root, "
            "or add --download"
        ) from None


def _labelled(kind: Any, request: _Request) -> Sets:
    train, test = (read(_fetched(kind, request, train=train), size=request.size) for train in (True, False))
    return train, test


def _stl10(request: _Request) -> Sets:
    parts = (_fetched(datasets.STL10, request, split=split).data for split in ("unlabeled", "test"))
    train, test = (read(part, size=request.size or (48, 48)) for part in parts)
    return train, test


def _folder(request: _Request, name: str, *inner: str) -> Path:
    folder = request.root / name
    if missing := [folder / part for part in inner or (".",) if not (folder / part).is_dir()]:
        raise FruganError(f"there is no folder {missing[0]}; unpack the data set there, or give another --root")
    return folder


def _imagenet(name: str, side: int, request: _Request) -> Sets:
    folder, size = _folder(request, name, "train", "val"), request.size or (side, side)
    files = datasets.ImageFolder(folder / "train")
    chosen = np.random.default_rng(0).permutation(len(files))[: request.images and request.images + MOST_HELD]
    return read(Subset(files, sorted(chosen.tolist())), size=size), read(folder / "val", size=size, labels=False)


def _cityscapes(request: _Request) -> Sets:
    """Photos as domain A and coloured label maps as B, squeezed to a square as in pix2pix."""
    folder = _folder(request, "cityscapes", "leftImg8bit/train", "leftImg8bit/val", "gtFine/train", "gtFine/val")
    height, width = request.size or (CITYSCAPES_SIDE, CITYSCAPES_SIDE)

    def domains(split: str) -> ImageSet:
        files = datasets.Cityscapes(folder, split, target_type="color")
        order = sorted(range(len(files)), key=files.images.__getitem__)
        images = np.empty((2, len(files), height, width, 3), np.uint8)
        for row, index in enumerate(order):
            photo, colours = files[index]
            images[0, row] = photo.resize((width, height), Image.Resampling.BICUBIC)
            images[1, row] = colours.convert("RGB").resize((width, height), Image.Resampling.NEAREST)
        names = tuple(f"{domain}/{Path(files.images[index]).name}" for domain in "AB" for index in order)
        labels, pairs = np.indices(images.shape[:2]).reshape(2, -1)
        return ImageSet(images.reshape(-1, height, width, 3), labels, ("A", "B"), pairs, names)

    return domains("train"), domains("val")


def _ixi(request: _Request) -> Sets:
    """The middle axial slices of Hammersmith Hospital's T1 scans. A tenth of the subjects are the test set."""
    folder = _folder(request, "IXI-T1")
    if not (files := sorted(folder.glob("IXI*-HH-*.nii*"))):
        raise FruganError(f"{folder} holds no scan such as IXI012-HH-1211-T1.nii.gz; unpack IXI-T1.tar there")
    volumes = [read(file, size=request.size or (64, 64)).images for file in files]
    middles = [volume[max(0, (len(volume) - IXI_SLICES) // 2) :][:IXI_SLICES] for volume in volumes]
    subjects = np.repeat(np.arange(len(files)), [len(slices) for slices in middles])
    return hold_out(replace(read(np.concatenate(middles)), groups=subjects), 0.1, 0)


_LOADERS: dict[str, Callable[[_Request], Sets]] = {
    "mnist": partial(_labelled, datasets.MNIST),
    "cifar10": partial(_labelled, datasets.CIFAR10),
    "cifar100": partial(_labelled, datasets.CIFAR100),
    "stl10": _stl10,
    "imagenet": partial(_imagenet, "imagenet", 128),
    "tiny-imagenet": partial(_imagenet, "tiny-imagenet-200", 64),
    "cityscapes": _cityscapes,
    "ixi": _ixi,
}
