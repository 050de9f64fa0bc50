"""The ways in which a trial trains a classifier. They differ in their images and in nothing else."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from frugan.data import ImageSet, Intensity
from frugan.evaluation import UnitImages
from frugan.metrics import predict, train_classifier
from frugan.trial.design import Design
from frugan.trial.sources import Synthetic

RECIPES = {
    "real": "real alone",
    "repeated": "real, repeated",
    "augmented": "real, augmented",
    "placebo": "real plus placebo",
    "synthetic": "real plus synthetic",
    "synthetic_augmented": "real plus synthetic, augmented",
}


@dataclass(frozen=True)
class _Rows:
    """Some of ``images``, with repeats, and without a copy of each."""

    images: UnitImages
    rows: Tensor

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: slice | Tensor, /) -> Tensor:
        return self.images[self.rows[index]]


def ordinary_augmentation(images: Tensor, flips: bool) -> Tensor:
    """Shifts of up to an eighth, mirroring, and 10% of brightness and contrast. Nothing blurs a texture."""
    count, _, height, width = images.shape
    down, across = height // 8, width // 8
    padded = F.pad(images, (across, across, down, down), mode="reflect")
    tops, lefts = (torch.randint(2 * reach + 1, (count,)) for reach in (down, across))
    shifted = padded.unfold(2, height, 1).unfold(3, width, 1)[torch.arange(count), :, tops, lefts]
    coins, gains, offsets = torch.rand(3, count, 1, 1, 1).to(images.device) * 2 - 1
    mirrored = torch.where(coins > 0, shifted.flip(3), shifted) if flips else shifted
    return (mirrored * (1 + 0.1 * gains) + 0.1 * offsets).clamp(-1, 1)


def answers(
    train: ImageSet, extra: Synthetic, test: ImageSet, design: Design, seeds: Sequence[int], device: torch.device
) -> Iterator[tuple[str, np.ndarray]]:
    """Each recipe with the classes, ``[seeds, len(test)]``, that its classifiers give to the ``test`` images.

    Synthetic images fill half of the batches. In "repeated" and "augmented", a real image of the same class stands in
    for each of them, so that evening out the classes is not mistaken for a gain. The placebo is the synthetic images
    with their labels shuffled: even noise can steady a classifier, and that is no gain either.
    """
    assert train.labels is not None
    intensity, real = Intensity.fit(train), np.arange(len(train))
    images = UnitImages(np.concatenate([train.images, extra.images]), intensity)
    half = np.tile(real, max(1, round(len(extra.labels) / len(train))))
    stand_ins = [
        np.resize(real[train.labels == label], (extra.labels == label).sum()) for label in range(len(train.classes))
    ]
    repeated = np.concatenate([half, *stand_ins])
    mixed = np.concatenate([half, np.arange(len(train), len(images))])
    unseen = UnitImages(test.images, intensity)

    def answer(rows: np.ndarray, augmented: bool, shuffled: bool, seed: int) -> Tensor:
        added = np.random.default_rng(seed).permutation(extra.labels) if shuffled else extra.labels
        network = train_classifier(
            _Rows(images, torch.from_numpy(rows)),
            torch.from_numpy(np.concatenate([np.asarray(train.labels), added])[rows]),
            steps=design.classifier_steps,
            seed=seed,
            augment=partial(ordinary_augmentation, flips=design.flips) if augmented else None,
            device=device,
        )
        return predict(network, unseen)

    for recipe, rows in zip(RECIPES, (real, repeated, repeated, mixed, mixed, mixed), strict=True):
        yield recipe, np.stack([answer(rows, "augmented" in recipe, recipe == "placebo", seed) for seed in seeds])
