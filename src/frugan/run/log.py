"""A run's records, as JSON Lines and, on request, as TensorBoard events."""

import json
import math
from typing import Any

from frugan.errors import FruganError
from frugan.run.folder import RunFolder


def event_writer() -> Any:
    """TensorBoard's writer class."""
    try:
        from torch.utils.tensorboard import SummaryWriter
    except ImportError:
        raise FruganError("--tensorboard needs TensorBoard: pip install tensorboard") from None
    return SummaryWriter


class Log:
    """Appends records. Opening it drops all after the first ``length`` bytes: steps that a kill has undone."""

    def __init__(self, folder: RunFolder, length: int, step: int, tensorboard: bool) -> None:
        self._file = folder.log.open("ab", buffering=0)
        self.length = self._file.truncate(min(length, folder.log.stat().st_size))
        self._events = None
        if tensorboard:
            self._events = event_writer()(str(folder.events), purge_step=step + 1)

    def write(self, kind: str, step: int, **values: Any) -> None:
        plain = {k: None if isinstance(v, float) and not math.isfinite(v) else v for k, v in values.items()}
        self.length += self._file.write(json.dumps({"kind": kind, "step": step, **plain}).encode() + b"\n")
        if self._events is not None:
            for name, value in values.items():
                if isinstance(value, float):
                    self._events.add_scalar(f"{kind}/{name}", value, step)

    def close(self) -> None:
        self._file.close()
        if self._events is not None:
            self._events.close()


def records(folder: RunFolder, kind: str) -> list[dict[str, Any]]:
    """The records of one kind: "losses", "score", "rollback" or "final"."""
    with folder.log.open("rb") as lines:
        return [record for record in map(json.loads, lines) if record["kind"] == kind]
