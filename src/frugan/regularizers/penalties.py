"""Penalties on the critic's slope.

They differentiate each view's own head with respect to the critic's input, after augmentation and pairing, so a pair
has one norm over both images. A patch critic's scores are averaged first.
"""

import torch
from torch import Tensor

from frugan.regularizers.base import Regularizer, Sides
from frugan.regularizers.queries import Answer, Query


class GradientPenalty(Regularizer):
    """E (|dC/du| - 1)^2 at u = e * real input + (1 - e) * fake input, with e ~ U(0, 1) (Gulrajani et al., 2017).

    For ComGAN that interpolates between the two orders of a pair.
    """

    name = "gradient_penalty"

    def __init__(self, weight: float = 10.0, *, every: int = 1) -> None:
        super().__init__(weight, every=every)

    def queries(self, sides: Sides) -> list[Query]:
        real, fake = sides.real_input.images, sides.fake_input.images
        share = torch.rand(*real.shape[:2], *[1] * (real.ndim - 2), device=real.device, dtype=real.dtype)
        return [Query(fake.lerp(real, share), sides.real_input.labels, wants_slope=True)]

    def forward(self, real: Answer, fake: Answer, further: list[Answer], heads: Tensor) -> Tensor:
        return (torch.linalg.vector_norm(further[0].gradient, dim=2) - 1).square().mean(1)  # type: ignore[no-any-return]


class R1(Regularizer):
    """gamma/2 * E |dC/dx|^2 at the reals (Mescheder et al., 2018), from the loss's own forward pass."""

    name = "r1"
    slopes = ("real",)

    def __init__(self, gamma: float = 1.0, *, every: int = 1) -> None:
        super().__init__(gamma / 2, every=every)

    def forward(self, real: Answer, fake: Answer, further: list[Answer], heads: Tensor) -> Tensor:
        gradient = (real if "real" in self.slopes else fake).gradient
        assert gradient is not None
        return gradient.square().sum(2).mean(1)


class R2(R1):
    """`R1` at the fakes."""

    name = "r2"
    slopes = ("fake",)
