"""The few shapes that the objective, the families and the engine agree on.

Images are float32 in [-1, 1]. They reach a critic as ``[V, B, C, H, W]``: V views, each scored by one head.
Scores are ``[V, B, P]``, with P patches (1 for a global critic).
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, Protocol

from torch import Tensor, nn

Player = Literal["d", "g"]


class Critic(Protocol):
    """Scores view ``v`` of ``images`` with head ``heads[v]``; ``labels`` is ``[V, B]``.

    Batch statistics belong to one view, so one call on many views equals one call for each.
    A critic of n images at once receives them stacked on the channel axis.
    """

    def __call__(self, images: Tensor, heads: Tensor, labels: Tensor | None = None, /) -> Tensor: ...


@dataclass(frozen=True)
class Terms:
    """A loss to minimise, and its named parts, detached, for logging."""

    total: Tensor
    parts: dict[str, Tensor] = field(default_factory=dict)

    def plus(self, name: str, term: Tensor) -> "Terms":
        """These terms with one more, already weighted."""
        return Terms(self.total + term, self.parts | {name: term.detach()})


@dataclass(frozen=True)
class Batch:
    """What one run of a phase is given."""

    real: Tensor
    """``[B, C, H, W]``. A family with two domains gets B images of the first and then B of the second."""
    labels: Tensor | None
    """``[B]``, for a conditional model. Fakes are generated with the same labels."""
    noise: Tensor
    """``[B, latent]``, standard normal."""
    progress: Tensor
    """The share of the budget spent, 0 to 1, as a scalar on the device."""
    step: int
    """Finished steps. A loss may depend on it only through ``step % period == 0`` (see `Phase.periods`)."""


@dataclass(frozen=True)
class Phase:
    """One loss, and the module that takes an optimiser step on it. Gradients reach nothing else."""

    name: str
    trains: nn.Module
    loss: Callable[[Batch], Terms]
    rate: Literal["d", "g", "projected"]
    """Whose learning rate applies."""
    repeats: int = 1
    """Optimiser steps in a row, each on a fresh batch."""
    fresh: bool = True
    """False: take the batch of the phase before, whose work this phase may then reuse."""
    periods: tuple[int, ...] = ()
    """The intervals, in steps, of the loss's lazy terms."""


class Family(nn.Module):
    """A kind of GAN: all its networks and state, and the phases that make one training step."""

    generator: nn.Module
    """What is averaged and shipped: ``generator(noise, labels)`` gives float32 images in [-1, 1]."""
    latent: int
    """Width of the generator's standard normal input."""
    neighbours: int = 1
    """A labelled batch must come in runs of this many images of one class."""
    domains: int = 1
    """2 for translation, where ``generator(images, labels)`` turns images of domain ``labels`` into the other."""

    def prepare(self, real: Tensor) -> None:
        """Take what the family needs from some ``real`` images, the same on every rank, before the first step."""

    def phases(self) -> list[Phase]:
        raise NotImplementedError


class Stepped(nn.Module):
    """A layer with state that moves once for each optimiser step, such as a power iteration."""

    def after_step(self) -> None:
        raise NotImplementedError
