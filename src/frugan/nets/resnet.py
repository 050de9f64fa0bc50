"""The residual networks of SN-GAN, of Dist-GAN and of ComGAN, which differ mainly in the critic's normalisation."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import torch.nn.functional as F
from torch import Tensor, nn

from frugan.nets.blocks import (
    Chain,
    Conditioned,
    Crop,
    Flatten,
    Output,
    Shape,
    Size,
    Stem,
    SumPool,
    class_norm,
    initialised,
    pyramid,
)
from frugan.nets.layers import GroupedBatchNorm
from frugan.nets.resampling import PooledConv, UpsampledConv

Norm = Callable[[int], nn.Module]


class UpBlock(Conditioned):
    """Norm, ReLU, nearest x2, 3x3, norm, ReLU, 3x3. The skip's 1x1 conv runs before its upsampling, which is equal."""

    def __init__(self, inputs: int, outputs: int, size: Size, norm: Norm) -> None:
        super().__init__()
        self.crop = Crop(size)
        self.body = Chain(
            *(norm(inputs), nn.ReLU(inplace=True), UpsampledConv(inputs, outputs, bias=False), self.crop),
            *(norm(outputs), nn.ReLU(inplace=True), nn.Conv2d(outputs, outputs, 3, padding=1, bias=False)),
        )
        self.skip = nn.Conv2d(inputs, outputs, 1)

    def forward(self, features: Tensor, condition: Tensor | None = None) -> Tensor:
        return self.body(features, condition).add_(self.crop(F.interpolate(self.skip(features), scale_factor=2.0)))


class Residual(nn.Module):
    """The sum of two paths."""

    def __init__(self, body: list[nn.Module], skip: list[nn.Module]) -> None:
        super().__init__()
        self.body, self.skip = nn.Sequential(*body), nn.Sequential(*skip)

    def forward(self, features: Tensor) -> Tensor:
        return self.body(features).add_(self.skip(features))


def down_block(
    inputs: int,
    outputs: int,
    *,
    halve: bool,
    first: bool = False,
    norm: Norm = nn.Identity,
    activation: Callable[[], nn.Module] = nn.ReLU,
    learned: bool = False,
) -> Residual:
    """Norm, activation, 3x3, norm, activation, 3x3 and, to ``halve``, a 2x2 average or a ``learned`` strided 1x1.

    The ``first`` block starts at its conv. Everything linear runs at the lower resolution, which is equal.
    """
    body = [] if first else [norm(inputs), activation()]
    body += [nn.Conv2d(inputs, outputs, 3, padding=1), norm(outputs), activation()]
    if halve and learned:
        body += [nn.Conv2d(outputs, outputs, 3, 2, 1), nn.Conv2d(outputs, outputs, 1)]
        return Residual(body, [nn.Conv2d(inputs, outputs, 1, 2), nn.Conv2d(outputs, outputs, 1)])
    body.append(PooledConv(outputs, outputs) if halve else nn.Conv2d(outputs, outputs, 3, padding=1))
    if not halve and inputs == outputs:
        return Residual(body, [])
    pool: list[nn.Module] = [nn.AvgPool2d(2)] if halve else []
    skip = [*pool, norm(inputs)] if first else [norm(inputs), *pool]
    return Residual(body, [*skip, nn.Conv2d(inputs, outputs, 1)])


@dataclass(frozen=True)
class Plan:
    """Channel counts as multiples of the width."""

    generator: list[int]
    """The first feature map, then each block."""
    critic: list[int]
    halvings: int
    """How many of the critic's blocks, from the first, halve the size."""


def plan(shape: Shape) -> Plan:
    """The published layout nearest to ``shape``: 32, 48, 64 or 128 px, with one more block for each doubling beyond."""
    side = min(shape[1:])
    if side < 40:
        return Plan([4, 4, 4, 4], [2, 2, 2, 2], 2)
    if side < 56:
        return Plan([8, 4, 2, 1], [1, 2, 4, 8, 16], 4)
    levels = round(math.log2(side / 4))
    multiples = [min(2**level, 16) for level in range(levels + 1)]
    return Plan(multiples[::-1], multiples, levels)


def up_blocks(shape: Shape, widths: list[int], norm: Norm) -> list[nn.Module]:
    sizes = pyramid(shape, len(widths) - 1)[1:]
    return [UpBlock(*pair, size, norm) for pair, size in zip(pairwise(widths), sizes, strict=True)]


def to_image(inputs: int, channels: int, slope: float = 1.0) -> list[nn.Module]:
    return [nn.BatchNorm2d(inputs), nn.ReLU(inplace=True), Output(nn.Conv2d(inputs, channels, 3, padding=1), slope)]


def down_blocks(
    channels: int, widths: list[int], halvings: int, *, norm: Norm = nn.Identity, learned: bool = False
) -> list[nn.Module]:
    return [
        down_block(*pair, halve=index < halvings, first=index == 0, norm=norm, learned=learned)
        for index, pair in enumerate(pairwise([channels, *widths]))
    ]


def resnet_generator(
    shape: Shape,
    latent: int,
    classes: int,
    width: int,
    *,
    slope: float = 1.0,
    scheme: Callable[[Tensor], object] = nn.init.xavier_uniform_,
    normalised: bool = False,
) -> nn.Module:
    """At 32 px and width 64: dense to 4x4x256, three blocks of 256 channels, and a 3x3 conv to the image."""
    widths = [width * multiple for multiple in plan(shape).generator]
    stem = Stem(latent, widths[0], pyramid(shape, len(widths) - 1)[0])
    blocks = up_blocks(shape, widths, partial(class_norm, classes=classes))
    return initialised(Chain(stem, *blocks, *to_image(widths[-1], shape[0], slope)), scheme, normalised=normalised)


def _trunk(shape: Shape, width: int, *, norm: Norm = nn.Identity, learned: bool = False) -> nn.Sequential:
    layout = plan(shape)
    widths = [width * multiple for multiple in layout.critic]
    blocks = down_blocks(shape[0], widths, layout.halvings, norm=norm, learned=learned)
    return nn.Sequential(*blocks, nn.ReLU(), SumPool())


def spectral_trunk(shape: Shape, width: int) -> nn.Sequential:
    """SN-GAN's critic. At 32 px and width 64: four blocks of 128 channels, of which the first two halve."""
    return initialised(_trunk(shape, width), nn.init.xavier_uniform_, normalised=True)


def distgan_trunk(shape: Shape, width: int) -> nn.Sequential:
    """The same with no normalisation at all, and learned downsampling."""
    return initialised(_trunk(shape, width, learned=True), nn.init.xavier_uniform_)


def comgan_trunk(shape: Shape, width: int) -> nn.Sequential:
    """The same with BatchNorm in place of spectral norm."""
    return initialised(_trunk(shape, width, norm=partial(GroupedBatchNorm, eps=1e-4)), nn.init.orthogonal_)


def resnet_encoder(shape: Shape, width: int) -> nn.Sequential:
    """The generator's mirror image, with BatchNorm and leaky ReLU."""
    widths = [width * multiple for multiple in plan(shape).generator[::-1]]
    leaky = partial(nn.LeakyReLU, 0.2)
    blocks = [down_block(*pair, halve=True, norm=GroupedBatchNorm, activation=leaky) for pair in pairwise(widths)]
    layers = [nn.Conv2d(shape[0], widths[0], 3, padding=1), *blocks, GroupedBatchNorm(widths[-1]), leaky()]
    return initialised(nn.Sequential(*layers, Flatten()), nn.init.xavier_uniform_)
