"""frugan resume."""

import time
from functools import partial
from pathlib import Path
from typing import Annotated

from tyro.conf import FlagCreatePairsOff, arg

from frugan.cli.parsing import call
from frugan.cli.training import reported


def resume(
    run: Annotated[Path, arg(metavar="RUN")],
    /,
    minutes: float | None = None,
    steps: int | None = None,
    data: Path | None = None,
    json: FlagCreatePairsOff[bool] = False,
) -> None:
    """Continue a run exactly where it stopped, or extend one that has finished.

    Example: frugan resume runs/a --minutes 10

    Args:
        run: the run's folder.
        minutes: go on for this many more minutes.
        steps: go on until the run has this many steps in all.
        data: where the images are now, if they have moved.
        json: print the scores and the verdict as JSON, and the notes to standard error.
    """
    started = time.monotonic()

    from frugan.run import starting

    reported(partial(starting.resume, minutes=minutes, steps=steps, data=data, started=started), run, json)


def main(arguments: list[str]) -> None:
    call(resume, arguments)
