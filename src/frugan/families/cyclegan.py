"""CycleGAN (Zhu et al., 2017): unpaired translation between two domains."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from frugan.adversary import Adversary
from frugan.nets.blocks import Shape
from frugan.nets.cycle import TwoWay
from frugan.types import Batch, Family, Phase, Terms


class History(nn.Module):
    """Earlier fakes. Once ``size`` are stored, each new one is swapped for a stored one with probability 1/2."""

    images: Tensor
    seen: Tensor

    def __init__(self, size: int, shape: Shape) -> None:
        super().__init__()
        self.register_buffer("images", torch.zeros(size, *shape))
        self.register_buffer("seen", torch.zeros((), dtype=torch.long))

    @torch.no_grad()
    def forward(self, fake: Tensor) -> Tensor:
        size, count, device = len(self.images), len(fake), fake.device
        if not size:
            return fake
        full = self.seen >= size
        drawn = torch.rand(max(size, count), device=device).argsort()[:count]
        slots = torch.where(full, drawn, self.seen + torch.arange(count, device=device))
        stored = (slots < size) & (~full | (torch.rand(count, device=device) < 0.5))
        shown = torch.where((stored & full)[:, None, None, None], self.images[slots.clamp(max=size - 1)], fake)
        taken, source = (stored & (slots == torch.arange(size, device=device)[:, None])).int().max(dim=1)
        self.images.copy_(torch.where(taken[:, None, None, None] > 0, fake[source], self.images))
        self.seen += count
        return shown


def jittered(images: Tensor, zoom: float) -> Tensor:
    """``images`` enlarged ``zoom`` times, and each cut back to its size at a random place."""
    if zoom == 1:
        return images
    count, _, *size = images.shape
    large = F.interpolate(images, [round(side * zoom) for side in size], mode="bicubic").clamp(-1, 1)
    rows, columns = (
        torch.randint(room - side + 1, (count, 1), device=images.device) + torch.arange(side, device=images.device)
        for room, side in zip(large.shape[2:], size, strict=True)
    )
    each = torch.arange(count, device=images.device)[:, None, None]
    return large.permute(0, 2, 3, 1)[each, rows[:, :, None], columns[:, None]].permute(0, 3, 1, 2)


class CycleGAN(Family):
    """Phases G then D, with G: A to B and H: B to A, and a critic and an `Adversary` for each domain.

        L_G = l_G(B; G a) + l_G(A; H b) + cycle (|H G a - a| + |G H b - b|) + identity (|G b - b| + |H a - a|)
        L_D = l_D(A; H b) + l_D(B; G a)

    The critics' fakes pass through a `History`, and then through the adversary's transforms. With ``shared_pass``
    they are those of G's phase, as in the authors' code.
    """

    generator: TwoWay
    domains = 2
    latent = 1

    def __init__(
        self,
        generator: TwoWay,
        critics: Sequence[nn.Module],
        adversaries: Sequence[Adversary],
        histories: Sequence[History],
        *,
        cycle: float = 10.0,
        identity: float = 5.0,
        zoom: float = 1.0,
        critic_steps: int = 1,
        shared_pass: bool = True,
    ) -> None:
        super().__init__()
        self.generator, self.critics = generator, nn.ModuleList(critics)
        self.adversaries, self.histories = nn.ModuleList(adversaries), nn.ModuleList(histories)
        self.cycle, self.identity, self.zoom = cycle, identity, zoom
        self.critic_steps, self.shared_pass = critic_steps, shared_pass
        self._sides = list(zip("ab", critics, adversaries, strict=True))
        self._fakes: list[Tensor] = []

    def phases(self) -> list[Phase]:
        periods = self._sides[0][2].periods
        return [
            Phase("generator", self.generator, self.generator_loss, "g"),
            Phase("critic", self.critics, self.critic_loss, "d", self.critic_steps, not self.shared_pass, periods),
        ]

    def generator_loss(self, batch: Batch) -> Terms:
        a, b = reals = jittered(batch.real, self.zoom).chunk(2)
        to_b, to_a = self.generator.directions
        # Instance norm mixes no samples, so three calls do the work of six.
        fake_b, *same_b = to_b(torch.cat(reals) if self.identity else a).split(len(a))
        fake_a, back_a, *same_a = to_a(torch.cat([b, fake_b, a] if self.identity else [b, fake_b])).split(len(a))
        self._fakes = [fake_a.detach(), fake_b.detach()] if self.shared_pass else []
        games = {}
        for (name, critic, adversary), real, fake in zip(self._sides, reals, (fake_a, fake_b), strict=True):
            second = fake.detach().roll(1, 0) if adversary.needs_second_fake else None
            games[name] = adversary.generator_loss(critic, real, fake, second_fake=second)
        terms = _joined(games).plus("cycle", self.cycle * (F.l1_loss(back_a, a) + F.l1_loss(to_b(fake_a), b)))
        if not self.identity:
            return terms
        return terms.plus("identity", self.identity * (F.l1_loss(same_a[0], a) + F.l1_loss(same_b[0], b)))

    def critic_loss(self, batch: Batch) -> Terms:
        a, b = reals = jittered(batch.real, self.zoom).chunk(2)
        to_b, to_a = self.generator.directions
        with torch.no_grad():
            fakes, self._fakes = self._fakes or [to_a(b), to_b(a)], []
        games = {}
        for (name, critic, adversary), real, fake, history in zip(
            self._sides, reals, fakes, self.histories, strict=True
        ):
            games[name] = adversary.discriminator_loss(critic, real, history(fake), step=batch.step)
        return _joined(games)


def _joined(games: dict[str, Terms]) -> Terms:
    parts = {f"{name}_{domain}": part for domain, terms in games.items() for name, part in terms.parts.items()}
    return Terms(games["a"].total + games["b"].total, parts)
