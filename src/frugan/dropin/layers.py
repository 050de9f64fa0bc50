"""Finds a discriminator's first and last layers, and keeps the copies that extend them."""

import copy
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

import torch
from torch import Tensor, nn

from frugan.errors import FruganError

MOST_CHANNELS = 4
"""A convolution with no more inputs than this is taken to read the image."""


def _width(layer: nn.Module, side: str) -> int | None:
    """The number of a linear or convolutional layer's inputs ("in") or outputs ("out").

    ``layer.weight`` is not read, as that would advance a spectral norm's power iteration.
    """
    declared = getattr(layer, f"{side}_channels", getattr(layer, f"{side}_features", None))
    weight = dict(layer.named_parameters(recurse=False)).get("weight")
    if isinstance(layer, nn.Linear | nn.Conv2d):
        return declared
    if isinstance(layer, nn.Embedding) or weight is None or weight.ndim not in (2, 4):
        return None
    return weight.shape[side == "in"]


def _is_convolution(layer: nn.Module) -> bool:
    return any(parameter.ndim == 4 for parameter in layer.parameters())


def last_layers(discriminator: nn.Module) -> list[str]:
    """The layers with one output: one for each scale, in a multi-scale discriminator."""
    return [name for name, layer in discriminator.named_modules() if _width(layer, "out") == 1]


def first_layers(discriminator: nn.Module) -> list[str]:
    """The layers that read the image: a residual block's two paths both do."""
    layers = {name: layer for name, layer in discriminator.named_modules() if _width(layer, "in")}
    convolutions = [name for name, layer in layers.items() if _is_convolution(layer)]
    narrow = [name for name in convolutions if (_width(layers[name], "in") or 0) <= MOST_CHANNELS]
    return narrow or (convolutions or list(layers))[:1]


def named(discriminator: nn.Module, names: str | Sequence[str], argument: str) -> list[str]:
    """``names``, each of which must be a submodule with weights."""
    chosen = [names] if isinstance(names, str) else list(names)
    known = [name for name, layer in discriminator.named_modules() if next(layer.parameters(), None) is not None]
    if not chosen or not set(chosen) <= set(known):
        some = known[1:6] if argument == "stem" else known[-5:]
        raise FruganError(f"{argument}={names!r} names no layer with weights; try one of {', '.join(map(repr, some))}")
    return chosen


def _copied(layer: nn.Module) -> nn.Module:
    # The hook forms of spectral and weight norm keep their last result, with its graph, which cannot be copied.
    results = [value for part in layer.modules() for value in vars(part).values() if isinstance(value, Tensor)]
    return copy.deepcopy(layer, {id(value): value.detach().clone() for value in results})


class ExtraHeads(nn.Module):
    """Heads 1 to K - 1 beside one of the discriminator's layers, which is head 0."""

    def __init__(self, layer: nn.Module, count: int) -> None:
        super().__init__()
        self.copies = nn.ModuleList(_copied(layer) for _ in range(count - 1))
        with torch.no_grad():  # Near the original, to keep what it has learned, but no two alike.
            for parameter in self.copies.parameters():
                parameter.mul_(1 + 0.1 * torch.randn_like(parameter))

    def hook(self, layer: nn.Module, heads: Tensor, outputs: list[Tensor], hooks: ExitStack) -> None:
        """Until ``hooks`` closes, ``layer`` gives sample i the output of head ``heads[i]``, and adds it to ``outputs``.

        Every head runs on every sample, so that all have a gradient, as DistributedDataParallel expects.
        """

        def choose(_: nn.Module, inputs: tuple[Any, ...], options: dict[str, Any], output: Tensor) -> Tensor:
            if self.copies:
                if not isinstance(output, Tensor) or len(output) != len(heads):
                    raise FruganError("a head must give one tensor with a row for each image: pass another as head=")
                every = torch.stack([output, *(head(*inputs, **options) for head in self.copies)])
                output = every.gather(0, heads.view(1, -1, *[1] * (output.ndim - 1)).expand(1, *output.shape))[0]
            outputs.append(output)
            return output

        hooks.enter_context(layer.register_forward_hook(choose, with_kwargs=True))


class ExtraSlots(nn.Module):
    """Widens a first layer to ``arity`` images: it reads the first, a copy reads each other, and the results add up.

    A plain layer's copies start at zero, so the discriminator at first judges the first image as it did before.
    A normalised weight cannot be zero, so copies of any other layer start from its weights, shuffled.
    """

    def __init__(self, layer: nn.Module, arity: int) -> None:
        super().__init__()
        width = _width(layer, "in")
        if width is None:
            raise FruganError(f"stem= must name a linear or convolutional layer, not a {type(layer).__name__}")
        self.width, self.axis = width, 1 if _is_convolution(layer) else -1
        self.copies = nn.ModuleList(_copied(layer) for _ in range(arity - 1))
        plain = type(layer) in (nn.Linear, nn.Conv2d) and isinstance(layer.weight, nn.Parameter)
        with torch.no_grad():
            for parameter in self.copies.parameters():
                shuffled = parameter.flatten()[torch.randperm(parameter.numel())].view(parameter.shape)
                parameter.copy_(torch.zeros_like(parameter) if plain else shuffled)

    def hook(self, layer: nn.Module, widened: list[nn.Module], hooks: ExitStack) -> None:
        """Until ``hooks`` closes, ``layer`` takes stacked images, and is added to ``widened`` when it does."""
        waiting: list[Tensor] = []

        def split(_: nn.Module, inputs: tuple[Any, ...]) -> tuple[Any, ...]:
            first, *waiting[:] = self._slots(inputs[0])
            return first, *inputs[1:]

        def add(_: nn.Module, inputs: tuple[Any, ...], options: dict[str, Any], output: Tensor) -> Tensor:
            for extra, image in zip(self.copies, waiting, strict=False):
                output = output + extra(image, *inputs[1:], **options)
                widened.append(layer)
            return output

        hooks.enter_context(layer.register_forward_pre_hook(split))
        hooks.enter_context(layer.register_forward_hook(add, with_kwargs=True))

    def _slots(self, stacked: Tensor) -> list[Tensor]:
        """One input for each image. Whatever the network put after the images, such as a label map, is in each."""
        each = (stacked.shape[self.axis] - self.width) // len(self.copies)
        if each <= 0:
            return [stacked]
        *images, rest = stacked.split([each] * (1 + len(self.copies)) + [self.width - each], self.axis)
        return [torch.cat([image, rest], self.axis) for image in images]
