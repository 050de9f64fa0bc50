"""Turns a typed, documented function or dataclass into a command."""

import functools
import io
import re
from collections.abc import Callable
from contextlib import redirect_stderr
from typing import Any, TypeVar

import tyro

from frugan.errors import FruganError

T = TypeVar("T")


def call(command: Callable[..., None], arguments: list[str]) -> None:
    """Parse ``arguments`` by the signature of ``command``, and run it. Parameters before ``/`` are positional."""

    @functools.wraps(command)
    def bind(*positional: Any, **named: Any) -> Callable[[], None]:
        return functools.partial(command, *positional, **named)

    parse(bind, command.__name__, arguments)()


def parse(shape: Callable[..., T], name: str, arguments: list[str], **options: Any) -> T:
    """``shape`` called with the parsed ``arguments``. What tyro would draw in a box becomes a one-line error."""
    try:
        with redirect_stderr(io.StringIO()) as box:
            return tyro.cli(shape, args=arguments, prog=f"frugan {name}", **options)
    except SystemExit as stop:
        if not stop.code:
            raise
        rows = re.sub("[\u2500-\u257f]|-{4,}", "", box.getvalue()).splitlines()[1:]
        raise FruganError(" ".join(" ".join(rows).split())) from None
