"""How the user's images are read and divided."""

import re
from dataclasses import dataclass
from typing import Literal

from frugan.errors import FruganError


@dataclass(frozen=True)
class DataConfig:
    """How the user's images are read and divided."""

    fit: Literal["auto", "crop", "pad", "stretch"] = "auto"
    """How an image of another shape is made to fit. auto crops colour photos to the centre, and pads scans and grey
    images so that nothing is cut off."""
    axis: Literal["axial", "coronal", "sagittal"] = "axial"
    """The plane in which volumes are sliced."""
    folders: Literal["auto", "classes"] = "auto"
    """auto takes more than 20 folders of pictures for subjects, whose names must stay out of the model. With classes
    they are classes, unless they are named like ids."""
    skip_unreadable: bool = False
    """Leave out files that cannot be read, instead of stopping."""
    holdout: float = 0.1
    """Share of the images kept out of training for scoring, by group. Your own val and test folders replace it."""
    mirror: bool = False
    """Flip real images left to right at random. Samples will then be mirrored too."""
    subset: float = 1.0
    """Share of the training images to use, drawn by the seed."""

    def __post_init__(self) -> None:
        if not 0 <= self.holdout <= 0.5:
            raise FruganError(f"data.holdout is a share from 0 to 0.5, not {self.holdout}; for 10% write 0.1")
        if not 0 < self.subset <= 1:
            raise FruganError(f"data.subset is a share above 0 and up to 1, not {self.subset}; for 10% write 0.1")


def parse_size(text: str) -> tuple[int, int]:
    """``(height, width)`` from "64", a square, or from "48x80", which is 48 high and 80 wide."""
    match = re.fullmatch(r"\s*0*([1-9]\d{0,5})\s*(?:[xX\N{MULTIPLICATION SIGN}]\s*0*([1-9]\d{0,5})\s*)?(?:px)?", text)
    if match is None:
        raise FruganError(f"{text!r} is not a size; write 64 for a square, or HEIGHTxWIDTH such as 48x80")
    return int(match[1]), int(match[2] or match[1])
