"""The one file format of models and checkpoints: safetensors, with JSON under the metadata key ``frugan``."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
from torch import Tensor

from frugan.atomic import replacing
from frugan.errors import FruganError

FORMAT_VERSION = 1


def store(path: Path, kind: str, tensors: Mapping[str, Tensor], facts: Mapping[str, Any]) -> None:
    """Write a file of ``kind``, atomically. The same contents give the same bytes."""
    header = json.dumps({"kind": kind, "format_version": FORMAT_VERSION, **facts}, sort_keys=True)
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    with replacing(path) as scratch:
        scratch.write_bytes(safetensors.torch.save(plain, {"frugan": header}))


def fetch(path: Path, kind: str) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """The tensors and facts of a file of ``kind``. Nothing in it is ever run."""
    try:
        with safetensors.safe_open(path, "pt") as file:
            facts = json.loads((file.metadata() or {})["frugan"])
            found, version = facts.pop("kind"), int(facts.pop("format_version"))
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
    except (safetensors.SafetensorError, KeyError, ValueError, TypeError, AttributeError) as error:
        raise FruganError(f"{path} is not a frugan {kind}: it is cut short, damaged or from another program") from error
    if version > FORMAT_VERSION:
        raise FruganError(f"{path} has format version {version}, from a later frugan; upgrade frugan to open it")
    if found != kind:
        raise FruganError(f"{path} is a frugan {found}, not a {kind}")
    return tensors, facts


def section(tensors: Mapping[str, Tensor], name: str) -> dict[str, Tensor]:
    """The tensors that `sections` put under ``name``."""
    return {key.removeprefix(f"{name}."): tensor for key, tensor in tensors.items() if key.startswith(f"{name}.")}


def sections(**parts: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Several sets of tensors as one. Each is copied, as a file cannot hold one tensor twice."""
    return {f"{name}.{key}": tensor.clone() for name, part in parts.items() for key, tensor in part.items()}
