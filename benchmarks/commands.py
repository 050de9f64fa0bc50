"""Whole commands and their Python calls, start-up included: `python benchmarks/commands.py`. Linux and macOS only."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np


def timed(*arguments: object) -> str:
    """Seconds and peak memory of one Python process."""
    began = time.perf_counter()
    child = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    assert status == 0, arguments
    return f"{time.perf_counter() - began:.2f} s, {usage.ru_maxrss >> (20 if sys.platform == 'darwin' else 10)} MB"


def command(*arguments: object) -> str:
    return timed("-m", "frugan", *arguments)


def rows(size: int, samples: int) -> dict[str, str]:
    data, run = f"{size}.npz", Path(f"run-{size}")
    np.savez(data, images=np.random.default_rng(0).integers(256, size=(1000, size, size, 3), dtype=np.uint8))
    found = {"`train --minutes 0.5`": command("train", data, "--size", size, "--minutes", 0.5, "--out", run)}
    first = json.loads((run / "log.jsonl").read_text().splitlines()[0])
    found["its first logged step"] = f"{first['seconds']:.1f} s"
    flags = "--size", size, "--steps", 50, "--no-scoring"
    found["`train --steps 50 --no-scoring`"] = command("train", data, *flags, "--out", f"cli-{size}")
    found["the same by `frugan.train`"] = timed(
        "-c", f"import frugan; frugan.train('{data}', 'api-{size}', size={size}, steps=50, scoring=False)"
    )
    found[f"`sample --count {samples}` to an npz"] = command("sample", run, "--count", samples, "--out", f"s{size}.npz")
    found["the same by `load().sample`"] = timed("-c", f"import frugan; frugan.load('{run}').sample({samples})")
    return found


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        print(f"`frugan --help`: {command('--help')}. `frugan train --help`: {command('train', '--help')}.\n")
        small, large = rows(32, 1000), rows(128, 1000)
        print("| on 1,000 images | 32 px | 128 px |\n|---|---|---|")
        for name in small:
            print(f"| {name} | {small[name]} | {large[name]} |")
        os.chdir(Path(scratch).parent)
