"""Equality regularisation and its counterpart for packs ("ComGAN", arXiv 2304.12098).

The authors draw second batches x' and g'. Here they are each image's neighbour in the batch, which has the same
expectation, takes no more data and halves the added passes.
"""

from typing import Literal, get_args

import torch.nn.functional as F
from torch import Tensor

from frugan.errors import FruganError
from frugan.formulations import ComGAN, Formulation, PacGAN, joined, members
from frugan.losses import Loss
from frugan.regularizers.base import Regularizer, Sides
from frugan.regularizers.queries import Answer, Query

Form = Literal["auto", "pair", "difference", "mean"]
Distance = Literal["auto", "ce", "l2", "l1"]


class _Neutralising(Regularizer):
    """Pulls some logits towards neutral, by rho(t): ce = (softplus(t) + softplus(-t))/2, l2 = t^2 or l1 = |t|."""

    def __init__(self, weight: float = 1.0, *, distance: Distance = "auto", every: int = 1) -> None:
        super().__init__(weight, every=every)
        if distance not in get_args(Distance):
            raise FruganError(f"distance must be one of {', '.join(get_args(Distance))}, not {distance!r}")
        self.distance = distance

    def attach(self, loss: Loss, formulation: Formulation, num_heads: int) -> None:
        default = "ce" if loss.logistic else "l2"
        self._neutral, self._distance = loss.neutral, default if self.distance == "auto" else self.distance

    def _rho(self, logits: Tensor) -> Tensor:
        if self._distance == "ce":
            return (F.softplus(logits) - logits / 2).mean((1, 2))
        return (logits.square() if self._distance == "l2" else logits.abs()).mean((1, 2))

    def _of_pairs(self, further: list[Answer]) -> Tensor:
        first, second = (self._rho(answer.scores - self._neutral) for answer in further)
        return first + second


def _pair(first: Tensor, second: Tensor, labels: Tensor | None) -> Query:
    return Query(joined([first, second], "channels"), None if labels is None else members(labels, 2)[0])


class Equality(_Neutralising):
    """Two reals should be equally real, and so should two fakes. The term is the sum over the two kinds of:

    pair          E rho(C(x, x'))              for a critic of pairs, and its default
    difference    E rho(C(x) - C(x'))          for a critic of single images
    mean          E rho(C(x) - E C(x'))        the same, and its default

    The default rho is ce for the log losses and l2 for the others, as in the paper.
    """

    name = "equality"
    smallest_batch = 2

    def __init__(
        self, weight: float = 1.0, *, form: Form = "auto", distance: Distance = "auto", every: int = 1
    ) -> None:
        super().__init__(weight, distance=distance, every=every)
        self.form = form

    def attach(self, loss: Loss, formulation: Formulation, num_heads: int) -> None:
        super().attach(loss, formulation, num_heads)
        if formulation.arity > 1 and not (isinstance(formulation, ComGAN) and formulation.count == 1):
            raise FruganError("Equality needs a critic of single images, or ComGAN's of pairs; for PacGAN use RF")
        forms = ("pair",) if formulation.arity == 2 else ("mean", "difference")
        if self.form not in ("auto", *forms):
            raise FruganError(f"with this formulation Equality's form is {' or '.join(forms)}, not {self.form!r}")
        self._form = forms[0] if self.form == "auto" else self.form
        self.neighbours = 1 if self._form == "mean" else 2

    def queries(self, sides: Sides) -> list[Query]:
        if self._form != "pair" or sides.real.shape[1] < 2:
            return []
        return [_pair(*members(images, 2), sides.labels) for images in (sides.real, sides.fake)]  # type: ignore[call-arg, arg-type]

    def forward(self, real: Answer, fake: Answer, further: list[Answer], heads: Tensor) -> Tensor:
        if real.scores.shape[1] < 2:  # A last batch of one image has no pair.
            return real.scores.new_zeros(len(heads))
        if self._form == "pair":
            return self._of_pairs(further)
        return self._spread(real.scores) + self._spread(fake.scores)

    def _spread(self, scores: Tensor) -> Tensor:
        first, second = members(scores, 2)
        return self._rho(first - (second.mean(1, keepdim=True) if self._form == "mean" else second))


class RF(_Neutralising):
    """A real and a fake together should be neutral.

    PacGAN with packs of two    E rho(C(x, g)) + E rho(C(g, x))
    plain WGAN                  E rho(C(x) + E C(g)) + E rho(C(g) + E C(x))

    The second is in the authors' code; the first is derived from the paper's description.
    """

    name = "rf"

    def attach(self, loss: Loss, formulation: Formulation, num_heads: int) -> None:
        super().attach(loss, formulation, num_heads)
        self.packed = formulation == PacGAN(2)
        if not self.packed and (formulation != Formulation() or loss.anchored):
            raise FruganError("RF needs formulation='pacgan' with packs of two, or 'plain' with loss='wasserstein'")

    def queries(self, sides: Sides) -> list[Query]:
        if not self.packed:
            return []
        real, fake = members(sides.real, 2)[0], members(sides.fake, 2)[0]
        return [_pair(real, fake, sides.labels), _pair(fake, real, sides.labels)]

    def forward(self, real: Answer, fake: Answer, further: list[Answer], heads: Tensor) -> Tensor:
        if self.packed:
            return self._of_pairs(further)
        real_mean, fake_mean = real.scores.mean(1, keepdim=True), fake.scores.mean(1, keepdim=True)
        return self._rho(real.scores + fake_mean) + self._rho(fake.scores + real_mean)
