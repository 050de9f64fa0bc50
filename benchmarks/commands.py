"""Every command on a small and a ten times larger input: `python benchmarks/commands.py`. Linux and macOS only."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path

import numpy as np
from PIL import Image

GARMENTS = Path(__file__).parents[1] / "src/frugan/data/fashion-mnist.npz"
"""By path, as a child's peak memory would include this process's if it imported PyTorch."""
COUNTS = 100, 1000
STUDY = 'train = "photos"\nsteps = 20\nseeds = [0]\nsamples = 100\nrows = { plain.preset = "plain" }'
LINES = [
    "frugan check photos --save checked.npz",
    "frugan train photos --steps 20 --out run",
    "frugan resume run --steps 40",
    "frugan train photos --steps 20 --no-scoring --out quick",
    "frugan.train('photos', 'python', steps=20, scoring=False)",
    "frugan sample run --count N --out samples",
    "frugan.load('run').sample(N)",
    "frugan evaluate photos samples",
    "frugan audit photos samples",
    "frugan export run --out generator.onnx",
    "frugan export run --out hub",
    "frugan train photos --preset cyclegan --model.width 8 --steps 1 --no-scoring --out cycle",
    "frugan translate cycle photos --to 1 --out translated",
    "frugan trial photos --steps 20 --folds 2 --repeats 2 --classifier-steps 10",
    "frugan study study.toml",
]


def timed(line: str) -> str:
    """Seconds and peak memory of one command or Python call, in a new process."""
    arguments = ["-m", *line.split()] if line.startswith("frugan ") else ["-c", f"import frugan; {line}"]
    began = time.perf_counter()
    child = subprocess.Popen([sys.executable, *arguments], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    assert status == 0, line
    return f"{time.perf_counter() - began:.1f} s, {usage.ru_maxrss >> (20 if sys.platform == 'darwin' else 10):,} MB"


def column(count: int) -> list[str]:
    """The times of `LINES`, on ``count`` Fashion-MNIST images as 64 px colour PNG files in two classes."""
    Path("study.toml").write_text(STUDY, "utf-8")
    with np.load(GARMENTS) as garments:
        for number, image in enumerate(garments["images"][:count]):
            (folder := Path("photos", str(number % 2))).mkdir(parents=True, exist_ok=True)
            Image.fromarray(image.squeeze()).resize((64, 64)).convert("RGB").save(folder / f"{number}.png")
    return [timed(line.replace("N", str(count))) for line in LINES]


if __name__ == "__main__":
    print(*(f"`{line}`: {timed(line)}." for line in ("frugan --help", "frugan train --help", "frugan presets")))
    columns = []
    for count in COUNTS:
        with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
            columns.append(column(count))
    print("\n| | N = {:,} | N = {:,} |\n|---|---|---|".format(*COUNTS))
    for row in zip(LINES, *columns, strict=True):
        print("| `{}` | {} | {} |".format(*row))
