"""Critics whose branches share less than the whole trunk (the DAG paper's Table III)."""

from collections.abc import Iterable
from itertools import chain

import torch
from torch import Tensor, nn
from torch.func import functional_call

from frugan.nets.critic import HeadedCritic, by_view


def midpoint(trunk: nn.Sequential) -> int:
    """The index at which the second half of ``trunk``'s convolutional stages starts."""
    stages = [index for index, stage in enumerate(trunk) if any(weight.ndim == 4 for weight in stage.parameters())]
    return stages[len(stages) // 2]


class BranchedCritic(nn.Module):
    """A `frugan.types.Critic` with a ``shared`` stem, which may be empty, and a one-head critic for each branch.

    A view's weights are gathered on the device, so that heads drawn at random need no host read.
    """

    def __init__(self, shared: nn.Module, branches: Iterable[HeadedCritic]) -> None:
        super().__init__()
        self.shared = shared
        self.branches = nn.ModuleList(branches)

    def forward(self, images: Tensor, heads: Tensor, labels: Tensor | None = None) -> Tensor:
        states = [dict(chain(branch.named_parameters(), branch.named_buffers())) for branch in self.branches]
        chosen = {
            name: torch.stack([state[name] for state in states]).index_select(0, heads).unbind() for name in states[0]
        }
        only = heads.new_zeros(1)
        scores = []
        for view, features in enumerate(by_view(self.shared, images).split(1)):
            state = {name: values[view] for name, values in chosen.items()}
            inputs = (features, only, None if labels is None else labels[view : view + 1])
            scores.append(functional_call(self.branches[0], state, inputs))
        return torch.cat(scores)

    def features(self, images: Tensor, *, pooled: bool = False) -> Tensor:
        """As `HeadedCritic.features`, of the untransformed branch."""
        return self.branches[0].features(by_view(self.shared, images), pooled=pooled)  # type: ignore[operator, no-any-return]
