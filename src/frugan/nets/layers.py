"""Normalisation layers whose result does not depend on how critic calls are fused."""

from typing import TypeVar

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils import parametrize

from frugan.types import Stepped

Layer = TypeVar("Layer", bound=nn.Module)


class PerView(nn.Module):
    """A layer that mixes samples. Its input holds ``views`` equal runs of samples, which it must keep apart."""

    views: int = 1


class GroupedBatchNorm(PerView):
    """Training-mode BatchNorm with statistics for each view, and one scale and shift for all."""

    def __init__(self, channels: int, eps: float = 1e-5) -> None:
        super().__init__()
        self.eps = eps
        self.weight = nn.Parameter(torch.ones(channels))
        self.bias = nn.Parameter(torch.zeros(channels))

    def forward(self, features: Tensor) -> Tensor:
        # One group norm over tall images would need no copy, but its backward pass is 20 times slower on a CPU.
        views = [
            F.batch_norm(view, None, None, self.weight, self.bias, training=True, eps=self.eps)
            for view in features.chunk(self.views)
        ]
        return views[0] if self.views == 1 else torch.cat(views)


class SpectralNorm(Stepped):
    """Divides a weight by its largest singular value (Miyato et al., 2018).

    The power iteration advances once for each optimiser step, not for each call, so that fused, looped and
    penalty passes all see the same weight.
    """

    left: Tensor
    right: Tensor

    def __init__(self, weight: Tensor) -> None:
        super().__init__()
        rows, columns = _matrix(weight).shape
        self.register_buffer("left", F.normalize(torch.randn(rows), dim=0))
        self.register_buffer("right", torch.zeros(columns))
        self._weight = [weight]  # in a list, as the parameter belongs to its layer
        for _ in range(8):
            self.after_step()

    @torch.no_grad()
    def after_step(self) -> None:
        self.right.copy_(_power_step(self._weight[0], self.left)[0])

    def forward(self, weight: Tensor) -> Tensor:
        with torch.autocast(weight.device.type, enabled=False):
            if self.training:
                return weight / (self.left @ (_matrix(weight) @ self.right))
            # The vectors of an averaged network are averages too, and no longer singular vectors of its weight.
            right = F.normalize(self.left @ _matrix(weight), dim=0)
            return weight / (_matrix(weight) @ right).square().sum().sqrt()


class UnitConv(nn.Conv2d, Stepped):
    """A convolution whose weight is scaled back to spectral norm 1 after each optimiser step.

    Unlike `SpectralNorm` it costs a call nothing, and the weight cannot outgrow its learning rate.
    """

    left: Tensor

    def __init__(self, inputs: int, outputs: int, kernel: int, stride: int = 1, padding: int = 0) -> None:
        super().__init__(inputs, outputs, kernel, stride, padding)
        nn.init.zeros_(self.get_parameter("bias"))
        self.register_buffer("left", F.normalize(torch.randn(outputs), dim=0))
        for _ in range(8):
            self.after_step()

    @torch.no_grad()
    def after_step(self) -> None:
        self.weight.div_(_power_step(self.weight, self.left)[1])


def _power_step(weight: Tensor, left: Tensor) -> tuple[Tensor, Tensor]:
    """Advance the left singular vector in place, and return the right one and the singular value."""
    matrix = _matrix(weight)
    right = F.normalize(left @ matrix, dim=0)
    image = matrix @ right
    size = torch.linalg.vector_norm(image).clamp(min=1e-12)
    torch.div(image, size, out=left)
    return right, size


def _matrix(weight: Tensor) -> Tensor:
    return weight.movedim(1, -1).flatten(1)


def spectral(layer: Layer) -> Layer:
    """``layer`` with its weight spectrally normalised. Initialise the weight first."""
    weight = layer.get_parameter("weight")
    parametrize.register_parametrization(layer, "weight", SpectralNorm(weight))
    return layer
