"""Where a run stands, and the checkpoint that keeps it."""

from dataclasses import asdict, dataclass, field
from pathlib import Path

from torch import Tensor

from frugan.stored import fetch, section, sections, store

Tensors = dict[str, Tensor]


@dataclass
class Position:
    """All that a run needs to continue, beside its tensors."""

    seconds: float = 0.0
    """Spent so far, by all the commands of this run."""
    finished: bool = False
    log_length: int = 0
    rollbacks: int = 0
    scored_step: int = 0
    best_step: int | None = None
    best_score: float | None = None
    best_copy_rate: float | None = None
    stale_scores: int = 0
    """Scores in a row that were no clear gain."""


@dataclass
class Checkpoint:
    position: Position = field(default_factory=Position)
    now: Tensors = field(default_factory=dict)
    """The engine's state."""
    anchor: Tensors = field(default_factory=dict)
    """An earlier one to roll back to. It is taken by step, so that kills cannot change where a rollback lands."""
    best: Tensors = field(default_factory=dict)
    """The averaged generator at its best score."""

    def save(self, path: Path) -> None:
        tensors = sections(now=self.now, anchor=self.anchor, best=self.best)
        store(path, "checkpoint", tensors, {"position": asdict(self.position)})

    @classmethod
    def open(cls, path: Path) -> "Checkpoint":
        """The one at ``path``; that of a run's start if there is none yet."""
        if not path.exists():
            return cls()
        tensors, facts = fetch(path, "checkpoint")
        return cls(Position(**facts["position"]), *(section(tensors, name) for name in ("now", "anchor", "best")))
