"""Which network scores the images, and how they are read for it."""

from dataclasses import dataclass
from typing import Literal

from frugan.errors import FruganError


@dataclass(frozen=True)
class JudgeConfig:
    """The network whose features are compared."""

    network: Literal["auto", "dinov2", "fid", "inception", "labels", "random"] = "auto"
    """dinov2: DINOv2-S. fid: the canonical Inception. inception: timm's. labels: a small classifier trained on the
    real images' classes. random: fixed random filters, which need no weights. auto: dinov2, or random when offline."""
    resolution: int | None = None
    """The side, in pixels, that images are resized to. DINOv2 takes a multiple of 14, and by default 112, or 224 for
    images larger than that. The Inceptions take 299 by default, labels and random at most 64."""
    weights: str | None = None
    """A folder to read pretrained weights from, the projected critic's too, in place of downloading them."""

    def __post_init__(self) -> None:
        if self.resolution is None:
            return
        if not 14 <= self.resolution <= 1024:
            raise FruganError(f"the judge's resolution must be from 14 to 1024, not {self.resolution}")
        if self.network in ("auto", "dinov2") and self.resolution % 14:
            raise FruganError(f"DINOv2's resolution must be a multiple of 14, such as 56 or 112, not {self.resolution}")
        if self.network == "fid" and self.resolution != 299:
            raise FruganError("FID is defined at 299 px; leave the resolution out, or use the network 'inception'")
        if self.network == "inception" and self.resolution < 75:
            raise FruganError(f"Inception needs a resolution of at least 75, not {self.resolution}")


@dataclass(frozen=True)
class ReadingConfig:
    """Departures from how the run read its images, or from the defaults where there is no run."""

    fit: Literal["auto", "crop", "pad", "stretch"] | None = None
    """How an image of another shape is made to fit."""
    axis: Literal["axial", "coronal", "sagittal"] | None = None
    """The plane in which volumes are sliced."""
    skip_unreadable: bool = False
    """Leave out files that cannot be read, instead of stopping."""
