"""Everything that one loss wants from the critic, answered in as few calls as pay."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from frugan.errors import FruganError
from frugan.formulations import joined
from frugan.types import Critic


@dataclass(frozen=True)
class Query:
    """An input of the critic, ``[V, B, C, H, W]``, with its labels ``[V, B]``."""

    images: Tensor
    labels: Tensor | None
    wants_slope: bool = False


@dataclass(frozen=True)
class Answer:
    scores: Tensor
    """``[V, B, P]``, in float32 at least."""
    gradient: Tensor | None = None
    """If the slope was wanted, ``[V, B, C * H * W]``: the derivative of each input's mean score over its patches."""


def ask(critic: Critic, heads: Tensor, queries: Sequence[Query]) -> list[Answer]:
    """Answer ``queries``, those of one shape in one call, as further views.

    Inputs that need a gradient are kept apart from those that do not, as a backward pass, and a penalty's second one,
    would otherwise run through them all.
    """
    calls = defaultdict(list)
    for index, query in enumerate(queries):
        calls[query.images.shape, query.wants_slope, query.images.requires_grad].append(index)
    answers: dict[int, Answer] = {}
    for indices in calls.values():
        answers.update(zip(indices, _call(critic, heads, [queries[index] for index in indices]), strict=True))
    return [answers[index] for index in range(len(queries))]


def _call(critic: Critic, heads: Tensor, queries: list[Query]) -> list[Answer]:
    first, count = queries[0], len(queries)
    images, labels = joined([query.images for query in queries], "views"), first.labels
    if count > 1:
        heads = heads.repeat(count)
        labels = None if labels is None else torch.cat([query.labels for query in queries])  # type: ignore[misc]
    if not first.wants_slope:
        return [Answer(scores) for scores in _scores(critic, images, heads, labels).chunk(count)]
    images = images.detach().requires_grad_()
    training = torch.is_grad_enabled()
    with torch.enable_grad():
        scores = _scores(critic, images, heads, labels)
        with torch.autocast(images.device.type, enabled=False):
            (gradient,) = torch.autograd.grad(scores.mean(2).sum(), images, create_graph=training)
    return list(map(Answer, scores.chunk(count), gradient.movedim(2, -1).flatten(2).chunk(count)))


def _scores(critic: Critic, images: Tensor, heads: Tensor, labels: Tensor | None) -> Tensor:
    try:
        scores = critic(images, heads, labels)
    except TypeError as error:
        error.add_note("A critic takes (images, heads, labels); frugan.as_critic adapts an ordinary discriminator.")
        raise
    if scores.ndim != 3 or scores.shape[:2] != images.shape[:2]:
        raise FruganError(
            f"the critic must give scores [V, B, P] for images {[*images.shape]}, not {[*scores.shape]}; "
            "frugan.as_critic adapts an ordinary discriminator"
        )
    return scores.to(torch.promote_types(scores.dtype, torch.float32))
