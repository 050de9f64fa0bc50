"""Turns a typed, documented function or dataclass into a command."""

from collections.abc import Callable
from typing import Any, TypeVar

import tyro

T = TypeVar("T")


def call(command: Callable[..., None], arguments: list[str]) -> None:
    """Parse ``arguments`` by the signature of ``command``, and run it. Parameters before ``/`` are positional."""
    parse(command, command.__name__, arguments)


def parse(shape: Callable[..., T], name: str, arguments: list[str], **options: Any) -> T:
    """``shape`` called with the parsed ``arguments``."""
    return tyro.cli(shape, args=arguments, prog=f"frugan {name}", **options)
