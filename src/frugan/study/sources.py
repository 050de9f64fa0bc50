"""A case's images, divided once, so that all its rows and seeds validate and test on the same ones."""

import hashlib
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path, PurePosixPath

import numpy as np

from frugan.config.data import DataConfig
from frugan.data import ImageSet, hold_out, read, subset
from frugan.data.parts import Size
from frugan.errors import FruganError
from frugan.evaluation.sets import match_channels, read_as, require_same_units
from frugan.metrics.scorecard import FEWEST
from frugan.run.planning import choose_size
from frugan.run.scoring import at_most

MOST_STACKS_HELD = 1000


@dataclass(frozen=True)
class Origin:
    """All that decides a case's images. It is small, so that each process can be sent it and read them itself."""

    train: str | None
    test: str | None
    dataset: str | None
    root: Path
    download: bool
    size: Size | None
    effort: float
    """Chooses the size where none is given."""
    reading: DataConfig
    labels: bool
    images: int | None
    test_images: int
    stacked: int | None
    maps: str | None


@dataclass(frozen=True)
class Prepared:
    images: ImageSet
    """What a run is given: training images, and the validation images that pick its best model."""
    test: ImageSet
    """Without a test set, the validation images."""
    notes: tuple[str, ...]
    digits: ImageSet | None = None
    """What the training and validation stacks were made of."""
    maps: tuple[ImageSet, ImageSet] | None = None
    """The label maps of the training source and of the test set, at their own size, so with no blended colours."""


@lru_cache(maxsize=2)
def prepare(origin: Origin) -> Prepared:
    """Read and divide the images. The same origin always gives the same division."""
    source, test = _read(origin, origin.size)
    images, notes = _divided(source, origin), []
    if test is None:
        test = images.take(images.splits == "val")
        notes.append("There is no test set: the images that picked each best model also score it, which flatters it.")
    else:
        images, test = match_channels(images, test, "test")
        require_same_units(images, test, "test")
        unseen = _unseen(test, images)
        if len(unseen) < len(test):
            notes.append(f"Test images that are also in the training data ({len(test) - len(unseen):,}) were left out.")
        test = unseen
    if len(test) < FEWEST:
        raise FruganError(f"the test set needs {FEWEST} images that are not in the training data, and has {len(test)}")
    if origin.maps:
        return Prepared(images, test, tuple(notes), maps=_label_maps(origin, images, test))
    if origin.stacked:
        return _stacked(images, test, origin.stacked, origin.test_images, tuple(notes))
    return Prepared(images, at_most(test, origin.test_images), tuple(notes))


def domain(images: ImageSet, letter: str) -> ImageSet:
    """The images of the first class for A, or of the second for B."""
    if len(images.classes) != 2:
        raise FruganError("translation needs two folders, such as trainA and trainB, and in a test set two as well")
    return images.take(images.labels == "AB".index(letter))


def _read(origin: Origin, size: Size | None, *, native: bool = False) -> tuple[ImageSet, ImageSet | None]:
    load, test = partial(read_as, origin.reading, labels=origin.labels), None
    if origin.dataset:
        from frugan.study import datasets  # torchvision is slow to import

        source, test = datasets.load(origin.dataset, origin.root, size, origin.images, origin.download)
    else:
        choice = size or (lambda own, _: choose_size(own, origin.effort))
        source = load(origin.train, None if native else choice)
    if origin.test:
        return source, load(origin.test, None if native else source.size)
    if source.splits is not None and (testing := source.splits == "test").any():
        test = source.take(testing & ~np.isin(source.groups, source.groups[source.splits == "train"]))
        source = source.take(~testing)
        source = source if "val" in source.splits else replace(source, splits=None)  # type: ignore[operator]
    return source, test


def _divided(source: ImageSet, origin: Origin) -> ImageSet:
    """Row numbers stand in for the images while they are divided, so that the images are copied once."""
    numbers = replace(source, images=np.arange(len(source)).reshape(-1, 1, 1, 1))
    enough = 1.2 * FEWEST * (2 if origin.maps else 1) / len(source)
    train, held = hold_out(numbers, max(origin.reading.holdout, enough), 0)
    if min(len(train), len(held)) < FEWEST:
        raise FruganError(
            f"a study needs {FEWEST} images to train on and {FEWEST} from other groups to validate on, "
            f"and these divide into {len(train)} and {len(held)}; add images, or raise data.holdout"
        )
    train = subset(train, (origin.images or len(train)) / len(train), 0)
    splits = np.repeat(["train", "val"], [len(train), len(held)])
    return replace(source.take(np.concatenate([train.images, held.images]).ravel()), splits=splits)


def _unseen(test: ImageSet, images: ImageSet) -> ImageSet:
    def digests(of: ImageSet) -> list[bytes]:
        return [hashlib.sha256(image.tobytes()).digest() for image in of.images]

    seen = set(digests(images))
    return test.take(np.array([digest not in seen for digest in digests(test)], bool))


def _stacked(images: ImageSet, test: ImageSet, count: int, most: int, notes: tuple[str, ...]) -> Prepared:
    from frugan.study.datasets import stack

    digits, held = images.take(images.splits == "train"), images.take(images.splits == "val")
    parts = stack(digits, count, 0), stack(held, min(count, MOST_STACKS_HELD), 1)
    stacks = read(np.concatenate([part.images for part in parts]))
    splits = np.repeat(["train", "val"], [len(part) for part in parts])
    return Prepared(replace(stacks, splits=splits), stack(test, min(count, most), 2), notes, images)


def _label_maps(origin: Origin, images: ImageSet, test: ImageSet) -> tuple[ImageSet, ImageSet]:
    assert origin.maps is not None
    source, separate = _read(origin, origin.size, native=True)
    maps = domain(source, origin.maps), domain(separate or source, origin.maps)
    stems = {PurePosixPath(name).stem for name in maps[0].names}
    for name in domain(images, "BA"["AB".index(origin.maps)]).names:
        if PurePosixPath(name).stem not in stems:
            raise FruganError(f"{name} has no label map of the same name in domain {origin.maps}")
    return maps
