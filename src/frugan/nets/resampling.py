"""Convolutions that change resolution, each computed in its cheapest equal form."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


def _widened(kernel: Tensor) -> Tensor:
    """A 3x3 kernel convolved with a 2x2 box of ones, which makes it 4x4."""
    taps = kernel.permute(0, 2, 3, 1).contiguous()
    rows = F.pad(taps, (0, 0, 0, 0, 1, 0)) + F.pad(taps, (0, 0, 0, 0, 0, 1))
    return (F.pad(rows, (0, 0, 1, 0)) + F.pad(rows, (0, 0, 0, 1))).permute(0, 3, 1, 2)


class UpsampledConv(nn.Conv2d):
    """Nearest x2 and then a 3x3 convolution, as one transposed convolution with 4/9 of the work."""

    def __init__(self, inputs: int, outputs: int, bias: bool = True) -> None:
        super().__init__(inputs, outputs, 3, padding=1, bias=bias)

    def forward(self, features: Tensor) -> Tensor:
        kernel = _widened(self.weight.flip(2, 3).transpose(0, 1))
        return F.conv_transpose2d(features, kernel, self.bias, stride=2, padding=1)


class PooledConv(nn.Conv2d):
    """A 3x3 convolution and then a 2x2 average pool, as one strided convolution with 4/9 of the work."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, 3, padding=1)

    def forward(self, features: Tensor) -> Tensor:
        return F.conv2d(features, _widened(self.weight / 4), self.bias, stride=2, padding=1)


class StridedConv(nn.Conv2d):
    """A 5x5 convolution of stride 2. On 4x4 pixels or fewer, where most taps meet padding, it is one dense product."""

    def __init__(self, inputs: int, outputs: int, bias: bool = True) -> None:
        super().__init__(inputs, outputs, 5, 2, 2, bias=bias)

    def forward(self, features: Tensor) -> Tensor:
        height, width = features.shape[2:]
        if max(height, width) > 4 or self.bias is not None:
            return super().forward(features)
        matrix = _dense(self.weight.to(features.dtype), height, width)
        output = F.linear(features.permute(0, 2, 3, 1).flatten(1), matrix)
        return output.unflatten(1, (self.out_channels, (height + 1) // 2, -1)).contiguous(
            memory_format=torch.channels_last
        )


class StridedTranspose(nn.ConvTranspose2d):
    """The transpose of `StridedConv`, to ``size``. Outside training it stays a convolution, which exports smaller."""

    def __init__(self, inputs: int, outputs: int, size: tuple[int, int], bias: bool = True) -> None:
        super().__init__(inputs, outputs, 5, 2, 2, (1 - size[0] % 2, 1 - size[1] % 2), bias=bias)
        self.size = size

    def forward(self, features: Tensor) -> Tensor:  # type: ignore[override]
        if self.out_channels <= 4 and self.training:
            return self._by_blocks(features)
        if max(self.size) > 4 or self.bias is not None or not self.training:
            return super().forward(features)
        output = features.flatten(1) @ _dense(self.weight.to(features.dtype), *self.size)
        return output.unflatten(1, (*self.size, -1)).permute(0, 3, 1, 2)

    def _by_blocks(self, features: Tensor) -> Tensor:
        """A 3x3 convolution to 2x2 blocks of pixels: a transposed one is slow with so few outputs."""
        taps = F.pad(self.weight, (0, 1, 0, 1)).unflatten(3, (3, 2)).unflatten(2, (3, 2)).flip(2, 4)
        bias = None if self.bias is None else self.bias[:, None].expand(-1, 4).flatten()
        blocks = F.conv2d(features, taps.permute(1, 3, 5, 0, 2, 4).flatten(0, 2), bias, padding=1)
        return F.pixel_shuffle(blocks, 2)[:, :, : self.size[0], : self.size[1]]


def _dense(kernel: Tensor, height: int, width: int) -> Tensor:
    """The matrix of `StridedConv`, from (row, column, channel) of its input to (channel, row, column) of its output."""
    taps = kernel.permute(0, 2, 3, 1)
    windows = [
        F.pad(taps, (0, 0, column - 2, width - column - 3, row - 2, height - row - 3))
        for row in range(0, height, 2)
        for column in range(0, width, 2)
    ]
    return torch.stack(windows, dim=1).flatten(2).flatten(0, 1)
