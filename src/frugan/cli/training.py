"""How the commands that train report their outcome."""

import sys
from collections.abc import Callable
from contextlib import redirect_stdout, suppress
from json import dumps
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from frugan.model import Model


def reported(train: Callable[[Path], "Model"], run: Path | None, json: bool) -> None:
    """``train`` in the folder ``run``, or in a new one. A run that was stopped and saved is no error."""
    from frugan.run.folder import RunFolder
    from frugan.run.signals import Stopped

    run, facts = run or RunFolder.unused().path, None
    with suppress(Stopped), redirect_stdout(sys.stderr if json else sys.stdout):
        facts = train(run).facts
    if json and facts:  # under torchrun, only the first process has any
        print(dumps({"run": str(run), **facts}, indent=2))
