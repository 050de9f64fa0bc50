"""frugan presets."""

from typing import Annotated

import tomli_w
from tyro.conf import arg

from frugan.cli.parsing import call
from frugan.config.schema import as_data
from frugan.presets import preset, summaries


def presets(name: Annotated[str | None, arg(metavar="NAME")] = None, /) -> None:
    """List the named recipes, or print one as a file for --config.

    Example: frugan presets comgan-eq > mine.toml

    Args:
        name: the preset to print.
    """
    if name is not None:
        print(tomli_w.dumps(as_data(preset(name))), end="")
        return
    for each, about in summaries().items():
        print(f"{each:<17} {about}")


def main(arguments: list[str]) -> None:
    call(presets, arguments)
