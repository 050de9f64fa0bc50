"""A run's folder. Whatever shows a training image, a file name or a path lives in ``private/``."""

import itertools
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import tomli_w
from filelock import FileLock, Timeout

from frugan.atomic import replacing, require_outside
from frugan.config import Config
from frugan.config.data import DataConfig
from frugan.config.schema import as_data, updated
from frugan.errors import FruganError
from frugan.model import MODEL_FILE
from frugan.presets import read_toml

_UNSTATED = Config(data=DataConfig(folders="classes"))
"""What a stored run means by a setting that its file lacks. Runs without ``data.folders`` read folders as classes."""


@dataclass(frozen=True)
class Source:
    """Where a run's inputs came from."""

    data: str | None
    """None for images that were passed from memory."""
    fingerprint: str
    weights: str | None = None
    inherited: dict[str, Any] = field(default_factory=dict)
    """The facts that fine-tuning adds to the model's."""


class RunFolder:
    """The names of a run's files. A folder is a run once it has ``config.toml``."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.config = path / "config.toml"
        self.model = path / MODEL_FILE
        self.samples = path / "samples.png"
        self.report = path / "report.html"
        self.log = path / "log.jsonl"
        self.events = path / "tensorboard"
        self.private = path / "private"
        self.source = self.private / "source.json"
        self.checkpoint = self.private / "checkpoint.safetensors"
        self.thumbnails = self.private / "thumbnails.safetensors"
        self.progress = self.private / "progress"
        self._lock = self.private / "lock"

    @classmethod
    def unused(cls, parent: Path = Path("runs")) -> "RunFolder":
        """The first of ``runs/001``, ``runs/002`` and so on that does not exist."""
        return cls(next(path for n in itertools.count(1) if not (path := parent / f"{n:03}").exists()))

    def require_new(self) -> None:
        """Refuse a place that holds anything but the leavings of a run that was killed as it was created."""
        if self.config.exists() and self.private.exists():
            raise FruganError(f"{self.path} already holds a run; choose another --out, or `frugan resume` it")
        ours = {self.private, self.source, self.checkpoint, self._lock}
        foreign = (entry for entry in self.path.rglob("*") if entry not in ours and ".partial-" not in entry.name)
        if self.path.is_file() or any(foreign):
            raise FruganError(f"{self.path} already exists, and is never overwritten; choose another --out")

    def require_run(self) -> None:
        if not (self.config.is_file() and self.source.is_file()):
            raise FruganError(f"{self.path} is not a run: it needs the config.toml and private/ that training wrote")

    def require_apart(self, out: Path) -> None:
        """If this is a run, refuse a place for its output where that would later be read as training images."""
        if not self.source.is_file() or (data := self._stored_source().data) is None:
            return
        if not out.resolve().is_relative_to(self.path.resolve()):  # reading passes over a run
            require_outside(out, Path(data))

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Be the only process that writes here. The system frees the lock when its holder dies."""
        self.path.mkdir(parents=True, exist_ok=True)
        self.private.mkdir(mode=0o700, exist_ok=True)
        try:
            held = FileLock(self._lock).acquire(timeout=0)
        except Timeout:
            raise FruganError(f"another process is writing to {self.path}; wait for it, or stop it") from None
        with held:
            yield

    def describe(self, config: Config, source: Source) -> None:
        """Store the settings, and apart from them the paths."""
        with replacing(self.source) as scratch:
            scratch.write_text(json.dumps(asdict(source)), "utf-8")
        with replacing(self.config) as scratch:
            shareable = replace(config, judge=replace(config.judge, weights=None))
            scratch.write_text(tomli_w.dumps(as_data(shareable)), "utf-8")

    def description(self) -> tuple[Config, Source]:
        """What `describe` stored."""
        self.require_run()
        return updated(_UNSTATED, read_toml(self.config)), self._stored_source()

    def _stored_source(self) -> Source:
        try:
            return Source(**json.loads(self.source.read_bytes()))
        except (ValueError, TypeError) as error:
            raise FruganError(
                f"{self.source} is damaged, so the run cannot continue; {MODEL_FILE} still opens"
            ) from error
