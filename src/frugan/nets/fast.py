"""Small networks whose time goes into wide convolutions, for any image size.

Neither works at full resolution: the generator's last layer emits each 2x2 block of pixels at once, and the critic's
first layer halves the image.
"""

from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from frugan.nets.blocks import Flatten, Shape
from frugan.nets.layers import spectral


def _levels(shape: Shape, width: int) -> list[Shape]:
    """Channels and size of each feature map, from half the image's size down to about 4x4."""
    levels = [(width, -(-shape[1] // 2), -(-shape[2] // 2))]
    while min(levels[-1][1:]) > 5:
        channels, rows, columns = levels[-1]
        levels.append((min(2 * channels, 4 * width), -(-rows // 2), -(-columns // 2)))
    return levels


class FastGenerator(nn.Module):
    """A dense layer to about 4x4, then transposed convolutions with BatchNorm."""

    def __init__(self, shape: Shape, latent: int, classes: int, width: int) -> None:
        super().__init__()
        self.shape, self.levels = shape, _levels(shape, width)[::-1]
        widths = [channels for channels, _, _ in self.levels]
        self.classes = nn.Embedding(classes, latent) if classes else None
        self.dense = nn.Linear(latent, widths[0] * self.levels[0][1] * self.levels[0][2], bias=False)
        self.ups = nn.ModuleList(nn.ConvTranspose2d(a, b, 4, 2, 1, bias=False) for a, b in pairwise(widths))
        self.norms = nn.ModuleList(nn.BatchNorm2d(channels) for channels in widths)
        self.pixels = nn.Conv2d(widths[-1], 4 * shape[0], 3, padding=1)

    def forward(self, noise: Tensor, labels: Tensor | None = None) -> Tensor:
        if self.classes is not None:
            noise = noise + self.classes(labels)
        features = self.dense(noise).unflatten(1, (*self.levels[0][1:], -1)).permute(0, 3, 1, 2)
        for (_, rows, columns), up, norm in zip(self.levels, [nn.Identity(), *self.ups], self.norms, strict=True):
            features = F.leaky_relu(norm(up(features)[:, :, :rows, :columns]), 0.2)
        with torch.autocast(noise.device.type, enabled=False):
            return F.pixel_shuffle(self.pixels(features.float()), 2)[:, :, : self.shape[1], : self.shape[2]].tanh()


def fast_trunk(shape: Shape, width: int) -> tuple[nn.Sequential, int]:
    """Strided convolutions under spectral norm."""
    widths = [shape[0], *(channels for channels, _, _ in _levels(shape, width))]
    stages = [nn.Sequential(spectral(nn.Conv2d(a, b, 4, 2, 1)), nn.LeakyReLU(0.2)) for a, b in pairwise(widths)]
    return nn.Sequential(*stages, Flatten()), 0
