"""The objective: augment, arrange, score, contrast, apply the loss, and sum over the views."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import torch
from torch import Tensor, nn

from frugan.augment import ADA, DA, DAG, IDA, MD, Augmentation, DiffAugment, Views
from frugan.errors import FruganError
from frugan.formulations import FORMULATIONS, Formulation
from frugan.losses import LOSSES, Elementwise, Loss
from frugan.regularizers import R1, R2, RF, Equality, GradientPenalty, LeCam, Regularizer
from frugan.regularizers.base import Sides
from frugan.regularizers.queries import Query, ask
from frugan.types import Critic, Player, Terms

T = TypeVar("T")

AUGMENTATIONS = {
    "none": Augmentation,
    "da": DA,
    "ida": IDA,
    "md": MD,
    "dag": DAG,
    "diffaugment": DiffAugment,
    "ada": ADA,
}
REGULARIZERS = {kind.name: kind for kind in (Equality, RF, GradientPenalty, R1, R2, LeCam)}


@dataclass(frozen=True)
class Scored:
    """The logits ``[V, B, P]`` of one loss, after the formulation's contrast."""

    views: Views
    real: Tensor | None
    """The logits that should be real; None in a generator's step that does not need them."""
    fake: Tensor
    """The logits that should be fake."""

    def branch_losses(self, on_real: Elementwise, on_fake: Elementwise) -> Tensor:
        """``[V]``: each view's ``E on_real(real) + E on_fake(fake)``."""
        losses = on_fake(self.fake).mean((1, 2))
        return losses if self.real is None else on_real(self.real).mean((1, 2)) + losses


