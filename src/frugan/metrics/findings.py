"""An audit of samples: copies, leaks and collapse."""

from dataclasses import asdict, dataclass, field
from typing import Any

import torch
from numpy.typing import ArrayLike
from torch import Tensor

from frugan.metrics import leaks
from frugan.metrics.copies import Calibration, CopyDetector, Nearest
from frugan.metrics.images import Images
from frugan.metrics.leaks import Leak, find_leaks
from frugan.metrics.variety import COLLAPSED, relative_variety


@dataclass(frozen=True)
class Findings:
    """Evidence about a generator, and no guarantee."""

    counts: tuple[int, int]
    """Training images, samples."""
    copy_rate: float
    copying: bool
    """Whether more samples are flagged than fresh images would be."""
    calibration: Calibration
    leaks: dict[str, Leak]
    """By kind; empty when there are too few images."""
    variety: float
    nearest: Nearest = field(repr=False)
    """Points at training images, so it is left out of `summary`."""
    notes: tuple[str, ...] = ()

    @property
    def leak_rate(self) -> float | None:
        """The largest rate of any kind, as one sample may show several.

        None if no leak was found and rotation cannot be told, as the other kinds' rates would then pass for a clean
        bill. Flipping is not required: most photos look as real in a mirror.
        """
        if not self.leaking and self.leaks.get("rotated", Leak("cannot tell")).rate is None:
            return None
        return max(leak.rate for leak in self.leaks.values() if leak.rate is not None)

    @property
    def leaking(self) -> bool:
        return any(leak.verdict == "leaks" for leak in self.leaks.values())

    @property
    def collapsed(self) -> bool:
        return self.variety < COLLAPSED

    @property
    def problems(self) -> list[str]:
        """What is wrong, in sentences."""
        found = ["The samples hardly vary: the generator has collapsed."] if self.collapsed else []
        if self.copying:
            found.append(self.copy_sentence)
        return found + self.leak_sentences

    @property
    def copy_sentence(self) -> str:
        return (
            f"{self.copy_rate:.0%} of the samples look like copies of training images, "
            f"against {self.calibration.false_alarm_rate:.1%} of fresh real images."
        )

    @property
    def leak_sentences(self) -> list[str]:
        """One for each leak; but none after a collapse, as one odd picture, repeated, is no rate."""
        return [
            f"About {leak.rate:.0%} of the samples are {kind}, beyond what the real images show."
            for kind, leak in self.leaks.items()
            if leak.verdict == "leaks" and not self.collapsed
        ]

    def summary(self) -> dict[str, Any]:
        """JSON that is safe to share."""
        plain = "copy_rate", "leak_rate", "copying", "leaking", "collapsed", "problems", "variety", "counts", "notes"
        return {name: getattr(self, name) for name in plain} | {
            "calibration": asdict(self.calibration),
            "leaks": {kind: asdict(leak) for kind, leak in self.leaks.items()},
        }

    def closest_pairs(self, train: Images, samples: Images, count: int = 32) -> Tensor:
        """``[2 * count, C, H, W]``: the likeliest copies, each followed by its nearest training image."""
        chosen = self.nearest.ratios.argsort(stable=True)[:count]
        return torch.stack([samples[chosen].cpu(), train[self.nearest.indices[chosen]].cpu()], 1).flatten(0, 1)


def examine(
    detector: CopyDetector, train: Images, samples: Images, groups: ArrayLike | None = None, *, mirror: bool = False
) -> Findings:
    """Audit unfiltered ``samples`` against the ``train`` images and ``groups`` that ``detector`` was built on.

    ``mirror`` says that training mirrored the real images on purpose, so mirrored samples are no leak.
    """
    spread, nearest, calibration = relative_variety(train, samples), detector.nearest(samples), detector.calibration
    rate = float((nearest.ratios < calibration.threshold).double().mean())
    enough = min(len(train), len(samples)) >= leaks.FEWEST
    notes = [] if enough else [f"Leaks were not looked for: that needs at least {leaks.FEWEST} images in each set."]
    if calibration.repeat_rate > 0.01:
        notes.append(
            f"{calibration.repeat_rate:.0%} of the real images are near-duplicates of another, "
            "so some fresh images would be flagged too."
        )
    found = find_leaks(train, samples, groups) if enough else {}
    if mirror:
        found.pop("flipped", None)
    copying = calibration.is_exceeded(rate, len(samples))
    return Findings((len(train), len(samples)), rate, copying, calibration, found, spread, nearest, tuple(notes))
