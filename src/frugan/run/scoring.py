"""The cheap score that picks a run's best model."""

import time
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from frugan.data import ImageSet
from frugan.metrics import COLLAPSED, CopyDetector, Features, Judge, kernel_distance, relative_variety
from frugan.metrics.images import batches, shuffled
from frugan.model import Model
from frugan.run.material import Material

SAMPLES = 256
SEED = 2**40
"""Of the samples that pick the best model. No other figure or picture uses it."""


@dataclass(frozen=True)
class Mark:
    """One checkpoint's score."""

    kid: float
    copy_rate: float | None
    variety: float
    sound: bool
    """Neither copying nor collapsed."""


def at_most(images: ImageSet, count: int, evenly: bool = False) -> ImageSet:
    """A fixed random choice of ``count`` images; or, ``evenly``, of up to half as many from each of two domains."""
    if len(images) <= count:
        return images
    order = shuffled(len(images)).numpy()
    if evenly:
        domains = np.asarray(images.labels)[order]
        order = np.concatenate([order[domains == domain][: count // 2] for domain in (0, 1)])
    return images.take(order[:count])


def outputs(model: Model, material: Material, inputs: ImageSet, count: int, seed: int) -> Tensor:
    """``count`` unfiltered samples; or, from a model that translates, the translations of ``inputs``."""
    if model.settings.family != "cyclegan":
        return torch.cat([part.images for part in model.draw(count, seed, keep_copies=True)])
    domains = torch.tensor(inputs.labels)
    parts = list(batches(material.unit(inputs), 16))
    return torch.cat(list(map(model.generate, parts, domains.split([len(part) for part in parts]))))


class Scorer:
    """KID against at most ``count`` reference images, always from the same noise, so that scores compare well."""

    def __init__(self, judge: Judge, material: Material, detector: CopyDetector | None, count: int) -> None:
        self.judge, self.material, self.detector, self.count = judge, material, detector, count
        self.reference = at_most(material.reference, count, material.translates)
        # The final scores' error comes from the smaller set, so far more samples than real images only cost time.
        self.judged = min(count, max(SAMPLES, 4 * len(self.reference)))
        began = time.monotonic()
        self.features: Features = judge.features(material.unit(self.reference))
        self.seconds_per_image = (time.monotonic() - began) / len(self.reference)

    def __call__(self, model: Model) -> Mark:
        began = time.monotonic()
        fakes = outputs(model, self.material, self.reference, min(SAMPLES, self.count), SEED)
        real, fake = self.features.values, self.judge.features(fakes).values
        variety = relative_variety(self.material.unit(self.material.train), fakes)
        copy_rate, copying = None, False
        if model.settings.family == "cyclegan":
            first = torch.tensor(self.reference.labels) == 0
            kid = (_kid(real[first], fake[~first]) + _kid(real[~first], fake[first])) / 2
        else:
            kid = _kid(real, fake)
            if self.detector is not None:
                copy_rate = float(self.detector.flags(fakes).double().mean())
                copying = self.detector.calibration.is_exceeded(copy_rate, len(fakes))
        self.seconds_per_image = (time.monotonic() - began) / len(fakes)
        return Mark(kid, copy_rate, variety, variety >= COLLAPSED and not copying)


def _kid(real: Tensor, fake: Tensor) -> float:
    return kernel_distance(real, fake).value
