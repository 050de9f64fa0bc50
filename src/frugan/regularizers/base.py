"""The interface between a regulariser and the objective."""

import math
from dataclasses import dataclass

from torch import Tensor, nn

from frugan.errors import FruganError
from frugan.formulations import Formulation
from frugan.losses import Loss
from frugan.regularizers.queries import Answer, Query


@dataclass(frozen=True)
class Sides:
    """A critic step's augmented images ``[V, B, C, H, W]``, and the inputs that the formulation made of them."""

    real: Tensor
    fake: Tensor
    labels: Tensor | None
    real_input: Query
    fake_input: Query


class Regularizer(nn.Module):
    """A term of the critic's loss. A lazy one acts once in ``every`` steps, at that many times the weight."""

    name: str
    """The term's name in `Terms.parts`."""
    neighbours = 1
    """How many neighbours in a batch it uses together."""
    smallest_batch = 1
    """With fewer images than this the term is 0."""
    slopes: tuple[str, ...] = ()
    """The sides, "real" or "fake", whose answers must include the gradient."""

    def __init__(self, weight: float = 1.0, *, every: int = 1) -> None:
        super().__init__()
        if not 0 <= weight < math.inf or every < 1:
            raise FruganError(f"{type(self).__name__} needs a weight of 0 or more, and every of 1 or more")
        self.weight, self.every = weight, every

    def attach(self, loss: Loss, formulation: Formulation, num_heads: int) -> None:
        """Settle whatever depends on the rest of the objective, or refuse it."""

    def queries(self, sides: Sides) -> list[Query]:
        """Further inputs for the critic to score."""
        return []

    def forward(self, real: Answer, fake: Answer, further: list[Answer], heads: Tensor) -> Tensor:
        """``[V]``: the term, unweighted, from the answers on the two sides and to `queries`."""
        raise NotImplementedError
