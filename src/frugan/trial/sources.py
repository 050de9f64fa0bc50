"""Where a trial's synthetic images come from."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from frugan.config import Config
from frugan.data import ImageSet
from frugan.run.starting import start


class Synthetic(NamedTuple):
    images: np.ndarray
    """``[N, H, W, C]`` in the real images' type and units."""
    labels: np.ndarray
    copies: int = 0
    """How many draws were copies of training images, and were left out or drawn again."""


Source = Callable[[ImageSet, int, int], Synthetic]
"""From a fold's training images, a count and the fold's number, to that many images, in equal classes; or fewer."""


@dataclass(frozen=True)
class TrainedGenerator:
    """Trains a run in ``home`` for each fold, and draws from it through its copy filter."""

    config: Config
    home: Path

    def __call__(self, train: ImageSet, count: int, fold: int) -> Synthetic:
        config = replace(self.config, seed=self.config.seed + fold)
        model = start(train, config, self.home / f"fold-{fold}", quiet=True)
        parts = list(replace(model, class_counts=(1,) * len(model.classes)).draw(count, config.seed))
        return Synthetic(
            np.concatenate([model.to_source(part.images) for part in parts]),
            np.concatenate([np.asarray(part.labels) for part in parts]),
            sum(part.redrawn for part in parts),
        )
