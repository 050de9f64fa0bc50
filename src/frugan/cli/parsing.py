"""Turns a typed, documented function into a command."""

from collections.abc import Callable

import tyro



def call(command: Callable[..., None], arguments: list[str]) -> None:
    """Parse ``arguments`` by the signature of ``command``, and run it. Parameters before ``/`` are positional."""
    tyro.cli(command, args=arguments, prog=f"frugan {command.__name__}")
