"""The plain convolutional networks: the DAG paper's DCGAN and its Stacked MNIST pair, and ComGAN's deep conv."""

import math
from itertools import pairwise

from torch import nn

from frugan.nets.blocks import (
    Chain,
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
from frugan.nets.resampling import StridedConv, StridedTranspose


def _widths(shape: Shape, width: int) -> list[int]:
    """From the image inwards: three layers below 32 px, four up to 64 px, and one more for each doubling."""
    side = min(shape[1:])
    levels = 3 if side < 32 else max(4, round(math.log2(side / 4)))
    return [width * min(2**level, 8) for level in range(levels)]


def _decoder(latent: int, classes: int, widths: list[int], sizes: list[Size]) -> list[nn.Module]:
    layers: list[nn.Module] = [Stem(latent, widths[0], sizes[0], bias=False), class_norm(widths[0], classes)]
    for (inputs, outputs), size in zip(pairwise(widths), sizes[1:], strict=False):
        layers += [
            nn.ReLU(inplace=True),
            StridedTranspose(inputs, outputs, size, bias=False),
            class_norm(outputs, classes),
        ]
    return [*layers, nn.ReLU(inplace=True)]


def _strided_trunk(channels: int, widths: list[int], slope: float, *, norm: bool) -> nn.Sequential:
    stages = []
    for index, (inputs, outputs) in enumerate(pairwise([channels, *widths])):
        norms = [GroupedBatchNorm(outputs)] if norm and index else []
        conv = StridedConv(inputs, outputs, bias=not norms)
        stages.append(nn.Sequential(conv, *norms, nn.LeakyReLU(slope, inplace=True)))
    return initialised(nn.Sequential(*stages, Flatten()), nn.init.xavier_uniform_)


def dcgan_generator(shape: Shape, latent: int, classes: int, width: int) -> nn.Module:
    """At width 64: dense to 512 channels, transposed 5x5 convs to 256, 128 and 64 and to the image, sigmoid."""
    widths = _widths(shape, width)[::-1]
    sizes = pyramid(shape, len(widths))
    output = Output(StridedTranspose(width, shape[0], sizes[-1]), slope=0.5)
    return initialised(Chain(*_decoder(latent, classes, widths, sizes), output), nn.init.xavier_uniform_)


def dcgan_trunk(shape: Shape, width: int) -> nn.Sequential:
    """At width 64: strided 5x5 convs to 64, 128, 256 and 512 channels, with BatchNorm on all but the first."""
    return _strided_trunk(shape[0], _widths(shape, width), 0.2, norm=True)


def tiny_generator(shape: Shape, latent: int, classes: int, width: int) -> nn.Module:
    """At width 8: dense to 64 channels, transposed 5x5 convs to 32, 16 and 8, a 5x5 conv to the image, sigmoid."""
    layers = _decoder(latent, classes, [8 * width, 4 * width, 2 * width, width], pyramid(shape, 3))
    output = Output(nn.Conv2d(width, shape[0], 5, padding=2), slope=0.5)
    return initialised(Chain(*layers, output), nn.init.xavier_uniform_)


def tiny_trunk(shape: Shape, width: int) -> nn.Sequential:
    """Three strided 5x5 convs with no norm. Widths 2 and 4 are the Stacked MNIST critics of size 1/4 and 1/2."""
    return _strided_trunk(shape[0], [width, 2 * width, 4 * width], 0.2, norm=False)


def tiny_encoder(shape: Shape, width: int) -> nn.Sequential:
    """At width 8: strided 5x5 convs to 8, 16, 32 and 64 channels, with ReLU."""
    return _strided_trunk(shape[0], [width, 2 * width, 4 * width, 8 * width], 0.0, norm=False)


def _deep_widths(shape: Shape, width: int) -> list[int]:
    levels = max(3, round(math.log2(min(shape[1:]) / 4)))
    return [width * min(2**level, 8) for level in range(levels + 1)]


def deep_generator(shape: Shape, latent: int, classes: int, width: int) -> nn.Module:
    """At width 64: dense to 512 channels, transposed 4x4 convs to 256, 128 and 64, a 3x3 conv to the image, tanh."""
    widths = _deep_widths(shape, width)[::-1]
    first, *sizes = pyramid(shape, len(widths) - 1)
    layers: list[nn.Module] = [Stem(latent, widths[0], first)]
    for (inputs, outputs), size in zip(pairwise(widths), sizes, strict=True):
        doubling = nn.ConvTranspose2d(inputs, outputs, 4, 2, 1, bias=False)
        layers += [doubling, Crop(size), class_norm(outputs, classes), nn.ReLU(inplace=True)]
    return initialised(Chain(*layers, Output(nn.Conv2d(width, shape[0], 3, padding=1))), nn.init.orthogonal_)


def deep_trunk(shape: Shape, width: int) -> nn.Sequential:
    """At width 64: a 3x3 and a strided 4x4 conv for each of 64, 128 and 256 channels, then a 3x3 conv to 512."""

    def stage(inputs: int, outputs: int, kernel: int, stride: int) -> nn.Module:
        conv = nn.Conv2d(inputs, outputs, kernel, stride, 1, bias=False)
        return nn.Sequential(conv, GroupedBatchNorm(outputs), nn.ReLU(inplace=True))

    stages = []
    *levels, last = pairwise([shape[0], *_deep_widths(shape, width)])
    for inputs, outputs in levels:
        stages += [stage(inputs, outputs, 3, 1), stage(outputs, outputs, 4, 2)]
    return initialised(nn.Sequential(*stages, stage(*last, 3, 1), SumPool()), nn.init.orthogonal_)
