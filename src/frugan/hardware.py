"""The device, the precision that it runs natively, and process settings that suit it."""

import ctypes
import math
import os
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch

from frugan.errors import FruganError


def choose_device(name: str = "auto") -> torch.device:
    """The named device, or for ``auto`` the first of CUDA, MPS and CPU. Under torchrun each rank has its own card."""
    present = {"cuda": torch.cuda.device_count(), "mps": int(torch.backends.mps.is_available()), "cpu": 1}
    kind, _, number = (next(kind for kind in present if present[kind]) if name == "auto" else name).partition(":")
    if kind == "cuda":
        number = number or os.environ.get("LOCAL_RANK", "0")
    if not (number or "0").isdecimal() or int(number or "0") >= present.get(kind, 0):
        choices = ", ".join(kind for kind in present if present[kind])
        raise FruganError(f"this machine has no device {name!r}; choose from auto, {choices}")
    return torch.device(kind, int(number)) if kind == "cuda" else torch.device(kind)


def native_bfloat16(device: torch.device) -> bool:
    """Whether bfloat16 is faster than float32 here. Emulated, it is several times slower."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.backends.mkldnn.is_available() and torch.cpu._is_avx512_bf16_supported()


def usable_threads(quota_file: Path = Path("/sys/fs/cgroup/cpu.max")) -> int:
    """PyTorch's thread count, cut to a container's CPU quota, which PyTorch does not see."""
    quota, period = quota_file.read_text().split() if quota_file.exists() else ("max", "")
    threads = torch.get_num_threads()
    return threads if quota == "max" else min(threads, math.ceil(int(quota) / int(period)))


@contextmanager
def tuned(device: torch.device, threads: int | None = None) -> Iterator[None]:
    """Fast settings for training. The caller's threads, flags and random state come back afterwards."""
    before = torch.get_num_threads(), torch.backends.cudnn.benchmark
    torch.set_num_threads(threads or usable_threads())
    torch.backends.cudnn.benchmark = True
    _keep_freed_memory()
    cards = [] if device.type == "cpu" else [device.index or 0]
    if device.type == "cuda":
        torch.cuda.set_device(device)
    try:
        with torch.random.fork_rng(cards, device_type=device.type):
            yield
    finally:
        torch.set_num_threads(before[0])
        torch.backends.cudnn.benchmark = before[1]


def _keep_freed_memory() -> None:
    """By default glibc hands each large activation back to the kernel, and pays page faults to get it again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(trim_threshold, 2**30)
        mallopt(mmap_threshold, 2**28)
