"""Learns what a discriminator does by trying it, and leaves no trace in it or in the random numbers."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from frugan.errors import FruganError

Run = Callable[[Tensor, Tensor | None], tuple[Tensor, list[Tensor]]]
"""From images and labels to the discriminator's output, and those of its last layers."""

_RESHAPING = ("View", "UnsafeView", "Reshape", "Squeeze", "Unsqueeze", "Select", "Clone", "ToCopy", "Mean", "Cat")


@dataclass(frozen=True)
class Traits:
    mixes_samples: bool
    """One image's score depends on others in its batch, so each view needs a call of its own."""
    ends_in_sigmoid: bool
    """The logit is the last layer's output, not the network's."""


def probe(network: nn.Module, run: Run, images: Tensor, labels: Tensor | None) -> Traits:
    """Run ``network`` on ``images``, and again with the first of them changed."""
    with torch.inference_mode(False), torch.enable_grad():
        repeats = 2 if len(images) == 1 else 1
        images = torch.cat([images.detach()] * repeats).requires_grad_()
        labels = None if labels is None else torch.cat([labels.detach()] * repeats)
        with _undone(network, images.device):
            output, last = run(images, labels)
        with _undone(network, images.device):
            changed, _ = run(torch.cat([0.3 - 0.5 * images[:1], images[1:]]), labels)
    if not output.requires_grad:
        raise FruganError("the discriminator's output has no gradient: pass call= a function that gives its logits")
    sigmoid = _ends_in_sigmoid(output)
    if sigmoid and not (len(last) == 1 and last[0].sigmoid().flatten().equal(output.flatten())):
        raise FruganError(
            "the discriminator ends in a sigmoid, and the losses need logits: remove it, "
            "or pass head= the layer just before it"
        )
    # If not even the changed image's score moved, the trial shows nothing, and separate calls are the safe choice.
    independent = output[1:].equal(changed[1:]) and not output[0].equal(changed[0])
    normalised = any(isinstance(layer, nn.modules.batchnorm._BatchNorm) for layer in network.modules())
    return Traits(normalised or not independent, sigmoid)


def _ends_in_sigmoid(output: Tensor) -> bool:
    node = output.grad_fn
    while node is not None and node.name().startswith(_RESHAPING):
        node = node.next_functions[0][0]
    return node is not None and node.name().startswith("Sigmoid")


@contextmanager
def _undone(network: nn.Module, device: torch.device) -> Iterator[None]:
    """Training mode, after which modes, running statistics, power iterations and random numbers are as before."""
    modes = {layer: layer.training for layer in network.modules()}
    saved = {name: value.clone() for name, value in _state(network).items()}
    with torch.random.fork_rng([] if device.type == "cpu" else [device], device_type=device.type):
        try:
            network.train()
            yield
        finally:
            for layer, training in modes.items():
                layer.training = training
            for name, value in _state(network).items():
                value.data.copy_(saved.get(name, value))


def _state(network: nn.Module) -> dict[str, Tensor]:
    frozen = {name: parameter for name, parameter in network.named_parameters() if not parameter.requires_grad}
    return dict(network.named_buffers()) | frozen
