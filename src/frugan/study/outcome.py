"""What became of one run, as it is stored."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from frugan.atomic import replacing


@dataclass(frozen=True)
class Measure:
    name: str
    """With its judge, such as KID-DINOv2-S."""
    value: float
    lower_is_better: bool
    method: str


@dataclass(frozen=True)
class Outcome:
    """Either an ``error``, or all the rest."""

    error: str | None = None
    measures: dict[str, Measure] = field(default_factory=dict)
    images: int = 0
    steps: int = 0
    seconds: float = 0.0
    curve: list[list[float]] = field(default_factory=list)
    """Seconds and validation KID, for each checkpoint that neither copied nor had collapsed."""
    machine: str = ""

    def save(self, path: Path) -> None:
        with replacing(path) as scratch:
            scratch.write_text(json.dumps(asdict(self)), "utf-8")

    @classmethod
    def open(cls, path: Path) -> "Outcome | None":
        """None for a run that has not ended. A damaged file counts as a failure, so that the run is scored again."""
        try:
            stored = json.loads(path.read_bytes())
            return cls(**stored | {"measures": {key: Measure(**own) for key, own in stored["measures"].items()}})
        except FileNotFoundError:
            return None
        except (ValueError, TypeError, KeyError):
            return cls(error=f"{path.name} is damaged")


def is_done(path: Path) -> bool:
    outcome = Outcome.open(path)
    return outcome is not None and outcome.error is None
