"""Rotation tasks that add a term to both players' losses: SS-GAN's and SS-DistGAN's."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

Features = Callable[[Tensor], Tensor]
"""A critic's features ``[V, B, d]`` of single images ``[V, B, C, H, W]``."""

TURNS = 4


def _turned(images: Tensor) -> Tensor:
    """``[4 B, C, H, W]``: every image upright, then every image after one, two and three quarter turns."""
    return torch.cat([images.rot90(turns, (2, 3)) for turns in range(TURNS)])


class Task(nn.Module):
    """A linear ``head`` on a critic's features, which is trained with the critic.

    It reads untransformed images only: after one of DAG's turns the right answer would be ambiguous.
    """

    def __init__(self, features: Features, head: nn.Module, critic_weight: float, generator_weight: float) -> None:
        super().__init__()
        self.features, self.head = features, head
        self.critic_weight, self.generator_weight = critic_weight, generator_weight

    def critic_term(self, real: Tensor, fake: Tensor) -> Tensor:
        raise NotImplementedError

    def generator_term(self, real: Tensor, fake: Tensor) -> Tensor:
        raise NotImplementedError

    def error(self, images: Tensor, classes: Tensor) -> Tensor:
        """The head's cross-entropy on ``images``."""
        return F.cross_entropy(self.head(self.features(images[None])[0]), classes)


class RotationTask(Task):
    """L_D += w_d CE(turned reals), L_G += w_g CE(turned fakes), on all turns of a quarter of the batch.

    Chen et al., "Self-Supervised GANs via Auxiliary Rotation Loss" (2019).
    """

    def critic_term(self, real: Tensor, fake: Tensor) -> Tensor:
        return self.critic_weight * self._turned_error(real)

    def generator_term(self, real: Tensor, fake: Tensor) -> Tensor:
        return self.generator_weight * self._turned_error(fake)

    def _turned_error(self, images: Tensor) -> Tensor:
        count = -(-len(images) // TURNS)
        return self.error(_turned(images[:count]), torch.arange(TURNS * count, device=images.device) // count)


class MulticlassTask(Task):
    """Five classes, of which the last is "fake" (Tran et al., "Self-supervised GAN", 2019).

    L_D += w_d CE(B of the 4B turned reals and B upright fakes), and
    L_G += w_g |CE(turned fakes) - CE(turned reals)|, on the same B choices of image and turn.
    """

    def critic_term(self, real: Tensor, fake: Tensor) -> Tensor:
        pool = torch.cat([_turned(real), fake.detach()])
        chosen = _draw(len(real), pool)
        return self.critic_weight * self.error(pool[chosen], chosen // len(real))

    def generator_term(self, real: Tensor, fake: Tensor) -> Tensor:
        reals = _turned(real)
        chosen = _draw(len(real), reals)
        with torch.no_grad():
            target = self.error(reals[chosen], chosen // len(real))
        return self.generator_weight * (self.error(_turned(fake)[chosen], chosen // len(real)) - target).abs()


def _draw(count: int, pool: Tensor) -> Tensor:
    """``count`` different indices into ``pool``."""
    return torch.rand(len(pool), device=pool.device).argsort()[:count]
