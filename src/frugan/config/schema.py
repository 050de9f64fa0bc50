"""Strict conversion between plain data (TOML, JSON) and the settings' dataclasses."""

import dataclasses
import difflib
import math
import numbers
import os
import types
import typing
from collections.abc import Mapping
from typing import Any, Literal, TypeVar

from frugan.errors import FruganError

T = TypeVar("T")

_KINDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text in quotes"}


def flag(section: str, name: str) -> str:
    """The command-line spelling of a setting."""
    return "--" + ".".join(filter(None, (section, name))).replace("_", "-")


def at_least(lowest: float, section: str, settings: object, *names: str) -> None:
    """Refuse any of the named settings that is set and is below ``lowest`` or not finite."""
    for name in names:
        value = getattr(settings, name)
        if value is not None and not lowest <= value < math.inf:
            bound = f"at least {lowest:g}" if value < lowest else "finite"
            raise FruganError(f"{flag(section, name)} must be {bound}, not {value}")


def suggestion(word: str, known: typing.Iterable[str]) -> str:
    """The end of a message about a misspelt name."""
    known = list(known)
    nearest = difflib.get_close_matches(word.lower(), known, n=1)
    return f"did you mean {nearest[0]!r}?" if nearest else f"choose from {', '.join(known)}"


def updated(base: T, changes: Mapping[str, Any], prefix: str = "") -> T:
    """``base`` with the nested ``changes`` applied. Unknown keys and values of the wrong type are refused."""
    hints = typing.get_type_hints(type(base))
    values = {}
    for key, value in changes.items():
        name = key.replace("-", "_")
        if name not in hints:
            raise FruganError(f"unknown setting {prefix + key!r}; {suggestion(name, _paths(base))}")
        if not dataclasses.is_dataclass(hints[name]):
            values[name] = _converted(value, hints[name], prefix + key)
        elif isinstance(value, Mapping):
            values[name] = updated(getattr(base, name), value, f"{prefix}{name}.")
        else:
            raise FruganError(f"{prefix + key!r} is a table of settings, not a value: write [{prefix}{name}]")
    return dataclasses.replace(base, **values)  # type: ignore[type-var]


def as_data(settings: Any) -> dict[str, Any]:
    """Nested plain data that `updated` reads back. Unset values are left out, as TOML has no null."""
    return dataclasses.asdict(settings, dict_factory=lambda items: {k: v for k, v in items if v is not None})


def _paths(settings: Any) -> list[str]:
    names = []
    for field in dataclasses.fields(settings):
        value = getattr(settings, field.name)
        inner = _paths(value) if dataclasses.is_dataclass(value) else []
        names += [field.name, *(f"{field.name}.{name}" for name in inner)]
    return names


def _converted(value: Any, kind: Any, name: str) -> Any:
    origin, options = typing.get_origin(kind), typing.get_args(kind)
    if origin in (types.UnionType, typing.Union):
        return None if value is None else _converted(value, options[0], name)
    if origin is Literal:
        if not any(value == option and type(value) is type(option) for option in options):
            raise FruganError(f"{name} cannot be {value!r}; {suggestion(str(value), map(str, options))}")
        return value
    if origin is tuple:
        items = list(value) if isinstance(value, list | tuple) else [value]
        kinds = options[:1] * len(items) if options[-1] is Ellipsis else options
        if len(kinds) != len(items):
            raise FruganError(f"{name} takes {len(kinds)} values, not {value!r}")
        return tuple(_converted(item, item_kind, name) for item, item_kind in zip(items, kinds, strict=True))
    value = _plain(value)
    if type(value) is kind or (type(value) is int and kind in (float, str) and abs(value) < 2**63):
        return kind(value)
    raise FruganError(f"{name} must be {_KINDS[kind]}, not {value!r}")


def _plain(value: Any) -> Any:
    """A path as text, and one of NumPy's numbers as Python's."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, numbers.Real) and not isinstance(value, int):
        return int(value) if isinstance(value, numbers.Integral) else float(value)
    return value
