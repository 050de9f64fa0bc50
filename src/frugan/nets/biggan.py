"""BigGAN: the CIFAR form that DAG and DiffAugment use up to 32 px, and that of Brock et al. (2019) above."""

import math

import torch
from torch import Tensor, nn

from frugan.errors import FruganError
from frugan.nets.blocks import (
    Attention,
    Chain,
    ConditionalBatchNorm,
    Shape,
    Stem,
    SumPool,
    initialised,
    pyramid,
    small_normal,
)
from frugan.nets.resnet import down_blocks, resnet_generator, to_image, up_blocks

_EMBEDDING = 128


def _levels(shape: Shape) -> int:
    return max(4, round(math.log2(min(shape[1:]) / 4)))


def _is_small(shape: Shape) -> bool:
    return min(shape[1:]) <= 32


class BigGenerator(nn.Module):
    """One class embedding for all layers, a slice of the latent for each block, and self-attention at 64 px."""

    def __init__(self, shape: Shape, latent: int, classes: int, width: int) -> None:
        super().__init__()
        levels = _levels(shape)
        self.slice = latent // (levels + 1)
        if not self.slice:
            raise FruganError(
                f"BigGAN feeds each block a part of the latent: set --model.latent to {levels + 1} or more"
            )
        widths = [width * max(16 >> max(level - 1, 0), 1) for level in range(levels + 1)]
        condition = self.slice + (_EMBEDDING if classes else 0)

        def norm(channels: int) -> nn.Module:
            return ConditionalBatchNorm(channels, nn.Linear(condition, 2 * channels, bias=False))

        self.embedding = nn.Embedding(classes, _EMBEDDING) if classes else None
        self.stem = Stem(latent - levels * self.slice, widths[0], pyramid(shape, levels)[0])
        self.blocks = nn.ModuleList(Chain(block) for block in up_blocks(shape, widths, norm))
        self.blocks[3].append(Attention(widths[4]))  # type: ignore[operator]
        self.output = nn.Sequential(*to_image(widths[-1], shape[0]))
        initialised(self, nn.init.orthogonal_, normalised=True)
        if self.embedding is not None:
            nn.init.orthogonal_(self.embedding.weight)

    def forward(self, noise: Tensor, labels: Tensor | None = None) -> Tensor:
        first, *slices = noise.split([self.stem.in_features, *[self.slice] * len(self.blocks)], dim=1)
        shared = [] if self.embedding is None else [self.embedding(labels)]
        features = self.stem(first)
        for block, own in zip(self.blocks, slices, strict=True):
            features = block(features, torch.cat([*shared, own], dim=1))
        return self.output(features)


def biggan_generator(shape: Shape, latent: int, classes: int, width: int) -> nn.Module:
    """Up to 32 px, the residual generator with spectral norm; above, `BigGenerator`."""
    if _is_small(shape):
        return resnet_generator(shape, latent, classes, width, scheme=small_normal, normalised=True)
    return BigGenerator(shape, latent, classes, width)


def biggan_trunk(shape: Shape, width: int) -> nn.Sequential:
    """Up to 32 px, four blocks of 4 x width; above, doubling widths, with self-attention if a block ends near 64 px."""
    if _is_small(shape):
        blocks = down_blocks(shape[0], [4 * width] * 4, 2)
        return initialised(nn.Sequential(*blocks, nn.ReLU(), SumPool()), small_normal, normalised=True)
    levels = _levels(shape)
    widths = [width * min(2**level, 16) for level in range(levels + 1)]
    blocks = down_blocks(shape[0], widths, levels)
    if levels > 4:
        blocks[levels - 5] = nn.Sequential(blocks[levels - 5], Attention(widths[levels - 5]))
    return initialised(nn.Sequential(*blocks, nn.ReLU(), SumPool()), nn.init.orthogonal_, normalised=True)
