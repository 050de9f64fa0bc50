"""All that a verdict and a page are made from."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from frugan.metrics import Findings, Scorecard

Record = dict[str, Any]

MANY_FLAGGED = 0.05
"""A share of flagged samples that is no clean bill, even where as many real images are flagged."""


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
    def copies(self) -> Literal["copies", "cannot tell", "not found"]:
        """The outcome of the search for copies."""
        if self.findings.copying:
            return "copies"
        return "cannot tell" if self.findings.copy_rate > MANY_FLAGGED else "not found"

    @property
    def subjects(self) -> list[str]:
        """What each card scores."""
        pairs = zip(self.domains, reversed(self.domains), strict=True)
        return [f"translations from {source} to {target}" for source, target in pairs] or ["samples"]
