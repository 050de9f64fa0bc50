"""Adaptive discriminator augmentation (Karras et al., "Training GANs with Limited Data", 2020)."""

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from frugan.augment.diffaugment import chosen_parts
from frugan.augment.views import Augmentation, summed_over_processes
from frugan.errors import FruganError

INTERVAL = 4
"""Critic steps between changes of the probability."""


class ADA(Augmentation):
    """Random changes that each happen with probability p, which rises while the critic is too sure of the reals.

    Every four critic steps, p moves by ``sign(r - target) * (reals since then) / images`` and stays within [0, 1],
    where r is the mean sign of the real scores. Unlike the paper's, the warp is plain bilinear, not supersampled.

    Args:
        policy: Any of "blit" (mirror, quarter turns, whole-pixel shifts), "geometry" (scale, rotation, stretch,
            fractional shifts) and "color" (brightness, contrast, luma flip, hue, saturation).
        target: The r to steer towards.
        images: How many real images it takes for p to move from 0 to 1.
        probability: A fixed p. Needed where the sign of a score has no meaning.
    """

    PARTS = ("blit", "geometry", "color")
    probability: Tensor
    tally: Tensor

    def __init__(
        self,
        policy: str | Sequence[str] = PARTS,
        *,
        target: float = 0.6,
        images: int = 500_000,
        probability: float | None = None,
    ) -> None:
        super().__init__()
        if not (0 < target < 1 and images > 0 and 0 <= (probability or 0) <= 1):
            raise FruganError("ADA needs a target between 0 and 1, a probability from 0 to 1, and images above 0")
        self.policy = chosen_parts(policy, self.PARTS)
        self.target, self.images, self.adaptive = target, images, probability is None
        self.register_buffer("probability", torch.tensor(float(probability or 0)))
        self.register_buffer("tally", torch.zeros(3))  # Since the last change: the sum of signs, images, steps.

    @property
    def reads_scores(self) -> bool:
        return self.adaptive

    def observe(self, real_scores: Tensor, images: int) -> None:
        signs = real_scores.sign().mean()
        self.tally[:2] += summed_over_processes(torch.stack([signs, torch.ones_like(signs)]) * images)
        self.tally[2] += 1
        signs, seen, steps = self.tally
        due = steps >= INTERVAL
        self.probability.add_(due * torch.sign(signs - self.target * seen) * seen / self.images).clamp_(0, 1)
        self.tally.mul_(~due)

    def forward(self, images: Tensor) -> Tensor:
        with torch.autocast(images.device.type, enabled=False):
            if self.policy != {"color"}:
                images = self._warped(images)
            if "color" in self.policy:
                images = self._recolored(images)
        return images.contiguous(memory_format=torch.channels_last)

    def _happens(self, images: Tensor, count: int, probability: Tensor | None = None) -> Tensor:
        draws = torch.rand(count, len(images), device=images.device)
        return (draws < (self.probability if probability is None else probability)).to(images.dtype)

    def _warped(self, images: Tensor) -> Tensor:
        """Each output pixel at q, measured from the centre, is read from ``matrix @ q + offset``."""
        height, width = images.shape[2:]
        sides = torch.stack([images.new_full((), width), images.new_full((), height)])
        matrix = torch.eye(2, device=images.device, dtype=images.dtype).expand(len(images), 2, 2)
        offset = images.new_zeros(len(images), 2, 1)
        if "blit" in self.policy:
            matrix, offset = self._blit(images, sides)
        if "geometry" in self.policy:
            inner, shift = self._geometry(images, sides)
            matrix = matrix @ inner
            offset = offset + matrix @ shift
        across, down, start = (torch.cat([matrix, offset], 2) * (2 / sides[:, None]))[..., None, None].unbind(2)
        columns, rows = (
            torch.linspace((1 - side) / 2, (side - 1) / 2, side, device=images.device, dtype=images.dtype)
            for side in (width, height)
        )
        grid = (across * columns + (down * rows[:, None] + start)).permute(0, 2, 3, 1)
        return F.grid_sample(images, grid, padding_mode="reflection", align_corners=False)

    def _blit(self, images: Tensor, sides: Tensor) -> tuple[Tensor, Tensor]:
        mirrors, turns, shifts = self._happens(images, 3)
        uniform = torch.rand(len(images), 4, device=images.device, dtype=images.dtype)
        mirror = 1 - 2 * mirrors * (2 * uniform[:, 0]).floor()
        choices = 4 if images.shape[2] == images.shape[3] else 2  # Quarter turns need square images.
        turn = _rotation(turns * (choices * uniform[:, 1]).floor() * (2 * math.pi / choices)).round()
        matrix = torch.stack([mirror, torch.ones_like(mirror)], 1)[:, :, None] * turn
        shift = (shifts[:, None] * (uniform[:, 2:] - 0.5) * sides / 4).round()
        return matrix, matrix @ shift[:, :, None]

    def _geometry(self, images: Tensor, sides: Tensor) -> tuple[Tensor, Tensor]:
        scales, stretches, shifts = self._happens(images, 3)
        # A rotation before the stretch and one after it, of which at least one happens with probability p.
        rotates = self._happens(images, 2, 1 - (1 - self.probability).sqrt())
        before, after = _rotation(rotates * torch.rand_like(rotates) * (2 * math.pi))
        normal = torch.randn(len(images), 4, device=images.device, dtype=images.dtype)
        scale, stretch = 0.2 * scales * normal[:, 0], 0.2 * stretches * normal[:, 1]
        axes = torch.stack([scale + stretch, scale - stretch], 1).exp2()
        return (before * axes[:, None]) @ after, (shifts[:, None] * normal[:, 2:] * sides / 8)[:, :, None]

    def _recolored(self, images: Tensor) -> Tensor:
        """One affine map of each pixel's channels. Hue turns only where there are three."""
        channels = images.shape[1]
        happens = self._happens(images, 5)[:, :, None, None]
        brightness, contrast, saturation = happens[:3] * torch.randn_like(happens[:3])
        flip, hue = happens[3:] * torch.rand_like(happens[3:])
        identity = torch.eye(channels, device=images.device, dtype=images.dtype)
        chroma = identity - 1 / channels
        if channels == 3:
            angle = hue * (2 * math.pi)
            chroma = angle.cos() * chroma + angle.sin() * (identity.roll(1, 0) - identity.roll(1, 1)) / math.sqrt(3)
        luma = (1 - 2 * (2 * flip).floor()) * (0.5 * contrast).exp2()
        matrix = luma / channels + (0.5 * contrast + saturation).exp2() * chroma
        return torch.baddbmm(luma * 0.2 * brightness, matrix, images.flatten(2)).view(images.shape)


def _rotation(angle: Tensor) -> Tensor:
    cosine, sine = angle.cos(), angle.sin()
    return torch.stack([cosine, -sine, sine, cosine], -1).unflatten(-1, (2, 2))
