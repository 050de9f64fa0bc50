"""Adversarial losses as four elementwise functions ("ComGAN", arXiv 2304.12098).

A formulation gives a logit ``a`` that should be real and a logit ``b`` that should be fake. Then

    L_D = E f1(a) + E f2(b)        L_G = E g1(a) + E g2(b)
"""

from collections.abc import Callable
from dataclasses import dataclass

import torch.nn.functional as F
from torch import Tensor

Elementwise = Callable[[Tensor], Tensor]


@dataclass(frozen=True)
class Loss:
    """f1, f2, g1 and g2. All are minimised, and the two terms are added, never averaged."""

    d_real: Elementwise
    d_fake: Elementwise
    g_real: Elementwise
    g_fake: Elementwise
    neutral: float = 0.0
    """The logit that is neither real nor fake."""
    anchored: bool = True
    """False where adding a constant to every score changes nothing, so that a score's sign has no meaning."""
    logistic: bool = False
    """Whether the sigmoid of a logit is a probability."""


# Named functions, not lambdas, so that an objective can be pickled for spawned processes.
def _same(logits: Tensor) -> Tensor:
    return logits


def _softplus_of_negated(logits: Tensor) -> Tensor:
    return F.softplus(-logits)


def _log_fake(logits: Tensor) -> Tensor:
    return F.logsigmoid(-logits)


def _hinge_real(logits: Tensor) -> Tensor:
    return F.relu(1 - logits)


def _hinge_fake(logits: Tensor) -> Tensor:
    return F.relu(1 + logits)


@dataclass(frozen=True)
class _Square:
    target: float
    factor: float = 1.0

    def __call__(self, logits: Tensor) -> Tensor:
        return self.factor * (logits - self.target).square()


LOSSES = {
    "standard": Loss(_softplus_of_negated, F.softplus, F.softplus, _softplus_of_negated, logistic=True),
    "saturating": Loss(_softplus_of_negated, F.softplus, F.logsigmoid, _log_fake, logistic=True),
    "least_squares": Loss(_Square(1), _Square(-1), _Square(-1), _Square(1)),
    # CycleGAN's: targets 1 and 0, and the critic's loss halved.
    "least_squares_01": Loss(_Square(1, 0.5), _Square(0, 0.5), _Square(0), _Square(1), neutral=0.5),
    "hinge": Loss(_hinge_real, _hinge_fake, _same, Tensor.neg),
    "wasserstein": Loss(Tensor.neg, _same, _same, Tensor.neg, anchored=False),
}
