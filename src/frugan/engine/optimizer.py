"""The optimiser of one phase, with all its state in buffers, so that it is saved and captured like a network."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.optim.adam import adam


class Optimizer(nn.Module):
    """PyTorch's fused Adam on the trainable parameters of ``module``."""

    rate: Tensor

    def __init__(self, module: nn.Module, rate: float, betas: tuple[float, float]) -> None:
        super().__init__()
        named = {name: weight for name, weight in module.named_parameters() if weight.requires_grad}
        self.trained: list[Tensor] = list(named.values())
        self.base_rate, self.betas = rate, betas
        device = self.trained[0].device
        self.register_buffer("rate", torch.tensor(rate, device=device), persistent=False)
        self.means = [self._slot(name, "mean", torch.zeros_like(weight)) for name, weight in named.items()]
        self.squares = [self._slot(name, "square", torch.zeros_like(weight)) for name, weight in named.items()]
        self.counts = [self._slot(name, "count", torch.zeros((), device=device)) for name in named]

    def scale(self, factor: float) -> None:
        """Set the learning rate to ``factor`` times its base."""
        self.rate.fill_(self.base_rate * factor)

    def laid_out(self, gradients: Sequence[Tensor]) -> list[Tensor]:
        """Fused kernels walk memory in order, and would silently mismatch a gradient with other strides."""
        return [
            gradient if gradient.stride() == weight.stride() else torch.empty_like(weight).copy_(gradient)
            for gradient, weight in zip(gradients, self.trained, strict=True)
        ]

    def step(self, gradients: Sequence[Tensor]) -> None:
        """Update `trained`, given one gradient for each."""
        adam(
            self.trained,
            self.laid_out(gradients),
            self.means,
            self.squares,
            [],
            self.counts,
            fused=True,
            amsgrad=False,
            beta1=self.betas[0],
            beta2=self.betas[1],
            lr=self.rate,
            weight_decay=0.0,
            eps=1e-8,
            maximize=False,
        )

    def _slot(self, parameter: str, kind: str, tensor: Tensor) -> Tensor:
        self.register_buffer(f"{parameter.replace('.', '/')}/{kind}", tensor)
        return tensor
