"""The ordinary two-player game, conditional or not."""

import torch
from torch import Tensor, nn

from frugan.adversary import Adversary
from frugan.families.projected import Projected
from frugan.families.self_supervision import Task
from frugan.types import Batch, Family, Phase, Terms


class GAN(Family):
    """Phases D then G. A self-supervised ``task`` adds a term to each; `projected` adds a phase and a term to G's.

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
        task: Task | None = None,
    ) -> None:
        super().__init__()
        self.generator, self.critic, self.adversary, self.task = generator, critic, adversary, task
        self.latent, self.neighbours = latent, adversary.neighbours
        self.critic_steps, self.shared_pass = critic_steps, shared_pass
        self.projected: Projected | None = None
        self._critic_turns = 0
        self._fake: Tensor | None = None

    def prepare(self, real: Tensor) -> None:
        if self.projected is not None:
            self.projected.features.standardise(real)  # type: ignore[operator]

    def phases(self) -> list[Phase]:
        judge = self.critic if self.task is None else nn.ModuleList([self.critic, self.task])
        phases = [Phase("critic", judge, self.critic_loss, "d", self.critic_steps, periods=self.adversary.periods)]
        if self.projected is not None:
            phases.append(Phase("projected", self.projected, self.projected_loss, "projected", fresh=False))
        return [*phases, Phase("generator", self.generator, self.generator_loss, "g", fresh=not self.shared_pass)]

    def critic_loss(self, batch: Batch) -> Terms:
        self._critic_turns += 1
        kept = self.shared_pass and self._critic_turns == self.critic_steps
        with torch.set_grad_enabled(kept):
            fake = self.generator(batch.noise, batch.labels)
        self._fake = fake
        terms = self.critic_game(batch, fake.detach())
        return terms if self.task is None else terms.plus("task", self.task.critic_term(batch.real, fake))

    def projected_loss(self, batch: Batch) -> Terms:
        assert self.projected is not None and self._fake is not None
        return Terms(self.projected.critic_term(batch, self._fake))

    def generator_loss(self, batch: Batch) -> Terms:
        self._critic_turns = 0
        fake, self._fake = self._fake, None
        if fake is None or not fake.requires_grad:
            fake = self.generator(batch.noise, batch.labels)
        second = None
        if self.adversary.needs_second_fake:
            with torch.no_grad():
                second = self.generator(torch.randn_like(batch.noise), batch.labels)
        terms = self.generator_game(batch, fake, second)
        if self.projected is not None:
            terms = terms.plus("projected", self.projected.generator_term(batch, fake))
        return terms if self.task is None else terms.plus("task", self.task.generator_term(batch.real, fake))

    def critic_game(self, batch: Batch, fake: Tensor) -> Terms:
        """The critic's adversarial loss."""
        return self.adversary.discriminator_loss(self.critic, batch.real, fake, batch.labels, step=batch.step)

    def generator_game(self, batch: Batch, fake: Tensor, second: Tensor | None) -> Terms:
        """The generator's adversarial loss."""
        return self.adversary.generator_loss(self.critic, batch.real, fake, batch.labels, second_fake=second)
