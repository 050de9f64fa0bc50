"""The interface between an augmentation and the objective."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from frugan.types import Player


@dataclass(frozen=True)
class Views:
    """One draw of V views. Each holds the whole batch or, in sampled mode, one of V equal blocks of it."""

    real: Callable[[Tensor], Tensor]
    """Real images ``[B, C, H, W]`` to ``[V, b, C, H, W]``."""
    fake: Callable[[Tensor], Tensor]
    """The same for fakes."""
    heads: Tensor
    """``[V]``: the head that scores each view."""
    weights: Tensor
    """``[V]``: each view's weight in the objective."""
    blocks: int = 1
    """How many blocks the batch is cut into."""

    def spread(self, values: Tensor) -> Tensor:
        """``[B, ...]`` laid out as ``[V, b, ...]``, untransformed: labels, for example."""
        return spread(values, self.blocks, len(self.heads))

    def total(self, per_view: Tensor) -> Tensor:
        """The weighted sum of one value for each view."""
        return (per_view * self.weights).sum()


def spread(values: Tensor, blocks: int, views: int) -> Tensor:
    """``values`` cut into ``blocks``; a single block is repeated for every view, without a copy."""
    cut = values.unflatten(0, (blocks, -1))
    return cut if blocks == views else cut.expand(views, *values.shape)


class Augmentation(nn.Module):
    """One view and one head. By itself it changes nothing; a random augmentation overrides `forward`."""

    num_heads = 1

    @property
    def reads_scores(self) -> bool:
        """Whether it steers itself by the sign of the real scores, through `observe`."""
        return False

    def forward(self, images: Tensor) -> Tensor:
        """``images`` ``[B, C, H, W]``, each augmented afresh."""
        return images

    def draw(self, like: Tensor, player: Player, neighbours: int = 1) -> Views:
        """The views of one loss for a batch such as ``like``. Runs of ``neighbours`` images stay together."""
        heads = torch.zeros(1, dtype=torch.long, device=like.device)
        return Views(self._view, self._view, heads, torch.ones(1, device=like.device))

    def observe(self, real_scores: Tensor, images: int) -> None:
        """Take note of one critic step's scores, measured from neutral, on a batch of so many real ``images``."""

    def check_size(self, height: int, width: int) -> None:
        """Refuse images that leave nothing to apply."""

    def _view(self, images: Tensor) -> Tensor:
        return self(images)[None]  # type: ignore[no-any-return]


def summed_over_processes(values: Tensor) -> Tensor:
    """``values``, summed in place over all processes if there are several."""
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        torch.distributed.all_reduce(values)
    return values
