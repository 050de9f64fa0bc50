"""Fine-tuning: a new run starts from the weights of an earlier model, wherever their names and shapes allow."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor, nn

from frugan.config import Config
from frugan.config.schema import flag
from frugan.data.files import natural_order
from frugan.engine import Engine
from frugan.errors import FruganError
from frugan.model import Model, load
from frugan.nets.layers import SpectralNorm
from frugan.presets import preset
from frugan.run.folder import RunFolder
from frugan.run.material import Material
from frugan.run.opening import locate
from frugan.run.position import Checkpoint
from frugan.stored import section

Tensors = Mapping[str, Tensor]

POWER_ITERATIONS = 8
MOST_NAMED = 6


@dataclass(frozen=True)
class Donor:
    """The model that a run starts from."""

    model: Model
    others: Tensors
    """Its family's other networks, such as ``critic.*``. Only a run has them."""

    @classmethod
    def open(cls, source: str | os.PathLike[str]) -> "Donor":
        path = locate(source)
        return cls(load(path, "cpu"), section(Checkpoint.open(RunFolder(path).checkpoint).now, "family"))

    def adopted(self, config: Config) -> Config:
        """``config`` with the donor's size and architecture, where it leaves them open or at their defaults."""
        theirs, ours, default = self.model.settings, config.model, preset("default").model
        if ours.family != theirs.family:
            raise FruganError(
                f"the --init model is of the family {theirs.family}, and this run of {ours.family}; "
                f"add --preset {'default' if theirs.family == default.family else theirs.family}"
            )
        for name in ("network", "latent", "width"):
            given, needed = getattr(ours, name), getattr(theirs, name)
            if needed is not None and given not in (needed, getattr(default, name)):
                option = flag("model", name)
                raise FruganError(f"the --init model's weights need {option} {needed}, not {given}; give that instead")
        widths = {"width": ours.width or theirs.width, "critic_width": ours.critic_width or theirs.critic_width}
        depth = (theirs.depth or 0) if ours.depth is None else ours.depth
        model = replace(ours, network=theirs.network, latent=theirs.latent, depth=depth, **widths)  # type: ignore[arg-type]
        return replace(config, model=model, size=config.size or "{}x{}".format(*self.model.shape[1:]))

    @torch.no_grad()
    def give(self, engine: Engine, material: Material, note: Callable[[str], None]) -> dict[str, Any]:
        """Put the weights into ``engine``, say what was reused, and return the facts that the new model inherits."""
        old, classes = self.model, material.train.classes
        change = _Change(old.shape, material.shape, _rows(old.classes, classes))
        for part, network in engine.family.named_children():
            if any(weight.requires_grad for weight in network.parameters()):
                tensors = old.generator.state_dict() if part == "generator" else section(self.others, part)
                reused = change.fill(network, tensors, generates=part == "generator")
                if part == "generator" and not any(tensors[name].ndim > 2 for name in reused.values()):
                    raise FruganError("no layer of the --init model fits this run; leave --size and --model.width out")
                note(_account(part, network, reused, bool(tensors)))
        engine.averaged.load_state_dict(engine.family.generator.state_dict())
        if old.shape[0] != material.shape[0]:
            note(f"The first and last layers were converted from {old.shape[0]} to {material.shape[0]} channels.")
        if classes and classes != old.classes and old.settings.family != "cyclegan":
            kept = [name for name, row in zip(classes, change.rows, strict=True) if row is not None]
            note(f"Classes kept by name: {_listed(kept)}. New: {_listed(n for n in classes if n not in kept)}.")
        note("The new model may copy the earlier model's training images, which this run's audit cannot see.")
        earlier = {name: old.facts.get(name) for name in ("images", "step", "copy_rate", "fine_tuned")}
        return {"fine_tuned": earlier} | {name: old.facts[name] for name in ("pretrained",) if name in old.facts}


