"""The processes of a torchrun job. Alone, every method here does nothing."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import TypeVar

import torch
import torch.distributed as dist
from torch import Tensor

from frugan.errors import FruganError

T = TypeVar("T")

PATIENCE = timedelta(minutes=15)
"""How long a rank waits for a silent one. A rank that has died is noticed at once, by its closed connection."""


@dataclass(frozen=True)
class World:
    """This process's rank among ``size``. Rank 0 decides and writes."""

    rank: int = 0
    size: int = 1

    def average(self, tensors: Sequence[Tensor]) -> Sequence[Tensor]:
        """The means of ``tensors`` over all ranks, by one all-reduce."""
        if self.size == 1:
            return tensors
        flat = torch.cat([tensor.flatten() for tensor in tensors])
        with _contact():
            dist.all_reduce(flat)
        parts = flat.div_(self.size).split([tensor.numel() for tensor in tensors])
        return [part.view_as(like) for part, like in zip(parts, tensors, strict=True)]

    def agree(self, value: T) -> T:
        """Rank 0's ``value``."""
        box = [value]
        if self.size > 1:
            with _contact():
                dist.broadcast_object_list(box, src=0, device=torch.device("cpu"))
        return box[0]


@contextmanager
def joined(device: torch.device) -> Iterator[World]:
    """Join the job that torchrun started, if it started this process."""
    if int(os.environ.get("WORLD_SIZE", "1")) == 1:
        yield World()
        return
    ours = not dist.is_initialized()
    if ours:
        with _contact():
            dist.init_process_group("cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo", timeout=PATIENCE)
    try:
        yield World(dist.get_rank(), dist.get_world_size())
    finally:
        if ours:
            dist.destroy_process_group()


@contextmanager
def _contact() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise FruganError(
            "lost contact with another process of this job, which has died or cannot be reached; "
            "`frugan resume` continues from the last checkpoint"
        ) from error
