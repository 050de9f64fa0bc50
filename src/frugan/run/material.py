"""The user's images as a run sees them: read, divided and windowed."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from frugan.config import Config, parse_size
from frugan.data import ImageSet, Intensity, hold_out, subset
from frugan.errors import FruganError
from frugan.evaluation.sets import UnitImages, read_as
from frugan.metrics.scorecard import FEWEST
from frugan.run.planning import choose_size


@dataclass(frozen=True)
class Material:
    train: ImageSet
    held: ImageSet
    """Never trained on. It may be empty."""
    intensity: Intensity
    fingerprint: str
    translates: bool = False
    """Whether the classes are a CycleGAN's two domains."""

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.train.channels, *self.train.size

    @property
    def reference(self) -> ImageSet:
        """What samples are scored against: the held-out images, or with too few of those the training images."""
        return self.held if can_score(self.held, self.translates) else self.train

    def unit(self, images: ImageSet) -> UnitImages:
        return UnitImages(images.images, self.intensity)

    def summary(self) -> str:
        train, kind = self.train, {1: "grey", 3: "colour", 4: "four-channel"}[self.train.channels]
        held = f", and {len(self.held):,} held out" if len(self.held) else ""
        classes = f" in {len(train.classes)} classes" if train.classes else ""
        size = "{}x{}".format(*train.size)
        return f"Training on {len(train):,} {kind} {self.intensity.dtype} images{classes} at {size}{held}."


def can_score(images: ImageSet, translates: bool) -> bool:
    """Whether there are enough images to score against. Translations are scored in each domain apart."""
    return (np.bincount(np.asarray(images.labels), minlength=2).min() if translates else len(images)) >= FEWEST


def divide(images: ImageSet, share: float, seed: int, translates: bool = False) -> tuple[ImageSet, ImageSet]:
    """Training and held-out images. A share too small to score against is trained on instead."""
    train, held = hold_out(images, share, seed)
    return (train, held) if can_score(held, translates) else hold_out(images, 0, seed)


def gather(data: Any, config: Config, effort: float) -> Material:
    """Read ``data`` at the configured size, or at one that suits ``effort``."""
    reading, translates = config.data, config.model.family == "cyclegan"
    size = parse_size(config.size) if config.size else lambda native, _: choose_size(native, effort)
    images = read_as(reading, data, size, labels=config.labels or translates)
    if translates and len(images.classes) != 2:
        raise FruganError(f"CycleGAN needs two folders of images, trainA and trainB; found {len(images.classes)}")
    train, held = divide(images, reading.holdout if config.scoring else 0, config.seed, translates)
    train = subset(train, reading.subset, config.seed)
    return Material(train, held, Intensity.fit(train), images.fingerprint(), translates)
