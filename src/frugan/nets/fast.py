"""Small networks whose time goes into wide convolutions, for any image size.

Neither works at full resolution: the generator's last layer emits each 2x2 block of pixels at once, and the critic's
first layer halves the image. ``width`` is the channel count at half resolution.
"""

from itertools import pairwise, zip_longest

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from frugan.nets.blocks import Crop, Output, Shape, Stem
from frugan.nets.layers import PerView, UnitConv

DETAIL = 0.5
"""The gain on what tells the four pixels of a block apart. At 1 they drift into a checkerboard."""


def _levels(shape: Shape, width: int) -> list[Shape]:
    """Channels and size of each feature map, from half the image's size down to about 4x4."""
    sizes = [(-(-shape[1] // 2), -(-shape[2] // 2))]
    while min(sizes[-1]) > 5:
        sizes.append((-(-sizes[-1][0] // 2), -(-sizes[-1][1] // 2)))
    widest = min(512, max(128, width * 2 ** max(2, len(sizes) - 2)))
    return [(min(width * 2**level, widest), *size) for level, size in enumerate(sizes)]


class _Blocks(nn.Conv2d):
    """A 3x3 convolution to 2x2 blocks of pixels."""

    def __init__(self, inputs: int, channels: int) -> None:
        super().__init__(inputs, 4 * channels, 3, padding=1, bias=False)
        self.level = nn.Parameter(torch.zeros(channels))
        with torch.no_grad():
            self.weight.copy_(self.weight[::4].repeat_interleave(4, 0) / 2)

    def forward(self, features: Tensor) -> Tensor:
        weight = self.weight.unflatten(0, (-1, 4))
        smooth = torch.lerp(weight.mean(1, keepdim=True), weight, DETAIL).flatten(0, 1)
        return F.pixel_shuffle(F.conv2d(features, smooth, self.level[:, None].expand(-1, 4).flatten(), padding=1), 2)


class _ClassModulation(nn.Module):
    """A scale and a shift for each class and channel, which learn ``gain`` times as fast as other weights."""

    def __init__(self, classes: int, channels: int, gain: float) -> None:
        super().__init__()
        self.table, self.gain = nn.Embedding.from_pretrained(torch.zeros(classes, 2 * channels), freeze=False), gain

    def forward(self, features: Tensor, labels: Tensor) -> Tensor:
        scale, shift = (self.gain * self.table(labels))[:, :, None, None].chunk(2, dim=1)
        return torch.addcmul(shift.to(features.dtype), features, (1 + scale).to(features.dtype))


class _Residual(nn.Sequential):
    def __init__(self, channels: int) -> None:
        super().__init__(nn.Conv2d(channels, channels, 3, padding=1, bias=False), *_activation(channels))

    def forward(self, features: Tensor) -> Tensor:
        return features + super().forward(features)


class FastGenerator(nn.Module):
    """A dense layer to about 4x4, then transposed convolutions with BatchNorm, each with ``depth`` residual layers.

    A class moves the noise. With a ``class_gain`` it also scales and shifts each channel after each BatchNorm.
    """

    def __init__(
        self, shape: Shape, latent: int, classes: int, width: int, class_gain: float = 0.0, depth: int = 0
    ) -> None:
        super().__init__()
        levels = _levels(shape, width)[::-1]
        self.classes = nn.Embedding(classes, latent) if classes else None
        if self.classes is not None:
            # Small, so that classes part as the critic learns them. At unit scale they crowd out the noise.
            nn.init.normal_(self.classes.weight, std=0.1)
        self.stem = nn.Sequential(Stem(latent, levels[0][0], levels[0][1:], bias=False), *_activation(levels[0][0]))
        self.ups = nn.Sequential()
        for coarse, fine in pairwise(levels):
            up = nn.ConvTranspose2d(coarse[0], fine[0], 4, 2, 1, bias=False)
            self.ups.append(nn.Sequential(up, Crop(fine[1:]), *_activation(fine[0])))
        self.output = Output(nn.Sequential(_Blocks(levels[-1][0], shape[0]), Crop(shape[1:])))
        modulated = levels if classes and class_gain else []
        self.modulations = nn.ModuleList(_ClassModulation(classes, channels, class_gain) for channels, *_ in modulated)
        self.residuals = nn.ModuleList(nn.Sequential(*(_Residual(level[0]) for _ in range(depth))) for level in levels)

    def forward(self, noise: Tensor, labels: Tensor | None = None) -> Tensor:
        if self.classes is not None:
            noise = noise + self.classes(labels)
        features = noise
        for stage, modulation, residual in zip_longest([self.stem, *self.ups], self.modulations, self.residuals):
            *linear, activation = stage
            for layer in linear:
                features = layer(features)
            features = residual(activation(features if modulation is None else modulation(features, labels)))
        return self.output(features)


def _activation(channels: int) -> list[nn.Module]:
    return [nn.BatchNorm2d(channels), nn.LeakyReLU(0.2, inplace=True)]


class WithSpread(PerView):
    """Flattens the feature map, and adds how much each channel varies over the view's images (Karras et al., 2018).

    A critic of single images is slow to notice that they are all alike.
    """

    def forward(self, features: Tensor) -> Tensor:
        positions = features.permute(0, 2, 3, 1).flatten(1, 2).to(torch.promote_types(features.dtype, torch.float32))
        views = positions.unflatten(0, (self.views, -1))
        spread = ((views - views.mean(1, keepdim=True)).square().mean(1, keepdim=True) + 1e-6).sqrt().sum(2)
        return torch.cat([views.flatten(2), spread.expand(-1, views.shape[1], -1)], 2).flatten(0, 1)[:, None]


def fast_trunk(shape: Shape, width: int) -> nn.Sequential:
    """Strided convolutions of spectral norm 1."""
    widths = [shape[0], *(channels for channels, _, _ in _levels(shape, width))]
    stages = [nn.Sequential(UnitConv(a, b, 4, 2, 1), nn.LeakyReLU(0.2, inplace=True)) for a, b in pairwise(widths)]
    return nn.Sequential(*stages, WithSpread())
