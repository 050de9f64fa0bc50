"""LeCam regularisation (Tseng et al., "Regularizing GANs under Limited Data", 2021)."""

import torch
import torch.nn.functional as F
from torch import Tensor

from frugan.augment.views import summed_over_processes
from frugan.formulations import Formulation
from frugan.losses import Loss
from frugan.regularizers.base import Regularizer
from frugan.regularizers.queries import Answer


class LeCam(Regularizer):
    """E max(0, C(x) - m_g)^2 + E max(0, m_d - C(g))^2, where m_d and m_g are moving averages of the scores.

    The max follows the reference code; the paper's formula has none. Each head has its own averages. For the first
    ``start`` critic steps they follow the batch means, and the term is 0.
    """

    name = "lecam"
    means: Tensor
    steps: Tensor

    def __init__(self, weight: float = 0.3, *, decay: float = 0.99, start: int = 1000) -> None:
        super().__init__(weight)
        self.decay, self.start = decay, start

    def attach(self, loss: Loss, formulation: Formulation, num_heads: int) -> None:
        self.register_buffer("means", torch.full((num_heads, 2), loss.neutral))
        self.register_buffer("steps", torch.zeros((), dtype=torch.long))

    def forward(self, real: Answer, fake: Answer, further: list[Answer], heads: Tensor) -> Tensor:
        acts = self.steps >= self.start
        if self.training and torch.is_grad_enabled():
            self._track(real.scores.detach(), fake.scores.detach(), heads, acts)
        real_mean, fake_mean = self.means.index_select(0, heads)[:, :, None, None].unbind(1)
        excess = F.relu(real.scores - fake_mean).square() + F.relu(real_mean - fake.scores).square()
        return excess.mean((1, 2)) * acts

    def _track(self, real: Tensor, fake: Tensor, heads: Tensor, acts: Tensor) -> None:
        per_view = torch.stack([real, fake, torch.ones_like(real)], 1).mean((2, 3))
        owns = torch.arange(len(self.means), device=heads.device)[:, None] == heads
        sums, views = summed_over_processes((owns[:, :, None] * per_view).sum(1)).to(self.means.dtype).split(2, 1)
        self.means += (views > 0) * (1 - self.decay * acts.to(sums.dtype)) * (sums / views.clamp(min=1) - self.means)
        self.steps += 1
