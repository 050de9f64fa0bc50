"""Decoding and encoding on threads, which the image libraries' C code lets run at once."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def in_parallel(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """Results in order. Items go out in runs, as a task for each small file costs more than the file."""
    workers = min(8, os.cpu_count() or 1)
    step = max(1, min(32, len(items) // (4 * workers)))
    runs = [items[start : start + step] for start in range(0, len(items), step)]
    if len(runs) == 1:
        return [function(item) for item in items]
    with ThreadPoolExecutor(workers) as pool:
        return [result for run in pool.map(lambda run: [function(item) for item in run], runs) for result in run]
