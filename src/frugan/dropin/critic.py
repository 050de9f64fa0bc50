"""An ordinary discriminator as a `frugan.types.Critic`."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from frugan.adversary import Adversary
from frugan.dropin.layers import ExtraHeads, ExtraSlots, first_layers, last_layers, named
from frugan.dropin.probe import Traits, probe
from frugan.errors import FruganError

Call = Callable[[nn.Module, Tensor, Tensor | None], Tensor]

_NO_STEM = (
    "the discriminator could not take {} images stacked on the channel axis: pass stem= the names of the layers that "
    "read the image, or use formulation='rgan' or 'ragan', which score one image at a time"
)
_NO_HEAD = "the discriminator uses no layer with one output to make heads from: pass head= the name of its last layer"


def as_critic(
    discriminator: nn.Module,
    adversary: Adversary,
    *,
    head: str | Sequence[str] | None = None,
    stem: str | Sequence[str] | None = None,
    call: Call | None = None,
    fuse: bool | None = None,
) -> "AdaptedCritic":
    """``discriminator`` with the heads and the input width that ``adversary`` needs.

    The discriminator is not changed, and the critic shares its weights. Build the optimiser from the critic's
    parameters, and put any DistributedDataParallel round the critic.

    Args:
        discriminator: Maps images ``[N, C, H, W]``, and labels if there are any, to logits ``[N, ...]``. A final
            sigmoid is bypassed.
        adversary: The objective.
        head: The layers of which each head gets a copy. Default: those with one output.
        stem: The layers that read the image, to be widened for pairs. Default: the convolutions with up to four input
            channels, or else the first layer.
        call: ``call(discriminator, images, labels)`` gives the logits, for any other signature or output.
        fuse: Score all views in one call. Default: unless the discriminator mixes the samples of a batch, as
            BatchNorm does, or there are only two views, which are scored apart as in an ordinary loop.

    Example:
        >>> adversary = Adversary("hinge", augmentation="dag")
        >>> critic = as_critic(nn.Sequential(nn.Flatten(), nn.Linear(3 * 8 * 8, 1)), adversary)
        >>> adversary.discriminator_loss(critic, torch.rand(16, 3, 8, 8), torch.rand(16, 3, 8, 8)).total.backward()
    """
    if not isinstance(discriminator, nn.Module) or not isinstance(adversary, Adversary):
        raise FruganError("as_critic takes a discriminator, which is an nn.Module, and then an Adversary")
    if isinstance(discriminator, DistributedDataParallel | nn.DataParallel | torch.jit.ScriptModule | AdaptedCritic):
        raise FruganError(
            f"pass as_critic the plain discriminator, not a {type(discriminator).__name__}; for several devices, "
            "write DistributedDataParallel(as_critic(discriminator, adversary))"
        )
    heads = last_layers(discriminator) if head is None else named(discriminator, head, "head")
    stems = first_layers(discriminator) if stem is None else named(discriminator, stem, "stem")
    if adversary.num_heads > 1 and not heads:
        raise FruganError(_NO_HEAD)
    if adversary.arity > 1 and not stems:
        raise FruganError(_NO_STEM.format(adversary.arity))
    stems = stems if adversary.arity > 1 else []
    return AdaptedCritic(discriminator, heads, adversary.num_heads, stems, adversary.arity, call or _call, fuse)


def _call(discriminator: nn.Module, images: Tensor, labels: Tensor | None) -> Tensor:
    return discriminator(images) if labels is None else discriminator(images, labels)  # type: ignore[no-any-return]


class AdaptedCritic(nn.Module):
    """What `as_critic` returns. Its additions act through hooks that exist only during its own calls."""

    def __init__(
        self,
        discriminator: nn.Module,
        heads: list[str],
        num_heads: int,
        stems: list[str],
        arity: int,
        call: Call,
        fuse: bool | None,
    ) -> None:
        super().__init__()
        self.discriminator, self.call, self.fuse = discriminator, call, fuse
        self.head_names, self.num_heads, self.stem_names, self.arity = heads, num_heads, stems, arity
        self.heads = nn.ModuleList(ExtraHeads(discriminator.get_submodule(name), num_heads) for name in heads)
        self.slots = nn.ModuleList(ExtraSlots(discriminator.get_submodule(name), arity) for name in stems)
        self.traits: Traits | None = None
        self._versions: tuple[int, int] | None = None
        # Broadcasting BatchNorm's statistics between two forward passes breaks the first one's backward pass on CUDA.
        self._ddp_params_and_buffers_to_ignore = [
            name
            for prefix, layer in self.named_modules()
            if isinstance(layer, nn.modules.batchnorm._BatchNorm)
            for name, _ in layer.named_buffers(prefix)
        ]

    def forward(self, images: Tensor, heads: Tensor | None = None, labels: Tensor | None = None) -> Tensor:
        if heads is None:
            raise FruganError("hand the critic to the Adversary's losses; to score images, call critic.discriminator")
        if self.traits is None:
            self.traits = self._probe(images[0], None if labels is None else labels[0])
            self._versions = self._update_counts() if self._added() else None
        self._check_optimiser()
        views, batch = images.shape[:2]
        fuse = views > 2 and not self.traits.mixes_samples if self.fuse is None else self.fuse
        size = views * batch if fuse else batch
        parts = zip(
            images.flatten(0, 1).split(size),
            heads.repeat_interleave(batch).split(size),
            [None] * views if labels is None else labels.flatten(0, 1).split(size),
            strict=False,
        )
        results = [self._run(*part) for part in parts]
        logits = [last[0] if self.traits.ends_in_sigmoid else output for output, last in results]
        return torch.cat([part.reshape(size, -1) for part in logits]).unflatten(0, (views, batch))

    def _run(self, images: Tensor, heads: Tensor, labels: Tensor | None) -> tuple[Tensor, list[Tensor]]:
        last: list[Tensor] = []
        widened: list[nn.Module] = []
        with ExitStack() as hooks:
            for name, slots in zip(self.stem_names, self.slots, strict=True):
                slots.hook(self.discriminator.get_submodule(name), widened, hooks)  # type: ignore[operator]
            for name, extra in zip(self.head_names, self.heads, strict=True):
                extra.hook(self.discriminator.get_submodule(name), heads, last, hooks)  # type: ignore[operator]
            # In the usual layout, since a network that calls .view() on its features fails on channels-last.
            output = self.call(self.discriminator, images.contiguous(), labels)
        if self.arity > 1 and not widened:
            raise FruganError(_NO_STEM.format(self.arity))
        if self.num_heads > 1 and not last:
            raise FruganError(_NO_HEAD)
        if isinstance(output, Tensor) and output.numel() == len(images):
            output = output.reshape(len(images))  # A squeeze() drops the batch axis of a single image.
        if not isinstance(output, Tensor) or output.shape[:1] != images.shape[:1]:
            found = f"shape {[*output.shape]}" if isinstance(output, Tensor) else f"a {type(output).__name__}"
            raise FruganError(
                f"the discriminator gave {found} for {len(images)} images, not one tensor of their logits: "
                "pass call=, as in call=lambda network, images, labels: network(images)[0]"
            )
        return output, last

    def _probe(self, images: Tensor, labels: Tensor | None) -> Traits:
        def run(images: Tensor, labels: Tensor | None) -> tuple[Tensor, list[Tensor]]:
            return self._run(images, images.new_zeros(len(images), dtype=torch.long), labels)

        try:
            return probe(self, run, images, labels)
        except TypeError as error:
            raise FruganError(
                f"calling the discriminator {'without' if labels is None else 'with'} labels failed ({error}): "
                "give the losses the labels that it takes, or pass call=lambda network, images, labels: ..."
            ) from error
        except RuntimeError as error:
            if self.arity == 1 or isinstance(error, torch.OutOfMemoryError):
                raise
            raise FruganError(f"{_NO_STEM.format(self.arity)} (it said: {str(error).splitlines()[0]})") from error

    def _added(self) -> list[Tensor]:
        return [*self.heads.parameters(), *self.slots.parameters()]

    def _update_counts(self) -> tuple[int, int]:
        """How often the discriminator's weights, and the added ones, have been written to."""
        own, added = self.discriminator.parameters(), self._added()
        return sum(weight._version for weight in own), sum(weight._version for weight in added)

    def _check_optimiser(self) -> None:
        """Heads that no optimiser holds would stay as they began, and nothing else would show it."""
        if self._versions is None:
            return
        counts = self._update_counts()
        if counts[1] != self._versions[1]:
            self._versions = None
        elif counts[0] != self._versions[0] and any(weight.grad is not None for weight in self._added()):
            raise FruganError(
                "the discriminator's weights changed but those that as_critic added did not: build the optimiser "
                "from critic.parameters(), not from the discriminator's"
            )
