"""The mapping between a set's own units and the networks' [-1, 1]."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from frugan.data.imageset import ImageSet, chunks


@dataclass(frozen=True)
class Intensity:
    """One linear window for a whole set: `low` is -1 and `high` is 1, and values beyond them are clipped."""

    low: float = 0.0
    high: float = 255.0
    dtype: str = "uint8"
    """The source's numpy type, by name."""

    @classmethod
    def fit(cls, images: ImageSet | np.ndarray) -> "Intensity":
        """0 to 255 for 8-bit images. Otherwise the set's range, less values far outside the bulk, such as hot pixels.

        The bulk spans 99.8% of the pixels in 96% of the images; far is more than a quarter of that span beyond it.
        """
        values = images.images if isinstance(images, ImageSet) else images
        if values.dtype == np.uint8:
            return cls()
        rows = np.linspace(0, len(values) - 1, min(len(values), 512)).astype(int)
        ends = np.array([np.quantile(values[row], (0.001, 0.999), method="nearest") for row in rows], np.float64)
        low = float(np.quantile(ends[:, 0], 0.02, method="nearest"))
        high = float(np.quantile(ends[:, 1], 0.98, method="nearest"))
        margin = (high - low) / 4 or np.inf
        floor, ceiling = np.float64(low - margin), np.float64(high + margin)
        for run in chunks(values):
            chunk = values[run]
            near = chunk[(chunk >= floor) & (chunk <= ceiling)]
            if near.size:
                low, high = min(low, float(near.min())), max(high, float(near.max()))
        return cls(low, high if high > low else low + 1, values.dtype.name)

    def to_unit(self, stored: Tensor) -> Tensor:
        """Stored values of any shape and type, as float32 in [-1, 1] on the same device."""
        return ((stored.to(torch.float32) - self.low) * (2 / (self.high - self.low)) - 1).clamp(-1, 1)

    def to_source(self, unit: Tensor) -> np.ndarray:
        """Values in [-1, 1] as an array of the same shape, in the source's type and units."""
        share = (unit.detach().cpu().to(torch.float64).clamp(-1, 1) + 1) / 2
        values = self.low + share * (self.high - self.low)
        return (values if np.dtype(self.dtype).kind == "f" else values.round()).numpy().astype(self.dtype)
