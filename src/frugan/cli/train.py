"""frugan train."""

import argparse
import time
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Annotated

import tyro

from frugan.cli.parsing import parse
from frugan.cli.training import reported
from frugan.config import Config
from frugan.presets import configure, read_toml


@dataclass(frozen=True)
class Train:
    """Train a generator. Flags override the --config file, which overrides the preset.

    Example: frugan train photos/ --out runs/a --minutes 5
    """

    data: Annotated[tyro.conf.Positional[Path], tyro.conf.arg(name="images", metavar="DATA")]
    """A folder, zip, npz, stack or volume. Class folders or labels make the model conditional."""
    out: Path | None = None
    """A new folder for the run. Default: runs/001, or the next number that is free."""
    preset: str = "default"
    """The recipe to start from; `frugan presets` lists them."""
    config: Path | None = None
    """A TOML file of settings, such as a run's config.toml."""
    init: Annotated[str | None, tyro.conf.arg(metavar="MODEL")] = None
    """Fine-tune this run, model file or hf://owner/name. Classes and channels may differ."""
    json: tyro.conf.FlagCreatePairsOff[bool] = False
    """Print the scores and the verdict as JSON, and the notes to standard error."""
    settings: Annotated[Config, tyro.conf.arg(name="")] = Config()


def main(arguments: list[str]) -> None:
    started = time.monotonic()
    command = parse(Train, "train", arguments, default=Train(tyro.MISSING, settings=_base(arguments)))

    from frugan.run.starting import start

    train = partial(start, command.data, command.settings, init=command.init, started=started)
    reported(train, command.out, command.json)


def _base(arguments: list[str]) -> Config:
    """The settings that the flags start from. A budget among the flags replaces the file's."""
    early = argparse.ArgumentParser("frugan train", add_help=False, allow_abbrev=False)
    for name in ("preset", "config", "minutes", "steps"):
        early.add_argument(f"--{name}", nargs="?")  # a missing value is for tyro to report
    known, _ = early.parse_known_args(arguments)
    base = configure(known.preset or "default", read_toml(Path(known.config)) if known.config else {})
    return replace(base, minutes=None, steps=None) if known.minutes or known.steps else base
