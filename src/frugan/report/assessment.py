"""All that a verdict and a page are made from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from frugan.metrics import Findings, Scorecard

Record = dict[str, Any]


@dataclass(frozen=True)
class History:
    """A run's log."""

    marks: list[Record]
    """Each checkpoint's ``step``, ``kid``, ``copy_rate``, ``variety`` and whether it was ``sound``, by step."""
    losses: list[Record]
    rollbacks: int = 0


@dataclass(frozen=True)
class Assessment:
    """What is known of the model that a run kept."""

    cards: Sequence[Scorecard]
    """One; or for a model that translates, one from each of its `domains`."""
    findings: Findings
    history: History
    step: int
    """That of the kept model."""
    held_out: int
    """How many held-out images the scores used; 0 if they used training images."""
    judge: str
    domains: tuple[str, ...] = ()
    fine_tuned: bool = False
    uses_dag: bool = False

    @property
    def subjects(self) -> list[str]:
        """What each card scores."""
        pairs = zip(self.domains, reversed(self.domains), strict=True)
        return [f"translations from {source} to {target}" for source, target in pairs] or ["samples"]
