"""Reads real and generated images, and sees that they can be compared."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from frugan.config.data import DataConfig
from frugan.config.judge import ReadingConfig
from frugan.config.schema import updated
from frugan.data import ImageSet, Intensity, read
from frugan.data.imageset import chunks
from frugan.data.parts import Size
from frugan.data.reader import SizeChoice
from frugan.errors import FruganError
from frugan.model import Model, is_model, load
from frugan.presets import read_toml


@dataclass(frozen=True)
class UnitImages:
    """``[N, H, W, C]`` stored values, as the metrics take images: each batch is converted when it is asked for."""

    stored: np.ndarray
    intensity: Intensity

    def __len__(self) -> int:
        return len(self.stored)

    def __getitem__(self, index: slice | Tensor, /) -> Tensor:
        rows = self.stored[index if isinstance(index, slice) else index.numpy()]
        return self.intensity.to_unit(torch.from_numpy(rows.astype(np.float32))).permute(0, 3, 1, 2)


@dataclass(frozen=True)
class Pair:
    """Two sets of one size and number of channels, under the real set's window."""

    real: ImageSet
    fake: ImageSet
    intensity: Intensity
    reading: DataConfig
    notes: tuple[str, ...]

    def unit(self, images: ImageSet) -> UnitImages:
        return UnitImages(images.images, self.intensity)


def read_as(reading: DataConfig, source: Any, size: SizeChoice, *, labels: bool = False) -> ImageSet:
    """``source`` under the settings of ``reading`` that concern reading."""
    options = {name: getattr(reading, name) for name in ("fit", "axis", "folders", "skip_unreadable")}
    return read(source, size=size, labels=labels, **options)


def _reading_for(source: Any) -> DataConfig:
    """How a run read its images; for any other source, the defaults."""
    if _names_model(source) and (file := Path(source).expanduser() / "config.toml").is_file():
        return updated(DataConfig(), read_toml(file).get("data", {}))
    return DataConfig()


def _names_model(source: Any) -> bool:
    return isinstance(source, str | os.PathLike) and is_model(Path(source).expanduser())


def read_generated(
    source: Any, count: int, seed: int, size: Size | None, reading: DataConfig, device: str
) -> tuple[ImageSet, Model | None]:
    """Read a set, or draw ``count`` unfiltered samples from a run, a model file or a `Model`."""
    if _names_model(source):
        source = load(source, device)
    if not isinstance(source, Model):
        return read_as(reading, source, size), None
    drawn = source.sample(count, seed=seed, keep_copies=True)
    images = ImageSet(drawn, None, (), np.arange(count), tuple(f"[{row}]" for row in range(count)))
    return read_as(reading, images, size), source


def read_pair(
    real: Any,
    fake: Any,
    *,
    count: int,
    seed: int,
    data: ReadingConfig,
    size: Size | None = None,
    same_size: bool = False,
    labels: bool = False,
    device: str = "auto",
) -> Pair:
    """Read the real images at the size of the generated ones, as training does, or both at ``size``.

    With ``same_size``, two sets that each have one size, and not the same, are refused as a likely mistake.
    """
    if _names_model(real):
        raise FruganError(f"{real} is a model; give the real images first, and the run or its samples second")
    reading = updated(_reading_for(fake), {name: value for name, value in vars(data).items() if value})
    fakes, model = read_generated(fake, count, seed, size, reading, device)
    reals = read_as(reading, real, fakes.size, labels=labels)
    reals, fakes = match_channels(reals, fakes, "generated")
    wanted = "{}x{}".format(*fakes.size)
    sizes = ["{}x{}".format(*real.size)] if isinstance(real, ImageSet) else list(reals.survey.sizes)
    if same_size and size is None and model is None and len(sizes) == 1 and sizes != [wanted]:
        raise FruganError(
            f"the real images are {sizes[0]} and the generated ones {wanted}; "
            f"if these are the sets you meant, add --size {wanted} to compare them at that size"
        )
    intensity = model.intensity if model else Intensity.fit(reals)
    require_same_units(reals, fakes, "generated")
    return Pair(
        reals, fakes, intensity, reading, () if sizes == [wanted] else (f"The real images were resized to {wanted}.",)
    )


def match_channels(real: ImageSet, other: ImageSet, kind: str) -> tuple[ImageSet, ImageSet]:
    """Grey images are often saved as three equal channels; any other difference is refused."""
    if real.channels == other.channels:
        return real, other
    if _is_grey(real) and _is_grey(other):
        return replace(real, images=real.images[..., :1]), replace(other, images=other.images[..., :1])
    raise FruganError(
        f"the real images have {real.channels} channel(s) and the {kind} ones {other.channels}, "
        "so they cannot be compared; check that these are the sets you meant"
    )


def _is_grey(images: ImageSet) -> bool:
    values = images.images
    return images.channels < 4 and all((values[run] == values[run, ..., :1]).all() for run in chunks(values))


def require_same_units(real: ImageSet, other: ImageSet, kind: str) -> None:
    """Refuse values on another scale, such as floats from 0 to 1 beside 8-bit images."""
    types = real.images.dtype, other.images.dtype
    if types[0] == types[1] == np.uint8:
        return
    (low, high), (bottom, top) = _extent(real.images), _extent(other.images)
    span = high - low
    overflows = max(low - bottom, top - high) > 0.75 * span > 0
    if overflows or (types[0] != types[1] and 0 < top - bottom < span / 3):
        raise FruganError(
            f"the real images are {types[0]} from {low:.4g} to {high:.4g} and the {kind} ones {types[1]} from "
            f"{bottom:.4g} to {top:.4g}; save both in the same units"
        )


def _extent(images: np.ndarray) -> tuple[float, float]:
    """The range of the values, less a few outliers."""
    values = images[:: max(1, len(images) // 64), :: max(1, images.shape[1] // 64), :: max(1, images.shape[2] // 64)]
    low, high = np.quantile(values.astype(np.float64), (0.001, 0.999))
    return float(low), float(high)
