"""CycleGAN's residual translator and patch critic (Zhu et al., 2017)."""

from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from frugan.nets.blocks import Output, Shape, initialised, small_normal
from frugan.nets.resnet import Residual


class InstanceNorm(nn.Module):
    """Instance norm with no parameters.

    Training keeps channels-last memory, as a batch norm of each image. That kernel sums in float32, which is too coarse
    for the millions of pixels that a trained translator may be given.
    """

    def forward(self, features: Tensor) -> Tensor:
        if not self.training:
            return F.instance_norm(features)
        return torch.cat([F.batch_norm(image, None, None, training=True) for image in features.split(1)])


def _normed(conv: nn.Module) -> list[nn.Module]:
    return [conv, InstanceNorm()]


def _reflected(inputs: int, outputs: int, kernel: int, bias: bool = False) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, padding_mode="reflect", bias=bias)


class Translator(nn.Module):
    """Images of one domain to the other, at any size: 6 residual blocks if built for under 256 px, else 9."""

    def __init__(self, shape: Shape, width: int) -> None:
        super().__init__()
        widths = [width, 2 * width, 4 * width]
        layers = [*_normed(_reflected(shape[0], width, 7)), nn.ReLU(inplace=True)]
        for inputs, outputs in pairwise(widths):
            layers += [*_normed(nn.Conv2d(inputs, outputs, 3, 2, 1, bias=False)), nn.ReLU(inplace=True)]
        for _ in range(6 if min(shape[1:]) < 256 else 9):
            first, second = (_normed(_reflected(widths[-1], widths[-1], 3)) for _ in range(2))
            layers.append(Residual([*first, nn.ReLU(inplace=True), *second], []))
        for inputs, outputs in pairwise(widths[::-1]):
            layers += [*_normed(nn.ConvTranspose2d(inputs, outputs, 3, 2, 1, 1, bias=False)), nn.ReLU(inplace=True)]
        self.layers = initialised(
            nn.Sequential(*layers, Output(_reflected(width, shape[0], 7, bias=True))), small_normal
        )

    def forward(self, images: Tensor) -> Tensor:
        height, width = images.shape[2:]
        # Two halvings need a multiple of 4, and reflection needs 2 pixels to be left after them.
        rows, columns = (max(-side % 4, 8 - side) for side in (height, width))
        padded = F.pad(images, (0, columns, 0, rows), mode="replicate") if rows or columns else images
        return self.layers(padded.contiguous(memory_format=torch.channels_last))[:, :, :height, :width]


class TwoWay(nn.Module):
    """Both translators: ``directions[0]`` turns domain A into B, and ``directions[1]`` B into A."""

    def __init__(self, shape: Shape, width: int) -> None:
        super().__init__()
        self.directions = nn.ModuleList(Translator(shape, width) for _ in range(2))

    def forward(self, images: Tensor, labels: Tensor) -> Tensor:
        """Each image turned from its domain, ``labels``, into the other. For one known domain, call its direction."""
        from_a, from_b = (direction(images) for direction in self.directions)
        return torch.where(labels[:, None, None, None] == 0, from_a, from_b)


class Patches(nn.Module):
    """Ends a trunk with each 4x4 window as one patch, so that a linear head is the critic's last convolution."""

    def forward(self, features: Tensor) -> Tensor:
        padded = F.pad(features, (1, 1, 1, 1)).permute(0, 2, 3, 1)
        height, width = padded.shape[1] - 3, padded.shape[2] - 3
        taps = [padded[:, row : row + height, column : column + width] for row in range(4) for column in range(4)]
        return torch.cat(taps, dim=-1).flatten(1, 2)


def patch_trunk(shape: Shape, width: int) -> nn.Sequential:
    """The 70x70 patch critic. At width 64: 4x4 convs to 64, 128, 256 and 512 channels, the first three strided.

    Below 32 px only two are strided, or no patch would be left.
    """
    strided = 3 if min(shape[1:]) >= 32 else 2
    stages = [nn.Sequential(nn.Conv2d(shape[0], width, 4, 2, 1), nn.LeakyReLU(0.2, inplace=True))]
    for level in range(1, strided + 1):
        conv = nn.Conv2d(width << level - 1, width << level, 4, 2 if level < strided else 1, 1, bias=False)
        stages.append(nn.Sequential(*_normed(conv), nn.LeakyReLU(0.2, inplace=True)))
    return initialised(nn.Sequential(*stages, Patches()), small_normal)
