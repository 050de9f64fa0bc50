"""frugan resume."""

import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from tyro.conf import arg

from frugan.cli.parsing import call


def resume(
    run: Annotated[Path, arg(metavar="RUN")],
    /,
    minutes: float | None = None,
    steps: int | None = None,
    data: Path | None = None,
) -> None:
    """Continue a run exactly where it stopped, or extend one that has finished.

    Example: frugan resume runs/a --minutes 10

    Args:
        run: the run's folder.
        minutes: go on for this many more minutes.
        steps: go on until the run has this many steps in all.
        data: where the images are now, if they have moved.
    """
    started = time.monotonic()

    from frugan.run import starting
    from frugan.run.signals import Stopped

    with suppress(Stopped):
        starting.resume(run, minutes=minutes, steps=steps, data=data, started=started)


def main(arguments: list[str]) -> None:
    call(resume, arguments)
