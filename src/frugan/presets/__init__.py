"""Named recipes, as data: the tables of the TOML files beside this one."""

import tomllib
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from importlib import resources
from pathlib import Path
from typing import Any

from frugan.config import Config
from frugan.config.schema import suggestion, updated
from frugan.errors import FruganError


@cache
def _tables() -> dict[str, dict[str, Any]]:
    texts = [(resources.files(__name__) / name).read_text("utf-8") for name in ("fast.toml", "papers.toml")]
    return {name: table for text in texts for name, table in tomllib.loads(text).items()}


def summaries() -> dict[str, str]:
    """One line on each preset."""
    return {name: table["about"] for name, table in _tables().items()}


def preset(name: str) -> Config:
    """The settings of a preset: those of its ``base``, if it has one, and then its own."""
    if name not in _tables():
        raise FruganError(f"unknown preset {name!r}; {suggestion(name, _tables())}")
    table = _tables()[name]
    base = preset(table["base"]) if "base" in table else Config()
    return updated(base, {key: value for key, value in table.items() if key not in ("about", "base")})


def read_toml(path: Path) -> dict[str, Any]:
    """A user's TOML file."""
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise FruganError(f"{path} is not TOML in UTF-8: {error}") from None


def configure(name: str = "default", *layers: Mapping[str, Any]) -> Config:
    """A preset under each of ``layers`` in turn, such as a file and then flags."""
    return changed(preset(name), *layers)


def changed(config: Config, *layers: Mapping[str, Any]) -> Config:
    """``config`` under each of ``layers`` in turn. A budget replaces an earlier one of either kind."""
    for layer in layers:
        if layer.get("minutes") is not None or layer.get("steps") is not None:
            config = replace(config, minutes=None, steps=None)
        config = updated(config, layer)
    return config
