"""`frugan.train`."""

import os
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from frugan.errors import FruganError
from frugan.model import Model
from frugan.presets import configure, read_toml
from frugan.run.starting import start


def train(
    data: Any = None,
    /,
    out: str | os.PathLike[str] | None = None,
    *,
    preset: str = "default",
    config: str | os.PathLike[str] | None = None,
    init: str | os.PathLike[str] | None = None,
    quiet: bool = False,
    **settings: Any,
) -> Model:
    """Train a generator, and return the best one. Ctrl-C saves the run and then raises `KeyboardInterrupt`.

    Args:
        data: the path of a folder, zip, array file or volume; an array or tensor; or a torch Dataset. As a keyword,
            ``data`` may also be that section of the settings: ``train("photos/", data={"mirror": True})``.
        out: a new folder for the run. Default: ``runs/001``, or the next number that is free.
        preset: the recipe to start from; `frugan presets` lists them.
        config: a TOML file of settings, which override the preset's.
        init: a run, a model file or ``hf://owner/name`` to fine-tune, instead of starting from random weights.
        quiet: show no notes and no progress bar.
        settings: fields of `frugan.config.Config`, which override both: ``size=(48, 80)``, ``optim={"batch": 32}``.
    """
    started = time.monotonic()
    if data is None:
        data = settings.pop("data", None)
        if data is None or isinstance(data, Mapping):
            raise FruganError('give the images first, as in frugan.train("photos/", minutes=5)')
    if isinstance(settings.get("size"), tuple | list):
        settings["size"] = "x".join(map(str, settings["size"]))
    layers = [] if config is None else [read_toml(Path(config).expanduser())]
    return start(data, configure(preset, *layers, settings), out, init=init, quiet=quiet, started=started)
