"""How real and fake images meet: in the critic's input, or in its scores ("ComGAN", arXiv 2304.12098).

Images are ``[V, B, C, H, W]`` and scores ``[V, B, P]``. Everything here acts along B, inside one view, so the members
of a pair share their transform and their head. ``labels`` ``[V, B]``, where given, come in runs of `neighbours`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Literal

import torch
from torch import Tensor

from frugan.errors import FruganError

Comparative = Literal["real", "fake", "same"]


def joined(images: Sequence[Tensor], axis: Literal["views", "channels"]) -> Tensor:
    """``images`` concatenated, with channels last in memory."""
    if len(images) == 1:
        return images[0]
    return torch.cat([part.movedim(2, -1) for part in images], 0 if axis == "views" else -1).movedim(-1, 2)


def members(values: Tensor, size: int) -> tuple[Tensor, ...]:
    """The first, second, ... members of disjoint groups of ``size`` neighbours. A remainder is left out."""
    return values[:, : values.shape[1] // size * size].unflatten(1, (-1, size)).unbind(2)


def _following(values: Tensor, offset: int, run: int | None) -> Tensor:
    """Sample ``i + offset`` in place of each sample ``i``, wrapping round its run or else the batch."""
    if offset == 0:
        return values
    return values.unflatten(1, (-1, run or values.shape[1])).roll(-offset, 2).flatten(1, 2)


@dataclass(frozen=True)
class Formulation:
    """The plain GAN, a = C(x) and b = C(g), and the base of the others."""

    compares: ClassVar[bool] = False
    """Whether ``a`` depends on the fakes. If not, the generator's loss leaves it out."""

    @property
    def arity(self) -> int:
        """Images in one input of the critic."""
        return 1

    @property
    def neighbours(self) -> int:
        """How many neighbours in a batch are used together, and so must be of one class."""
        return 1

    @property
    def reference(self) -> Comparative | None:
        """What stands in for the reals in the generator's step; None if nothing does."""
        return None

    def real_input(self, real: Tensor, fake: Tensor, labels: Tensor | None) -> Tensor:
        """The critic's input that should be judged real."""
        return real

    def fake_input(self, real: Tensor, fake: Tensor, labels: Tensor | None) -> Tensor:
        """The critic's input that should be judged fake."""
        return self.real_input(fake, real, labels)

    def input_labels(self, labels: Tensor | None) -> Tensor | None:
        """The labels of either input."""
        return labels

    def contrast(self, own: Tensor, other: Tensor, labels: Tensor | None) -> Tensor:
        """One side's logit, from its scores and those of the other side."""
        return own

    def _run(self, labels: Tensor | None) -> int | None:
        return None if labels is None else self.neighbours


@dataclass(frozen=True)
class _Comparing(Formulation):
    comparative: Comparative = "real"
    """The generator's opponent: a real, a detached second fake (ComFakeGAN), or its own detached fake (ComSameGAN)."""
    compares: ClassVar[bool] = True

    def __post_init__(self) -> None:
        if self.comparative not in ("real", "fake", "same"):
            raise FruganError(f"comparative must be 'real', 'fake' or 'same', not {self.comparative!r}")

    @property
    def reference(self) -> Comparative:
        return self.comparative


@dataclass(frozen=True)
class RaGAN(_Comparing):
    """Relativistic average: a = C(x) - E C(g), b = C(g) - E C(x). Each view and patch has its own mean."""

    def contrast(self, own: Tensor, other: Tensor, labels: Tensor | None) -> Tensor:
        return own - other.mean(1, keepdim=True)


@dataclass(frozen=True)
class _Opposed(_Comparing):
    count: int = 1
    """Sample i meets opponents i ... i + count - 1."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.count < 1:
            raise FruganError(f"count must be at least 1, not {self.count}")

    @property
    def neighbours(self) -> int:
        return self.count

    def _opponents(self, other: Tensor, labels: Tensor | None) -> list[Tensor]:
        return [_following(other, offset, self._run(labels)) for offset in range(self.count)]


@dataclass(frozen=True)
class RGAN(_Opposed):
    """Relativistic, which is ComGAN with a subtracting comparator: a = C(x) - mean_i C(g_i), and b the reverse."""

    def contrast(self, own: Tensor, other: Tensor, labels: Tensor | None) -> Tensor:
        return own - (other if self.count == 1 else torch.stack(self._opponents(other, labels)).mean(0))


@dataclass(frozen=True)
class ComGAN(_Opposed):
    """a = C(x, g_1 ... g_n), b = C(g, x_1 ... x_n), with the images stacked on the channel axis."""

    @property
    def arity(self) -> int:
        return 1 + self.count

    def real_input(self, real: Tensor, fake: Tensor, labels: Tensor | None) -> Tensor:
        return joined([real, *self._opponents(fake, labels)], "channels")


@dataclass(frozen=True)
class PacGAN(Formulation):
    """a = C(x_1 ... x_n), b = C(g_1 ... g_n) (Lin et al., 2018). A batch of B makes B // n packs."""

    pack: int = 2

    def __post_init__(self) -> None:
        if self.pack < 2:
            raise FruganError(f"pack must be at least 2, not {self.pack}")

    @property
    def arity(self) -> int:
        return self.pack

    @property
    def neighbours(self) -> int:
        return self.pack

    def real_input(self, real: Tensor, fake: Tensor, labels: Tensor | None) -> Tensor:
        return joined(members(real, self.pack), "channels")

    def input_labels(self, labels: Tensor | None) -> Tensor | None:
        return None if labels is None else members(labels, self.pack)[0]


@dataclass(frozen=True)
class ReferenceOnly(Formulation):
    """ComGAN's control: a = C(x, x'), b = C(g, x'), where x' is the next real. Its optimum ignores x'."""

    @property
    def arity(self) -> int:
        return 2

    @property
    def neighbours(self) -> int:
        return 2

    @property
    def reference(self) -> Comparative:
        return "real"

    def real_input(self, real: Tensor, fake: Tensor, labels: Tensor | None) -> Tensor:
        return self.fake_input(real, real, labels)

    def fake_input(self, real: Tensor, fake: Tensor, labels: Tensor | None) -> Tensor:
        return joined([fake, _following(real, 1, self._run(labels))], "channels")


FORMULATIONS = {
    "plain": Formulation(),
    "rgan": RGAN(),
    "ragan": RaGAN(),
    "comgan": ComGAN(),
    "comfakegan": ComGAN("fake"),
    "comsamegan": ComGAN("same"),
    "pacgan": PacGAN(),
    "reference": ReferenceOnly(),
}
