"""A critic is a trunk, shared by all views, and one head for each."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from frugan.nets.layers import PerView, spectral


class Heads(nn.Module):
    """``count`` linear heads, with class projection: C_k(h, y) = w_k . h + b_k + e(y) . h.

    Features ``[V, B, P, F]`` give float32 scores ``[V, B, P]``. One embedding e serves all heads, as in DAG's code.
    With it alone a critic cannot tell a turned 6 from a 9, so ``own_projection`` gives each head another of its own.
    Under spectral norm each head is normalised by itself, or more heads would mean weaker ones.
    """

    def __init__(
        self, features: int, count: int, classes: int = 0, *, normalised: bool = False, own_projection: bool = False
    ) -> None:
        super().__init__()
        self.normalised = normalised
        self.weight = nn.Parameter(torch.randn(count, features) * features**-0.5)
        self.bias = nn.Parameter(torch.zeros(count))
        self.projection = nn.Embedding(classes, features) if classes else None
        if self.projection is not None:
            nn.init.normal_(self.projection.weight, std=0.1 * features**-0.5)
            if normalised:
                spectral(self.projection)
        self.own = nn.Embedding(classes, count * features) if classes and own_projection and count > 1 else None
        if self.own is not None:
            nn.init.zeros_(self.own.weight)

    def forward(self, features: Tensor, heads: Tensor, labels: Tensor | None = None) -> Tensor:
        weight = self.weight.index_select(0, heads)
        direction = (F.normalize(weight, dim=1) if self.normalised else weight)[:, None]
        if self.projection is not None and labels is not None:
            direction = direction + self.projection(labels)
            if self.own is not None:
                rows = labels * len(self.weight) + heads[:, None]
                direction = direction + F.embedding(rows, self.own.weight.view(-1, weight.shape[1]))
        return (features * direction[:, :, None]).sum(-1) + self.bias.index_select(0, heads)[:, None, None]


class HeadedCritic(nn.Module):
    """A `frugan.types.Critic` from a trunk, which maps images ``[N, C, H, W]`` to features ``[N, P, F]``."""

    def __init__(self, trunk: nn.Module, heads: Heads) -> None:
        super().__init__()
        self.trunk = trunk
        self.heads = heads

    def forward(self, images: Tensor, heads: Tensor, labels: Tensor | None = None) -> Tensor:
        return self.heads(by_view(self.trunk, images), heads, labels)

    def features(self, images: Tensor, *, pooled: bool = False) -> Tensor:
        """``[V, B, d]``: the last feature map, flattened, or if ``pooled`` what the heads read.

        A sequential trunk's last layer is its pooling.
        """
        whole = pooled or not isinstance(self.trunk, nn.Sequential)
        return by_view(self.trunk if whole else self.trunk[:-1], images).flatten(2)  # type: ignore[index]


def by_view(network: nn.Module, images: Tensor) -> Tensor:
    """``network`` on all of ``images`` ``[V, B, C, H, W]`` in one call, with batch statistics kept for each view."""
    layers = [layer for layer in network.modules() if isinstance(layer, PerView)]
    for layer in layers:
        layer.views = len(images)
    output = network(images.flatten(0, 1).contiguous(memory_format=torch.channels_last))
    for layer in layers:
        layer.views = 1
    return output.unflatten(0, images.shape[:2])  # type: ignore[no-any-return]
