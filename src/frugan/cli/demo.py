"""frugan demo."""

import time
from contextlib import suppress
from pathlib import Path

from frugan.cli.parsing import call
from frugan.presets import configure


def demo(out: Path | None = None, minutes: float = 2.5) -> None:
    """Train on the 1,000 bundled Fashion-MNIST images (Zalando SE, MIT licence), with no data of your own.

    Example: frugan demo --out runs/demo

    Args:
        out: a new folder for the run. Default: runs/001, or the next number that is free.
        minutes: time for the whole command.
    """
    started, config = time.monotonic(), configure("default", {"minutes": minutes})

    from frugan.data import bundled
    from frugan.run.signals import Stopped
    from frugan.run.starting import start

    with suppress(Stopped):
        start(bundled.fashion_mnist(), config, out, started=started)


def main(arguments: list[str]) -> None:
    call(demo, arguments)
