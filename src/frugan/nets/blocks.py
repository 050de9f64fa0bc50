"""The pieces that the papers' networks share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from frugan.nets.layers import spectral

Shape = tuple[int, int, int]
"""Channels, height, width."""
Size = tuple[int, int]
Network = TypeVar("Network", bound=nn.Module)

_WEIGHTED = (nn.Conv2d, nn.ConvTranspose2d, nn.Linear)


def pyramid(shape: Shape, levels: int) -> list[Size]:
    """The sizes that a generator passes through, smallest first. Halves round up, so any size can be reached."""
    return [(-(-shape[1] // 2**level), -(-shape[2] // 2**level)) for level in range(levels, -1, -1)]


def initialised(network: Network, scheme: Callable[[Tensor], object], *, normalised: bool = False) -> Network:
    """``network`` with weights drawn by ``scheme``, zero biases and, if ``normalised``, spectral norm throughout."""
    for layer in [layer for layer in network.modules() if isinstance(layer, _WEIGHTED)]:
        scheme(layer.weight)
        if layer.bias is not None:
            nn.init.zeros_(layer.bias)
        if normalised:
            spectral(layer)
    return network


def small_normal(weight: Tensor) -> Tensor:
    return nn.init.normal_(weight, std=0.02)


@contextmanager
def untracked(network: nn.Module) -> Iterator[None]:
    """Keep the passes made inside from moving the running statistics that ``network`` samples with."""
    momenta = {layer: layer.momentum for layer in network.modules() if isinstance(layer, nn.BatchNorm2d)}
    for layer in momenta:
        layer.momentum = 0.0
    try:
        yield
    finally:
        for layer, momentum in momenta.items():
            layer.momentum = momentum


class Conditioned(nn.Module):
    """A layer that takes a condition, such as the labels, beside its input."""


class Chain(nn.Sequential, Conditioned):
    """Layers in a row. The condition goes to those that take one."""

    def forward(self, features: Tensor, labels: Tensor | None = None) -> Tensor:
        for layer in self:
            features = layer(features, labels) if isinstance(layer, Conditioned) else layer(features)
        return features


class ConditionalBatchNorm(Conditioned):
    """BatchNorm whose gain and shift depend on the condition: ``modulation`` maps it to ``[B, 2 * channels]``."""

    def __init__(self, channels: int, modulation: nn.Module) -> None:
        super().__init__()
        self.norm = nn.BatchNorm2d(channels, affine=False)
        self.modulation = modulation

    def forward(self, features: Tensor, condition: Tensor) -> Tensor:
        gain, shift = self.modulation(condition)[:, :, None, None].to(features.dtype).chunk(2, dim=1)
        return torch.addcmul(shift, self.norm(features), 1 + gain)


def class_norm(channels: int, classes: int) -> nn.Module:
    """A generator's BatchNorm, with a gain and a shift for each class if there are classes."""
    if not classes:
        return nn.BatchNorm2d(channels)
    table = nn.Embedding(classes, 2 * channels)
    nn.init.zeros_(table.weight)
    return ConditionalBatchNorm(channels, table)


class Stem(nn.Linear):
    """A dense layer from the latent to the first feature map."""

    def __init__(self, latent: int, channels: int, size: Size, bias: bool = True) -> None:
        super().__init__(latent, channels * size[0] * size[1], bias=bias)
        self.size = size

    def forward(self, latent: Tensor) -> Tensor:
        return super().forward(latent).unflatten(1, (*self.size, -1)).permute(0, 3, 1, 2)


class Crop(nn.Module):
    """Drops the extra row or column that doubling gives on the way to an odd size."""

    def __init__(self, size: Size) -> None:
        super().__init__()
        self.size = size

    def forward(self, features: Tensor) -> Tensor:
        if features.shape[2:] == self.size:
            return features
        return features[:, :, : self.size[0], : self.size[1]].contiguous(memory_format=torch.channels_last)


class Output(nn.Module):
    """The last layer and its squashing to [-1, 1], in float32 under any autocast: bfloat16 has 8 bits of depth.

    ``slope=0.5`` is a sigmoid in these units, as 2 sigmoid(t) - 1 = tanh(t / 2).
    """

    def __init__(self, layer: nn.Module, slope: float = 1.0) -> None:
        super().__init__()
        self.layer, self.slope = layer, slope

    def forward(self, features: Tensor) -> Tensor:
        with torch.autocast(features.device.type, enabled=False):
            return torch.tanh(self.layer(features.to(next(self.parameters()).dtype)) * self.slope)


class Flatten(nn.Module):
    """Ends a trunk with the whole feature map as one patch."""

    def forward(self, features: Tensor) -> Tensor:
        return features.permute(0, 2, 3, 1).flatten(1)[:, None]


class SumPool(nn.Module):
    """Ends a trunk with the sum over positions as one patch."""

    def forward(self, features: Tensor) -> Tensor:
        return features.sum((2, 3), dtype=torch.promote_types(features.dtype, torch.float32))[:, None]


class Attention(nn.Module):
    """h + gamma O(softmax(Q(r) K(r)^T) V(h)): the map of reference r, applied to h (Zhang et al., 2019).

    Without a reference it is self-attention. Keys and values are max-pooled to at most ``side`` a side, and by at
    least ``pool``. It is written with plain products, as fused attention has no second derivative for penalties.
    """

    def __init__(
        self, channels: int, *, gamma: float = 0.0, pool: int = 2, side: int = 32, scaled: bool = False
    ) -> None:
        super().__init__()
        narrow, half = max(channels // 8, 1), max(channels // 2, 1)
        self.query, self.key = (nn.Conv2d(channels, narrow, 1, bias=False) for _ in range(2))
        self.value = nn.Conv2d(channels, half, 1, bias=False)
        self.output = nn.Conv2d(half, channels, 1, bias=False)
        self.gamma = nn.Parameter(torch.tensor(gamma))
        self.pool, self.side, self.scale = pool, side, narrow**-0.5 if scaled else 1.0

    def forward(self, features: Tensor, reference: Tensor | None = None) -> Tensor:
        reference = features if reference is None else reference
        height, width = features.shape[2:]
        pool = max(self.pool, -(-max(height, width) // self.side))
        query = self.query(reference).flatten(2).mT * self.scale
        key, value = (
            F.max_pool2d(projected, pool, ceil_mode=True).flatten(2)
            for projected in (self.key(reference), self.value(features))
        )
        attended = (query @ key).softmax(-1) @ value.mT
        return features + self.gamma * self.output(attended.unflatten(1, (height, width)).permute(0, 3, 1, 2))


class UniformPrior(nn.Module):
    """Feeds ``decoder`` U(-1, 1) latents, made from standard normal noise by its distribution function."""

    def __init__(self, decoder: nn.Module) -> None:
        super().__init__()
        self.decoder = decoder

    @staticmethod
    def latent(noise: Tensor) -> Tensor:
        return torch.erf(noise * 0.5**0.5)

    def forward(self, noise: Tensor, labels: Tensor | None = None) -> Tensor:
        return self.decoder(self.latent(noise), labels)


@torch.no_grad()
def output_shape(network: nn.Module, shape: Shape) -> torch.Size:
    """What ``network`` makes of one image of ``shape``."""
    return network(torch.zeros(2, *shape)).shape[1:]  # type: ignore[no-any-return]
