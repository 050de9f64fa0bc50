"""A second game, on frozen pretrained features, that adds a term to both players' losses."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from frugan.adversary import Adversary, Scored
from frugan.augment import Shift, Views
from frugan.types import Batch


class Projected(nn.Module):
    """The plain game of ``adversary``'s loss and augmentation, between ``critic`` and the generator, on ``features``.

    The frozen network is most of the cost, so fakes that come with their graph pass through it once for both players.
    ``shift`` moves its images at random, for an adversary that does not: it overfits quickly on a fixed grid.
    """

    def __init__(
        self, features: nn.Module, critic: nn.Module, adversary: Adversary, weight: float, shift: bool
    ) -> None:
        super().__init__()
        self.features, self.critic, self.weight, self.loss = features, critic, weight, adversary.loss
        self._draw: Callable[..., Views] = adversary.augmentation.draw
        self.shift = Shift() if shift else nn.Identity()
        self._kept: list[tuple[Views, list[Tensor]]] = []

    def critic_term(self, batch: Batch, fake: Tensor) -> Tensor:
        views = self._draw(fake, "d")
        reals, fakes = self._maps(views.real(batch.real)), self._maps(views.fake(fake))
        self._kept = [(views, fakes)] if fake.requires_grad else []
        both = [torch.cat([real, fake.detach()]) for real, fake in zip(reals, fakes, strict=True)]
        labels = None if batch.labels is None else views.spread(batch.labels).repeat(2, 1)
        scales = [Scored(views, *scores.chunk(2)) for scores in self.critic(both, views.heads.repeat(2), labels)]
        return self._mean(scales, self.loss.d_real, self.loss.d_fake)

    def generator_term(self, batch: Batch, fake: Tensor) -> Tensor:
        if self._kept:
            views, fakes = self._kept.pop()
        else:
            views = self._draw(fake, "g")
            fakes = self._maps(views.fake(fake))
        labels = None if batch.labels is None else views.spread(batch.labels)
        scales = [Scored(views, None, scores) for scores in self.critic(fakes, views.heads, labels)]
        return self.weight * self._mean(scales, self.loss.g_real, self.loss.g_fake)

    def _maps(self, images: Tensor) -> list[Tensor]:
        return self.features(self.shift(images.flatten(0, 1)))

    @staticmethod
    def _mean(scales: list[Scored], on_real: Callable, on_fake: Callable) -> Tensor:
        return scales[0].views.total(torch.stack([scale.branch_losses(on_real, on_fake) for scale in scales]).mean(0))
