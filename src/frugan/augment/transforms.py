"""The fixed transforms and their families (Tran et al., "On Data Augmentation for GAN Training", 2021).

The built-in ones are descriptions, which `frugan.augment.bank` turns into tables. A user's is any differentiable
function from images ``[B, C, H, W]`` to images of the same shape.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor

from frugan.augment.diffaugment import DiffAugment
from frugan.errors import FruganError

Resize = Literal["bilinear", "nearest"]
Shape = tuple[int, int, int]


@dataclass(frozen=True)
class Move:
    """A rearrangement of an image's values, which loses nothing: flips, then a transposition."""

    flip_rows: bool = False
    flip_columns: bool = False
    transpose: bool = False
    hue_turns: int = 0
    """Thirds of a turn: red becomes green, green blue and blue red. A fourth channel stays."""
    sign: int = 1

    def fits(self, shape: Shape) -> bool:
        channels, height, width = shape
        return (height == width or not self.transpose) and (channels >= 3 or not self.hue_turns)

    def sources(self, shape: Shape) -> Tensor:
        """For each value of the result, in channels-last order, the place that it comes from."""
        channels, height, width = shape
        places = torch.arange(height * width * channels).view(height, width, channels)
        places = places.flip([axis for axis, flipped in enumerate((self.flip_rows, self.flip_columns)) if flipped])
        places = torch.cat([places[..., :3].roll(self.hue_turns, 2), places[..., 3:]], 2)
        return (places.transpose(0, 1) if self.transpose else places).flatten()


@dataclass(frozen=True)
class Shift:
    """out[i, j] = x[i + rows * n, j + columns * n], and black outside. n is 5 pixels in 32, scaled with the image."""

    rows: int
    columns: int

    def matrix(self, axis: int, size: int, resize: Resize) -> Tensor:
        """``[size, size]``: how much each place along ``axis`` takes from each other."""
        pixels = max(1, round(5 * size / 32))
        return _interpolation(torch.arange(size) + (self.rows, self.columns)[axis] * pixels, size)


@dataclass(frozen=True)
class Crop:
    """A corner window of three quarters of each side, enlarged to the whole image."""

    bottom: bool
    right: bool

    def matrix(self, axis: int, size: int, resize: Resize) -> Tensor:
        window, places = max(1, 3 * size // 4), torch.arange(size, dtype=torch.float64)
        sources = places * window // size if resize == "nearest" else places * (window - 1) / max(1, size - 1)
        return _interpolation(sources + (size - window) * (self.bottom, self.right)[axis], size)


def _interpolation(sources: Tensor, size: int) -> Tensor:
    return (1 - (sources.double()[:, None] - torch.arange(size)).abs()).clamp(min=0)


Transform = Move | Shift | Crop | Callable[[Tensor], Tensor]

IDENTITY = Move()

TRANSFORMS: dict[str, Transform] = {
    "rot90": Move(flip_columns=True, transpose=True),
    "rot180": Move(flip_rows=True, flip_columns=True),
    "rot270": Move(flip_rows=True, transpose=True),
    "flip_lr": Move(flip_columns=True),
    "flip_ud": Move(flip_rows=True),
    "flip_both": Move(flip_rows=True, flip_columns=True),
    "transpose": Move(transpose=True),
    "antitranspose": Move(flip_rows=True, flip_columns=True, transpose=True),
    "shift_up": Shift(1, 0),
    "shift_down": Shift(-1, 0),
    "shift_left": Shift(0, 1),
    "shift_right": Shift(0, -1),
    "crop_tl": Crop(bottom=False, right=False),
    "crop_tr": Crop(bottom=False, right=True),
    "crop_bl": Crop(bottom=True, right=False),
    "crop_br": Crop(bottom=True, right=True),
    "invert": Move(sign=-1),
    "hue120": Move(hue_turns=1),
    "hue240": Move(hue_turns=2),
    "random_translation": DiffAugment("translation"),
    "random_cutout": DiffAugment("cutout"),
}

FAMILIES = {
    "rotation": ("rot90", "rot180", "rot270"),
    "flipping": ("flip_lr", "flip_ud", "flip_both"),
    "fliprot": ("flip_lr", "flip_ud", "rot90"),
    "dihedral": ("rot90", "rot180", "rot270", "flip_lr", "flip_ud", "transpose", "antitranspose"),
    # The paper describes four shifts and four corners but runs them at K = 4; its code has all four corners.
    "translation": ("shift_up", "shift_down", "shift_left"),
    "translation_all": ("shift_up", "shift_down", "shift_left", "shift_right"),
    "cropping": ("crop_tl", "crop_tr", "crop_bl"),
    "cropping_all": ("crop_tl", "crop_tr", "crop_bl", "crop_br"),
    "color": ("invert", "hue120", "hue240"),
}


def family(entry: str | Transform) -> list[Transform]:
    """The members of a named family, or a family of one transform. The identity is not listed."""
    if not isinstance(entry, str):
        if not (callable(entry) or isinstance(entry, Move | Shift | Crop)):
            raise FruganError(f"a transform is a name or a function of images, not {entry!r}")
        return [entry]
    if entry not in FAMILIES and entry not in TRANSFORMS:
        raise FruganError(f"unknown transform {entry!r}; choose from {', '.join([*FAMILIES, *TRANSFORMS])}")
    return [TRANSFORMS[name] for name in FAMILIES.get(entry, (entry,))]


def fits(transform: Transform, shape: Shape) -> bool:
    """Quarter turns need square images, and hue turns need colour."""
    return not isinstance(transform, Move) or transform.fits(shape)
