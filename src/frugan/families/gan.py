"""The ordinary two-player game, conditional or not."""

import torch
from torch import Tensor, nn

from frugan.adversary import Adversary
from frugan.types import Batch, Family, Phase, Terms


class GAN(Family):
    """Phases D then G.

    With ``shared_pass`` G's phase reuses the fakes of D's last step and their graph. G has not changed in between,
    so its gradient is the one that a second pass on the same noise would give.
    """

    def __init__(
        self,
        generator: nn.Module,
        critic: nn.Module,
        adversary: Adversary,
        latent: int,
        critic_steps: int = 1,
        shared_pass: bool = True,
    ) -> None:
        super().__init__()
        self.generator, self.critic, self.adversary = generator, critic, adversary
        self.latent, self.neighbours = latent, adversary.neighbours
        self.critic_steps, self.shared_pass = critic_steps, shared_pass
        self._fakes: list[Tensor] = []

    def phases(self) -> list[Phase]:
        return [
            Phase("critic", self.critic, self.critic_loss, "d", self.critic_steps, periods=self.adversary.periods),
            Phase("generator", self.generator, self.generator_loss, "g", fresh=not self.shared_pass),
        ]

    def critic_loss(self, batch: Batch) -> Terms:
        with torch.set_grad_enabled(self.shared_pass):
            fake = self.generator(batch.noise, batch.labels)
        self._fakes = [fake] if self.shared_pass else []
        return self.adversary.discriminator_loss(self.critic, batch.real, fake, batch.labels, step=batch.step)

    def generator_loss(self, batch: Batch) -> Terms:
        fake = self._fakes.pop() if self._fakes else self.generator(batch.noise, batch.labels)
        second = None
        if self.adversary.needs_second_fake:
            with torch.no_grad():
                second = self.generator(torch.randn_like(batch.noise), batch.labels)
        return self.adversary.generator_loss(self.critic, batch.real, fake, batch.labels, second_fake=second)
