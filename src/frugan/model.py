"""A trained generator with all that is needed to use it, and its file."""

import math
import os
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from frugan.build.networks import build_generator
from frugan.config.model import ModelConfig
from frugan.config.schema import as_data, suggestion, updated
from frugan.data import Intensity
from frugan.errors import FruganError
from frugan.hardware import choose_device
from frugan.seeding import derived_seed
from frugan.stored import fetch, store

MODEL_FILE = "model.safetensors"
ATTEMPTS = 20
"""Draws for one image, after which a generator that keeps copying leaves its place empty."""
FRAMES = 60
"""In one loop of `Model.walk`."""


class Drawn(NamedTuple):
    """Some samples, on the CPU."""

    images: Tensor
    """``[B, C, H, W]`` in [-1, 1]."""
    labels: Tensor | None
    redrawn: int = 0
    """How many images were drawn again because the first draw was a copy."""


@dataclass(eq=False)
class Model:
    """What `frugan.train` and `frugan.load` return."""

    generator: nn.Module = field(repr=False)
    """An ordinary module: ``generator(noise, labels)`` maps standard normal noise to images in [-1, 1]."""
    settings: ModelConfig = field(repr=False)
    shape: tuple[int, int, int]
    """Channels, height and width."""
    intensity: Intensity
    classes: tuple[str, ...] = ()
    class_counts: tuple[int, ...] = field(default=(), repr=False)
    """Training images in each class."""
    facts: dict[str, Any] = field(default_factory=dict, repr=False)
    """What is known of its training and quality, such as ``images``, ``step`` and ``copy_rate``."""
    copies: Callable[[Tensor], Tensor] | None = field(default=None, repr=False)
    """Flags copies of training images. Only a model opened from its run has this."""
    inherited: dict[str, Any] = field(default_factory=dict, repr=False)
    """What fine-tuning adds to `facts`. Every snapshot of a run's model takes it along."""

    def __post_init__(self) -> None:
        self.facts = self.inherited | self.facts

    @property
    def device(self) -> torch.device:
        return next(self.generator.parameters()).device

    def sample(
        self,
        count: int,
        seed: int = 0,
        *,
        label: str | int | None = None,
        truncation: float = 1.0,
        keep_copies: bool = False,
    ) -> np.ndarray:
        """``[count, H, W, C]`` in the source's type and units. See `draw`; `labels` gives their classes."""
        drawn = self.draw(count, seed, label=label, truncation=truncation, keep_copies=keep_copies)
        images = np.concatenate([self.to_source(part.images) for part in drawn])
        if len(images) < count:
            raise FruganError(
                f"only {len(images)} of {count} samples were not copies of training images; "
                "train on more images or for less time, or pass keep_copies=True"
            )
        return images

    def draw(
        self,
        count: int,
        seed: int = 0,
        *,
        label: str | int | None = None,
        truncation: float = 1.0,
        keep_copies: bool = False,
    ) -> Iterator[Drawn]:
        """Stream ``count`` samples, or fewer if some stay copies. A seed's n-th image does not depend on ``count``.

        Args:
            label: the name of one class. By default classes come in the training set's proportions.
            truncation: scale of the noise. Below 1, images are more typical and less varied.
            keep_copies: do not redraw copies of training images.
        """
        self._require_drawable(count, truncation)
        return self._blocks(count, seed, self._label_cycle(label), truncation, None if keep_copies else self.copies)

    def walk(
        self,
        count: int,
        seed: int = 0,
        *,
        label: str | int | None = None,
        truncation: float = 1.0,
        keep_copies: bool = False,
    ) -> Iterator[Drawn]:
        """Stream ``count`` interpolations, each a loop of `FRAMES` images of one class. Arguments are as for `draw`.

        The noise is a cos t + b sin t, which is standard normal in every frame. A loop that passes through a copy is
        drawn again as a whole, and comes back with no images if that keeps happening.
        """
        self._require_drawable(count, truncation)
        cycle, copies = self._label_cycle(label), None if keep_copies else self.copies
        return (self._loop(number, seed, cycle, truncation, copies) for number in range(count))

    def cautions(self) -> list[str]:
        """What anyone who takes images from this model should know about copies of training images."""
        rate = self.facts.get("copy_rate")
        said = [
            "This model was never audited for copies of its training images."
            if rate is None
            else f"This model's audited copy rate is {rate:.1%}: that share of its unfiltered samples was flagged."
        ]
        if self.facts.get("fine_tuned"):
            said.append(
                "It was fine-tuned, and may also copy the images of the model that it started from, "
                "which its own audit and filter cannot see."
            )
        return said

    def labels(self, count: int) -> np.ndarray | None:
        """The class of each image of ``sample(count)``, as an index into `classes`."""
        cycle = self._label_cycle(None)
        return None if cycle is None else np.resize(cycle.numpy(), count)

    @torch.no_grad()
    def generate(self, inputs: Tensor, labels: Tensor | None = None) -> Tensor:
        """The generator's output for ``inputs``, on the CPU."""
        return self.generator(inputs.to(self.device), None if labels is None else labels.to(self.device)).cpu()

    def to_source(self, images: Tensor) -> np.ndarray:
        """``[B, C, H, W]`` in [-1, 1] as ``[B, H, W, C]`` in the source's type and units."""
        return self.intensity.to_source(images.permute(0, 2, 3, 1))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model file, which holds no training image, path or file name."""
        described = {name: getattr(self, name) for name in ("shape", "classes", "class_counts", "facts")}
        described |= {"settings": as_data(self.settings), "intensity": asdict(self.intensity)}
        store(Path(path), "model", self.generator.state_dict(), described)

    @property
    def _block(self) -> int:
        return max(1, min(64, 2**19 // (self.shape[1] * self.shape[2])))

    def _require_drawable(self, count: int, truncation: float) -> None:
        if self.settings.family == "cyclegan":
            raise FruganError("this model translates images and cannot draw new ones; use `frugan translate`")
        if count < 1:
            raise FruganError(f"the count must be at least 1, not {count}")
        if not 0 <= truncation <= 2:
            raise FruganError(f"the truncation must be from 0 to 2, not {truncation}; 1 leaves the noise as it is")

    def _label_cycle(self, label: str | int | None) -> Tensor | None:
        """One label for each training image, ordered so that any stretch has about the same proportions."""
        if label is not None:
            if not self.classes:
                raise FruganError("this model was trained without classes; leave the label out")
            wanted, *names = (unicodedata.normalize("NFC", str(name)) for name in (label, *self.classes))
            if wanted not in names:
                raise FruganError(f"this model has no class {label!r}; {suggestion(wanted, names)}")
            return torch.tensor([names.index(wanted)])
        if not self.classes:
            return None
        places = torch.cat([(torch.arange(size) + 0.5) / size for size in self.class_counts])
        return torch.repeat_interleave(torch.tensor(self.class_counts))[places.argsort(stable=True)]

    def _blocks(
        self, count: int, seed: int, cycle: Tensor | None, scale: float, copies: Callable[[Tensor], Tensor] | None
    ) -> Iterator[Drawn]:
        # Whole blocks are always computed, as kernels round differently at other batch sizes.
        size = self._block
        for start in range(0, count, size):
            random = torch.Generator().manual_seed(derived_seed(seed, "sample", start))
            labels = None if cycle is None else cycle[torch.arange(start, start + size) % len(cycle)]
            images, missing = torch.empty(size, *self.shape), torch.ones(size, dtype=torch.bool)
            wanted, redrawn = torch.arange(size) < count - start, 0
            for attempt in range(ATTEMPTS):
                noise = scale * torch.randn(size, self.settings.latent, generator=random)[missing]
                images[missing] = fresh = self.generate(noise, None if labels is None else labels[missing])
                missing[missing.clone()] = False if copies is None else copies(fresh)
                if attempt == 0:
                    redrawn = int((missing & wanted).sum())
                if not (missing & wanted).any():
                    break
            kept = wanted & ~missing
            yield Drawn(images[kept], None if labels is None else labels[kept], redrawn)

    def _loop(
        self, number: int, seed: int, cycle: Tensor | None, scale: float, copies: Callable[[Tensor], Tensor] | None
    ) -> Drawn:
        random = torch.Generator().manual_seed(derived_seed(seed, "walk", number))
        angles = torch.arange(FRAMES) * (2 * math.pi / FRAMES)
        circle = scale * torch.stack([angles.cos(), angles.sin()], dim=1)
        labels = None if cycle is None else cycle[number % len(cycle)].repeat(FRAMES)
        for attempt in range(ATTEMPTS):
            noise = circle @ torch.randn(2, self.settings.latent, generator=random)
            parts = noise.split(self._block)
            images = torch.cat([self.generate(part, None if labels is None else labels[: len(part)]) for part in parts])
            if copies is None or not copies(images).any():
                return Drawn(images, labels, min(attempt, 1))
        return Drawn(images[:0], None if labels is None else labels[:0], 1)


def is_model(path: str | os.PathLike[str]) -> bool:
    """Whether ``path`` names a model file, or a folder that holds one, and so no set of images."""
    return Path(path).suffix == ".safetensors" or (Path(path) / MODEL_FILE).is_file()


def load(path: str | os.PathLike[str], device: str = "auto") -> Model:
    """Open a model file, or the one in a folder. It does not filter copies; `frugan.load` on a run does."""
    path = Path(path).expanduser()
    file = path / MODEL_FILE if path.is_dir() else path
    if not file.is_file():
        raise FruganError(f"there is no model at {path}; give a run folder or its {MODEL_FILE}")
    tensors, stored = fetch(file, "model")
    try:
        settings, shape = updated(ModelConfig(), stored["settings"]), tuple(stored["shape"])
        classes, counts = tuple(stored["classes"]), tuple(stored["class_counts"])
        with torch.random.fork_rng([]):
            generator = build_generator(settings, shape, len(classes))
        generator.load_state_dict(tensors)
        model = Model(generator, settings, shape, Intensity(**stored["intensity"]), classes, counts, stored["facts"])
    except (KeyError, TypeError, ValueError, RuntimeError) as error:
        raise FruganError(f"{file} is damaged: its weights do not match its description") from error
    generator.eval().to(choose_device(device), memory_format=torch.channels_last)  # type: ignore[call-overload]
    return model