class Adversary(nn.Module):
    """Both players' losses. It owns no network or optimiser, and never calls ``backward``.

    Images are ``[B, C, H, W]`` in [-1, 1]. ``labels`` ``[B]`` belong to the reals and the fakes alike. The critic is a
    `frugan.types.Critic` with `num_heads` heads that takes `arity` images at once; `frugan.as_critic` makes one.

    Args:
        loss: A `Loss`, or standard, saturating, least_squares, least_squares_01, hinge or wasserstein.
        formulation: A `Formulation`, or plain, rgan, ragan, comgan, comfakegan, comsamegan, pacgan or reference.
        augmentation: An `Augmentation`, or da, ida, md, dag, diffaugment or ada.
        regularizers: `Regularizer` objects, or any of equality, rf, gradient_penalty, r1, r2 and lecam.
        check_labels: Where images are used in groups, make sure that no group mixes classes. That reads the labels
            on the host, so turn it off if the sampler guarantees it.

    Example:
        >>> adversary = Adversary("hinge", "comgan", "dag", ["equality"])
        >>> adversary.num_heads, adversary.arity, adversary.neighbours
        (4, 2, 2)
    """

    def __init__(
        self,
        loss: Loss | str = "standard",
        formulation: Formulation | str = "plain",
        augmentation: Augmentation | str | None = None,
        regularizers: Sequence[Regularizer | str] | Regularizer | str = (),
        *,
        check_labels: bool = True,
    ) -> None:
        super().__init__()
        self.loss = loss if isinstance(loss, Loss) else _named("loss", loss, LOSSES)
        if not isinstance(formulation, Formulation):
            formulation = _named("formulation", formulation, FORMULATIONS)
        if not isinstance(augmentation, Augmentation):
            augmentation = _named("augmentation", augmentation or "none", AUGMENTATIONS)()
        self.formulation, self.augmentation, self.check_labels = formulation, augmentation, check_labels
        entries = [regularizers] if isinstance(regularizers, Regularizer | str) else regularizers
        self.regularizers: Sequence[Regularizer] = nn.ModuleList(  # type: ignore[assignment]
            entry if isinstance(entry, Regularizer) else _named("regularizer", entry, REGULARIZERS)()
            for entry in entries
        )
        for regularizer in self.regularizers:
            regularizer.attach(self.loss, formulation, self.num_heads)
        if augmentation.reads_scores and not (self.loss.anchored and formulation == Formulation()):
            raise FruganError(
                "ADA steers by the sign of the real scores, which has no meaning under this loss or formulation: "
                "give it a fixed probability, as in ADA(probability=0.5)"
            )
        self._critic_steps = 0

    @property
    def num_heads(self) -> int:
        """How many heads the critic needs."""
        return self.augmentation.num_heads

    @property
    def arity(self) -> int:
        """How many images the critic takes at once, stacked on the channel axis."""
        return self.formulation.arity

    @property
    def neighbours(self) -> int:
        """A labelled batch must come in runs of this many images of one class."""
        return math.lcm(self.formulation.neighbours, *(regularizer.neighbours for regularizer in self.regularizers))

    @property
    def periods(self) -> tuple[int, ...]:
        """The intervals, in steps, of the lazy terms."""
        return tuple(sorted({regularizer.every for regularizer in self.regularizers} - {1}))

    @property
    def needs_second_fake(self) -> bool:
        """Whether `generator_loss` needs ``second_fake``, as ComFakeGAN's does."""
        return self.formulation.reference == "fake"

    def check_batch(self, batch_size: int, height: int, width: int) -> None:
        """Refuse, before training, batches that would not be used in full."""
        smallest = max([1, *(regularizer.smallest_batch for regularizer in self.regularizers)])
        if batch_size < smallest:
            raise FruganError(f"this objective needs batches of {smallest} or more, not {batch_size}")
        if batch_size % self.neighbours:
            raise FruganError(
                f"this objective uses images in groups of {self.neighbours}: "
                f"the batch size must be a multiple of that, not {batch_size}"
            )
        self.augmentation.check_size(height, width)

    def discriminator_loss(
        self, critic: Critic, real: Tensor, fake: Tensor, labels: Tensor | None = None, *, step: int | None = None
    ) -> Terms:
        """The critic's loss. The fakes are detached.

        A lazy term is included when its interval divides ``step``, which by default counts the calls.
        """
        if step is None:
            step, self._critic_steps = self._critic_steps, self._critic_steps + torch.is_grad_enabled()
        due = [term for term in self.regularizers if term.weight and step % term.every == 0]
        scored, values = self._critic_step(critic, real, fake, labels, due)
        total = scored.views.total(scored.branch_losses(self.loss.d_real, self.loss.d_fake))
        terms = Terms(total, {"adversarial": total.detach()})
        for term, value in zip(due, values, strict=True):
            terms = terms.plus(term.name, scored.views.total(value) * (term.weight * term.every))
        return terms

    def generator_loss(
        self,
        critic: Critic,
        real: Tensor | None,
        fake: Tensor,
        labels: Tensor | None = None,
        *,
        second_fake: Tensor | None = None,
    ) -> Terms:
        """The generator's loss. ``real`` may be None if the formulation does not compare fakes with reals."""
        scored = self.score(critic, real, fake, labels, player="g", second_fake=second_fake)
        total = scored.views.total(scored.branch_losses(self.loss.g_real, self.loss.g_fake))
        return Terms(total, {"adversarial": total.detach()})

    def score(
        self,
        critic: Critic,
        real: Tensor | None,
        fake: Tensor,
        labels: Tensor | None = None,
        *,
        player: Player,
        second_fake: Tensor | None = None,
    ) -> Scored:
        """Every view's logits in one ``player``'s step, for a loss of one's own."""
        if player == "d":
            return self._critic_step(critic, real, fake, labels, [])[0]
        formulation, reference = self.formulation, self.formulation.reference
        other = {None: fake, "same": fake, "real": real, "fake": second_fake}[reference]
        other, fake = self._checked(other, "second_fake" if reference == "fake" else "real", fake, labels)
        views = self.augmentation.draw(fake, "g", self.neighbours)
        fake, labels = views.fake(fake), None if labels is None else views.spread(labels)
        if reference in ("real", "fake"):
            other = (views.real if reference == "real" else views.fake)(other.detach())
        else:
            other = fake.detach()
        inputs = [formulation.fake_input(other, fake, labels)]
        if formulation.compares:
            inputs.append(formulation.real_input(other, fake, labels))
        answers = ask(critic, views.heads, [Query(images, formulation.input_labels(labels)) for images in inputs])
        if not formulation.compares:
            return Scored(views, None, answers[0].scores)
        # A side without the fakes is a constant here, and needs no backward pass.
        real_scores = answers[1].scores if inputs[1].requires_grad else answers[1].scores.detach()
        return self._contrasted(views, real_scores, answers[0].scores, labels)

    def _critic_step(
        self, critic: Critic, real: Tensor | None, fake: Tensor, labels: Tensor | None, due: list[Regularizer]
    ) -> tuple[Scored, list[Tensor]]:
        real, fake = self._checked(real, "real", fake, labels)
        views = self.augmentation.draw(real, "d", self.neighbours)
        sides = self._sides(views, real.detach(), fake.detach(), labels)
        further = [term.queries(sides) for term in due]
        slopes = {side for term in due for side in term.slopes}
        queries = [
            replace(sides.real_input, wants_slope="real" in slopes),
            replace(sides.fake_input, wants_slope="fake" in slopes),
            *(query for own in further for query in own),
        ]
        on_real, on_fake, *rest = ask(critic, views.heads, queries)
        if self.augmentation.reads_scores and self.training and torch.is_grad_enabled():
            self.augmentation.observe(on_real.scores.detach() - self.loss.neutral, len(real))
        values = [
            term(on_real, on_fake, [rest.pop(0) for _ in own], views.heads)
            for term, own in zip(due, further, strict=True)
        ]
        return self._contrasted(views, on_real.scores, on_fake.scores, sides.labels), values

    def _sides(self, views: Views, real: Tensor, fake: Tensor, labels: Tensor | None) -> Sides:
        real, fake, labels = views.real(real), views.fake(fake), None if labels is None else views.spread(labels)
        input_labels = self.formulation.input_labels(labels)
        real_input = Query(self.formulation.real_input(real, fake, labels), input_labels)
        fake_input = Query(self.formulation.fake_input(real, fake, labels), input_labels)
        return Sides(real, fake, labels, real_input, fake_input)

    def _contrasted(self, views: Views, real: Tensor, fake: Tensor, labels: Tensor | None) -> Scored:
        contrast = self.formulation.contrast
        return Scored(views, contrast(real, fake, labels), contrast(fake, real, labels))

    def _checked(self, other: Tensor | None, name: str, fake: Tensor, labels: Tensor | None) -> tuple[Tensor, Tensor]:
        """The two batches in one type, which is float32 at least if autocast made the fakes."""
        if other is None or other.shape != fake.shape:
            found = None if other is None else [*other.shape]
            raise FruganError(f"this loss needs {name} of the same shape as fake, {[*fake.shape]}, not {found}")
        if not other.is_floating_point():
            raise FruganError(f"{name} holds {other.dtype}: convert the images to floating point, in [-1, 1]")
        if len(fake) < self.formulation.neighbours:
            raise FruganError(
                f"this formulation needs batches of {self.formulation.neighbours} images or more, not {len(fake)}: "
                "give the data loader drop_last=True"
            )
        if labels is not None:
            self._check_labels(labels, len(fake))
        dtype = torch.promote_types(other.dtype, fake.dtype)
        if torch.is_autocast_enabled(fake.device.type):
            dtype = torch.promote_types(dtype, torch.float32)
        return other.to(dtype), fake.to(dtype)

    def _check_labels(self, labels: Tensor, batch: int) -> None:
        if len(labels) != batch:
            raise FruganError(
                f"there are {len(labels)} labels for {batch} images: generate fakes with the reals' labels"
            )
        run = self.neighbours
        if run > 1 and self.check_labels and not torch.equal(labels, labels[::run].repeat_interleave(run, 0)):
            raise FruganError(
                f"this objective uses {run} neighbouring images together, so a labelled batch must come in runs of "
                f"{run} of one class: give the data loader sampler=frugan.dropin.ClassRuns(labels, {run}) "
                f"and a batch size that is a multiple of {run}"
            )


def _named(kind: str, name: object, known: Mapping[str, T]) -> T:
    if not isinstance(name, str) or name not in known:
        raise FruganError(f"unknown {kind} {name!r}; choose from {', '.join(known)}")
    return known[name]
