"""Which part of a study falls to one task of a job array."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from frugan.errors import FruganError


class Shard(NamedTuple):
    number: int = 1
    """From 1 to `total`."""
    total: int = 1


def choose_shard(text: str | None, environment: Mapping[str, str]) -> Shard:
    """From "I/N"; or else from SLURM's variables; or else the whole study."""
    if text is not None:
        match = re.fullmatch(r"\s*(\d{1,9})\s*/\s*(\d{1,9})\s*", text)
        if match is None or not 1 <= int(match[1]) <= int(match[2]):
            raise FruganError(f"--shard is I/N with I from 1 to N, such as 2/8, not {text!r}")
        return Shard(int(match[1]), int(match[2]))
    if "SLURM_ARRAY_TASK_ID" not in environment:
        return Shard()
    values = [environment.get(f"SLURM_ARRAY_TASK_{name}", "") for name in ("ID", "MIN", "MAX", "COUNT")]
    if all(map(str.isdecimal, values)):
        own, lowest, highest, count = map(int, values)
        tasks = range(lowest, highest + 1, int(environment.get("SLURM_ARRAY_TASK_STEP") or 1))
        if len(tasks) == count and own in tasks:
            return Shard(tasks.index(own) + 1, count)
    raise FruganError("this job array's tasks are not one even range, such as --array=1-8; give --shard I/N")
