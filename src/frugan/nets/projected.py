"""A critic on frozen ImageNet features, after Sauer et al., "Projected GANs Converge Faster" (2021).

It departs from theirs to suit a CPU: the first three stages of a ResNet-18, and in place of random mixing one learned
1x1 layer, with DAG's heads on every position. The deep form adds the fourth stage, and a critic of each whole map.
"""

from collections.abc import Sequence
from itertools import zip_longest
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_weights

from frugan.nets.blocks import Shape, output_shape
from frugan.nets.critic import HeadedCritic, Heads
from frugan.nets.fast import WithSpread
from frugan.nets.layers import spectral
from frugan.pretrained import Pretrained, as_rgb

RESNET = "resnet18.a1_in1k"
RESNET_TERMS = "Apache-2.0, trained on ImageNet-1k; it served as a critic, and none of its weights are in this model"
SMALLEST_SIDE = 28
"""Smaller images are enlarged."""
WIDTHS = (64, 128, 256, 512)
HIDDEN = 128


class _Frozen(nn.Module):
    """A convolution with its BatchNorm folded in. Its weights are not stored with a run."""

    weight: Tensor
    bias: Tensor

    def __init__(self, conv: Any, norm: Any) -> None:
        super().__init__()
        self.stride, self.padding = conv.stride, conv.padding
        folded = fuse_conv_bn_weights(
            conv.weight, None, norm.running_mean, norm.running_var, norm.eps, norm.weight, norm.bias
        )
        for name, tensor in zip(("weight", "bias"), folded, strict=True):
            self.register_buffer(name, tensor.detach(), persistent=False)

    def forward(self, features: Tensor) -> Tensor:
        return F.conv2d(features, self.weight, self.bias, self.stride, self.padding)


class _Stem(_Frozen):
    """The 7x7 convolution of stride 2 as an equal 4x4 one on 2x2 blocks, whose backward pass is far quicker."""

    def __init__(self, conv: Any, norm: Any) -> None:
        super().__init__(conv, norm)
        self.weight, self.stride, self.padding = F.pixel_unshuffle(F.pad(self.weight, (1, 0, 1, 0)), 2), 1, 0

    def forward(self, features: Tensor) -> Tensor:
        height, width = features.shape[2:]
        blocks = F.pixel_unshuffle(F.pad(features, (4, 2 + width % 2, 4, 2 + height % 2)), 2)
        return F.max_pool2d(super().forward(blocks.contiguous(memory_format=torch.channels_last)), 3, 2, 1).relu()


class _Block(nn.Module):
    def __init__(self, block: Any) -> None:
        super().__init__()
        self.first, self.second = _Frozen(block.conv1, block.bn1), _Frozen(block.conv2, block.bn2)
        self.skip = nn.Identity() if block.downsample is None else _Frozen(*block.downsample)

    def forward(self, features: Tensor) -> Tensor:
        return self.second(self.first(features).relu_()).add_(self.skip(features)).relu_()


class FrozenFeatures(nn.Module):
    """Images in [-1, 1], enlarged ``zoom`` times, to feature maps that are standardised on real images."""

    gain: Tensor
    offset: Tensor
    means: Tensor
    scales: Tensor

    def __init__(self, resnet: Pretrained, zoom: int = 1, deep: bool = False) -> None:
        super().__init__()
        network, self.zoom = resnet.network, zoom
        self.stem = _Stem(network.conv1, network.bn1)
        last = [network.layer3, network.layer4[:1]] if deep else [network.layer3[:1]]
        stages = [network.layer1, network.layer2, *last]
        self.widths = WIDTHS[: len(stages)]
        self.stages = nn.ModuleList(nn.Sequential(*map(_Block, stage)) for stage in stages)
        self.register_buffer("gain", 0.5 / resnet.std, persistent=False)
        self.register_buffer("offset", (0.5 - resnet.mean) / resnet.std, persistent=False)
        self.register_buffer("means", torch.zeros(sum(self.widths), 1, 1))
        self.register_buffer("scales", torch.ones(sum(self.widths), 1, 1))

    def raw(self, images: Tensor) -> list[Tensor]:
        """The network's own feature maps."""
        images = torch.addcmul(self.offset, as_rgb(images), self.gain)
        if self.zoom > 1:
            images = F.interpolate(images, scale_factor=self.zoom, mode="bilinear")
        features = self.stem(images)
        return [features := stage(features) for stage in self.stages]

    @torch.no_grad()
    def standardise(self, real: Tensor) -> None:
        """Measure each channel on ``real``. One that these images hardly excite is not amplified without bound."""
        maps = self.raw(real)
        self.means.copy_(torch.cat([each.mean((0, 2, 3)) for each in maps])[:, None, None])
        self.scales.copy_(torch.cat([1 / (each.std((0, 2, 3)) + 0.2 * each.std()) for each in maps])[:, None, None])

    def forward(self, images: Tensor) -> list[Tensor]:
        parts = zip(self.raw(images), self.means.split(self.widths), self.scales.split(self.widths), strict=True)
        return [(each - mean.to(each.dtype)) * scale.to(each.dtype) for each, mean, scale in parts]


class FeatureCritic(nn.Module):
    """Scores each position of feature maps of ``shapes``, and if ``deep`` each whole map: a list of ``[V, B, P]``."""

    def __init__(self, shapes: Sequence[Shape], heads: int, classes: int, deep: bool = False) -> None:
        super().__init__()
        self.layers = nn.ModuleList(spectral(nn.Conv2d(shape[0], HIDDEN, 1)) for shape in shapes)
        self.heads = nn.ModuleList(Heads(HIDDEN, heads, classes, own_projection=True) for _ in shapes)
        self.towers = nn.ModuleList(_tower((HIDDEN, *shape[1:]), heads, classes) for shape in shapes if deep)

    def forward(self, maps: Sequence[Tensor], heads: Tensor, labels: Tensor | None) -> list[Tensor]:
        scores = []
        for features, layer, scorer, tower in zip_longest(maps, self.layers, self.heads, self.towers):
            hidden = F.leaky_relu_(layer(features), 0.2).unflatten(0, (len(heads), -1))
            scores.append(scorer(hidden.permute(0, 1, 3, 4, 2).flatten(2, 3), heads, labels))
            if tower is not None:
                scores.append(tower(hidden, heads, labels))
        return scores


def _tower(shape: Shape, heads: int, classes: int) -> HeadedCritic:
    """Strided convolutions down to 4x4 at most. A critic of single positions cannot see layout or variety."""
    trunk, side = nn.Sequential(), max(shape[1:])
    while side > 4:
        trunk.extend([spectral(nn.Conv2d(HIDDEN, HIDDEN, 3, 2, 1)), nn.LeakyReLU(0.2, inplace=True)])
        side = -(-side // 2)
    trunk.append(WithSpread())
    return HeadedCritic(trunk, Heads(output_shape(trunk, shape)[-1], heads, classes, own_projection=True))