@dataclass(frozen=True)
class _Change:
    """How the images differ from the donor's."""

    old_shape: tuple[int, int, int]
    new_shape: tuple[int, int, int]
    rows: Sequence[int | None]
    """For each class, the donor's class of that name."""

    def fill(self, network: nn.Module, old: Tensors, *, generates: bool) -> dict[str, str]:
        """Overwrite the tensors of ``network`` that ``old`` can supply. Returns the source of each, by name."""
        new, reused = network.state_dict(), {}
        layers = {name: network.get_submodule(_layer(name)) for name in new}
        partners = {name: name for name in new if name in old}
        if self.old_shape[1:] != self.new_shape[1:] and old.keys() != new.keys():
            partners = _aligned(old, new, from_end=generates)
        for name, source in partners.items():
            fitted = self._fitted(old[source], new[name].cpu(), layers[name], generates)
            if fitted is not None:
                new[name].copy_(fitted)
                reused[name] = source
        for layer in network.modules():
            for _ in range(POWER_ITERATIONS if reused and isinstance(layer, SpectralNorm) else 0):
                layer.after_step()  # type: ignore[operator]
        return reused

    def _fitted(self, old: Tensor, fresh: Tensor, layer: nn.Module, generates: bool) -> Tensor | None:
        if isinstance(layer, nn.Embedding) and fresh.ndim == 2 and len(fresh) == len(self.rows):
            if old.shape[1:] != fresh.shape[1:]:
                return None
            unseen = fresh + old.mean(0)
            return torch.stack([unseen[index] if row is None else old[row] for index, row in enumerate(self.rows)])
        if old.shape == fresh.shape:
            return old
        before, after = self.old_shape[0], self.new_shape[0]
        axes = [axis for axis, (a, b) in enumerate(zip(old.shape, fresh.shape, strict=False)) if a != b]
        if len(axes) != 1 or not isinstance(layer, nn.Conv2d | nn.ConvTranspose2d) or old.ndim != fresh.ndim:
            return None
        (axis,) = axes
        if old.shape[axis] * after != fresh.shape[axis] * before or old.shape[axis] % before:
            return None
        reads = old.ndim > 1 and axis == (0 if isinstance(layer, nn.ConvTranspose2d) else 1)
        mixing = _mixing(before, after).T if reads else _mixing(after, before)
        # A generator emits each channel's block of pixels together; a critic of pairs reads one image after the other.
        copies = torch.eye(old.shape[axis] // before)
        matrix = torch.kron(mixing.contiguous(), copies) if generates else torch.kron(copies, mixing.contiguous())
        return (old.movedim(axis, -1) @ matrix.T).movedim(-1, axis)


def _mixing(outputs: int, inputs: int) -> Tensor:
    """``[outputs, inputs]``: a colour keeps its place, and any other channel is the mean of the colours or the grey."""
    colours = min(inputs, 3)
    matrix = torch.zeros(outputs, inputs)
    matrix[:, :colours] = 1 / colours
    if min(outputs, inputs) >= 3:
        matrix[:3, :3] = torch.eye(3)
    return matrix


def _rows(old: Sequence[str], new: Sequence[str]) -> list[int | None]:
    rows = {unicodedata.normalize("NFC", name): row for row, name in enumerate(old)}
    return [rows.get(unicodedata.normalize("NFC", name)) for name in new]


def _layer(name: str) -> str:
    """The module that a tensor belongs to, under spectral norm or not."""
    return name.partition(".parametrizations.")[0] if ".parametrizations." in name else name.rpartition(".")[0]


def _aligned(old: Tensors, new: Tensors, *, from_end: bool) -> dict[str, str]:
    """Partners in networks of different depth: layers of one kind are paired off from the image inwards."""

    def kinds(tensors: Tensors) -> dict[Any, list[list[str]]]:
        layers, found = defaultdict(list), defaultdict(list)
        for name in sorted(tensors, key=natural_order):
            layers[_layer(name)].append(name)
        for layer, names in reversed(layers.items()) if from_end else layers.items():
            found[re.sub(r"\d+", "", layer), *(name.removeprefix(layer) for name in names)].append(names)
        return found

    theirs = kinds(old)
    pairs = (pair for kind, layers in kinds(new).items() for pair in zip(layers, theirs[kind], strict=False))
    return {name: source for names, sources in pairs for name, source in zip(names, sources, strict=True)}


def _account(part: str, network: nn.Module, reused: Mapping[str, str], offered: bool) -> str:
    if not offered:
        return f"The {part} starts afresh: only a run that trained one can pass it on."
    sizes = {name: weight.numel() for name, weight in network.named_parameters()}
    fresh = list(dict.fromkeys(_layer(name) for name in sizes if name not in reused))
    if not fresh:
        return f"Reused all of the {part}."
    share = sum(size for name, size in sizes.items() if name in reused) / sum(sizes.values())
    return f"Reused {min(share, 0.99):.0%} of the weights of the {part}. New layers: {_listed(fresh)}."


def _listed(names: Iterable[str]) -> str:
    names = list(names)
    more = f" and {len(names) - MOST_NAMED} more" if len(names) > MOST_NAMED else ""
    return (", ".join(names[:MOST_NAMED]) or "none") + more
