"""frugan demo."""

import time
from functools import partial
from pathlib import Path

from tyro.conf import FlagCreatePairsOff

from frugan.cli.parsing import call
from frugan.cli.training import reported
from frugan.presets import configure


def demo(out: Path | None = None, minutes: float = 2.5, json: FlagCreatePairsOff[bool] = False) -> None:
    """Train on the 1,000 bundled Fashion-MNIST images (Zalando SE, MIT licence), with no data of your own.

    Example: frugan demo --out runs/demo

    Args:
        out: a new folder for the run. Default: runs/001, or the next number that is free.
        minutes: time for the whole command.
        json: print the scores and the verdict as JSON, and the notes to standard error.
    """
    started, config = time.monotonic(), configure("default", {"minutes": minutes})

    from frugan.data import bundled
    from frugan.run.starting import start

    reported(partial(start, bundled.fashion_mnist(), config, started=started), out, json)


def main(arguments: list[str]) -> None:
    call(demo, arguments)
