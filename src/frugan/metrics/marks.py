"""The marks that shifts and cutouts leave on ``[N, C, 32, 32]`` thumbnails, and ways to plant them.

Each measure gives ``[N]``, larger for a clearer mark. A mark is a flat area with a sharp, straight edge, so blur, which
makes flat areas but takes edges away, does not imitate it.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

CLEAR_STEP = 0.2
"""A step in brightness counts in full from here, so that a long faint edge beats a short strong one."""
CALM = 0.02
"""Added to an area's roughness, which may be nothing."""
CORNER = 6


def _roughness(greys: Tensor) -> Tensor:
    return (greys.diff(dim=1)[:, :, 1:].abs() + greys.diff(dim=2)[:, 1:].abs()) / 2


def band(images: Tensor, *, grey: bool = False) -> Tensor:
    """A flat strip along a whole side, two thirds of which end in a step; with ``grey``, a mid-grey one."""
    greys, found = images.mean(1), []
    for turn in range(4):
        rows = greys.rot90(turn, (1, 2))[:, :11]
        offset = (rows if grey else rows - rows[:, :1].mean(2, keepdim=True)).abs()
        steps = (offset[:, 2:] - offset[:, :-2]).clamp(0, CLEAR_STEP).kthvalue(rows.shape[2] // 3, 2).values
        found.append((steps / (offset.mean(2).cummax(1).values[:, :-2] + CALM)).amax(1))
    return torch.stack(found).amax(0)


def corner(images: Tensor, *, grey: bool = False) -> Tensor:
    """A flat square with steps along two sides that meet; with ``grey``, a mid-grey one."""
    greys = images.mean(1)
    places = torch.arange(greys.shape[1])

    def running(length: int, count: int) -> Tensor:
        gap = places[:count, None] - places[: count - length + 1]
        return ((gap >= 0) & (gap < length)) / length

    inside, along = running(CORNER - 1, len(places) - 1), running(CORNER, len(places))
    roughness = inside.T @ _roughness(greys) @ inside
    if grey:
        roughness += (along.T @ greys @ along).abs() / 4

    def strongest_side(greys: Tensor) -> Tensor:
        steps = F.pad((greys[:, 2:] - greys[:, :-2]).abs(), (0, 0, 4, 4))  # row r spans the pixel rows r - 4 and r - 2
        above, below = steps[:, 2 : -CORNER - 3], steps[:, CORNER + 3 : -2]
        # A slope that goes on beyond the side is the foot of something soft, and no edge.
        sides = above - steps[:, : -CORNER - 5] / 2, below - steps[:, CORNER + 5 :] / 2
        return torch.maximum(*(side.clamp(0, CLEAR_STEP) @ along for side in sides))

    return (torch.minimum(strongest_side(greys), strongest_side(greys.mT).mT) / (roughness + CALM)).amax((1, 2))


def centres(images: Tensor) -> Tensor:
    """``[N, 2]``: the centre, in pixels, of whatever differs from the border."""
    greys = images.mean(1)
    border = torch.cat([greys[:, [0, -1]].flatten(1), greys[:, :, [0, -1]].flatten(1)], 1).median(1).values
    mass = ((greys - border[:, None, None]).abs() - 0.1).clamp(min=1e-6)
    places = torch.arange(greys.shape[1]).float()
    return torch.stack([mass.sum(2) @ places, mass.sum(1) @ places], 1) / mass.sum((1, 2))[:, None]


def plant_shifts(images: Tensor, generator: torch.Generator, fill: float | None) -> Tensor:
    """Move each image by 2 to 4 pixels along at least one axis, and fill with a value or, for None, the border."""
    moves = torch.cartesian_prod(*[torch.arange(-4, 5)] * 2)
    moves = moves[moves.abs().amax(1) >= 2]
    moves = moves[torch.randint(len(moves), (len(images),), generator=generator)] + 4
    padded = F.pad(images, (4,) * 4, mode="replicate") if fill is None else F.pad(images, (4,) * 4, value=fill)
    side = images.shape[2]
    return torch.stack([x[:, r : r + side, c : c + side] for x, (r, c) in zip(padded, moves.tolist(), strict=True)])


def plant_cutouts(images: Tensor, generator: torch.Generator) -> Tensor:
    """DiffAugment's cutout: a grey square of half the side, centred anywhere."""
    side = images.shape[2]
    gap = torch.arange(side) - torch.randint(side, (2, len(images), 1), generator=generator)
    rows, columns = (gap >= -side // 4) & (gap < side // 4)
    return images.masked_fill((rows[:, :, None] & columns[:, None])[:, None], 0)
