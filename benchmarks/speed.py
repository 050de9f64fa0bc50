"""Step times, side by side and interleaved: `python benchmarks/speed.py [ratios] [breadth] [--write]`.

With --write, the tables in docs/benchmarks.md and their plot are replaced by this run's.
"""

import argparse
import platform
import re
import statistics
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import baselines
import numpy as np
import torch
import torch.nn.functional as F
from baselines import Step
from matplotlib.figure import Figure
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.flop_counter import flop_registry

from frugan.build.engine import build_engine
from frugan.data import Intensity, read
from frugan.engine import Engine
from frugan.hardware import choose_device, native_bfloat16, tuned
from frugan.presets import configure, summaries
from frugan.run.planning import resolved

DOCS = Path(__file__).parents[1] / "docs"
DEVICE = choose_device()
GPU = DEVICE.type == "cuda"
FLOAT32 = {"hardware": {"precision": "float32"}}
TEN_HEADS = {"augment": {"transforms": ["rotation", "flipping", "cropping"], "keep_duplicates": True}}


@dataclass(frozen=True)
class Ratio:
    """The time of step ``above`` over that of step ``below``."""

    what: str
    above: str
    below: str
    target: str = ""


def engine(preset: str, *layers: dict, size: int = 32) -> Engine:
    config = configure(preset, *layers)
    pixels = torch.randint(256, (256, 3, size, size), dtype=torch.uint8)
    labelled = config.model.family == "cyclegan" or config.model.network == "biggan"
    images = read(torch.utils.data.TensorDataset(pixels, torch.arange(256) % 2), labels=labelled)
    return build_engine(resolved(config, images, DEVICE), images, Intensity(), DEVICE)


def seconds(step: Step, repeats: int = 1) -> float:
    began = time.perf_counter()
    for _ in range(repeats):
        step()
    if DEVICE.type != "cpu":
        torch.accelerator.synchronize()
    return (time.perf_counter() - began) / repeats


def interleaved(steps: dict[str, Step], rounds: int) -> dict[str, list[float]]:
    """Each step's time in each round, after a warm-up. A quick step is repeated for about 0.2 s a round."""
    for step in steps.values():
        seconds(step, 8 if GPU else 1)
    repeats = {name: max(1, round(0.2 / seconds(step))) for name, step in steps.items()}
    times = [{name: seconds(step, repeats[name]) for name, step in steps.items()} for _ in range(rounds)]
    return {name: [each[name] for each in times] for name in steps}


def peak_rate(dtype: torch.dtype) -> float:
    """FLOP/s of one large convolution, at its best."""
    shapes = (256 if GPU else 32, 256, 32, 32), (256, 256, 3, 3)
    images, weight = (torch.randn(shape).to(DEVICE, dtype, memory_format=torch.channels_last) for shape in shapes)
    return 2 * images.numel() * 256 * 9 / min(seconds(lambda: F.conv2d(images, weight, padding=1)) for _ in range(8))


class Operations(TorchDispatchMode):
    """Counts FLOPs by PyTorch's formulas. Its own counter's hooks do not work under `autograd.grad`."""

    count = 0

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        result = operator(*args, **(kwargs or {}))
        if formula := flop_registry.get(operator.overloadpacket):
            self.count += formula(*args, **(kwargs or {}), out_val=result)
        return result


def operations(step: Step) -> int:
    with Operations() as counter:
        step()
    return counter.count


def table(header: list[str], rows: list[list[str]]) -> str:
    return "\n".join("| " + " | ".join(row) + " |" for row in [header, ["---"] * len(header), *rows])


def spread(values: list[float], digits: int) -> str:
    return "{:.{d}f} ({:.{d}f} to {:.{d}f})".format(statistics.median(values), min(values), max(values), d=digits)


def on_fast_networks() -> tuple[dict[str, Engine | Step | None], list[Ratio]]:
    steps = {"fast, plain": engine("plain", size=64), "fast, DAG K = 4": engine("dag", size=64)}
    steps |= {"fast, DAG K = 10": engine("dag", TEN_HEADS, size=64), "fast, ComGAN-eq": engine("comgan-eq", size=64)}
    return steps, [
        Ratio("sampled DAG, K = 4 / plain (fast)", "fast, DAG K = 4", "fast, plain", "1.10 or less"),
        Ratio("sampled DAG, K = 10 / plain (fast)", "fast, DAG K = 10", "fast, plain", "1.10 or less"),
        Ratio("ComGAN-eq / plain (fast)", "fast, ComGAN-eq", "fast, plain", "1.7 or less"),
    ]


def on_dcgan(size: int = 32) -> tuple[dict[str, Engine | Step | None], list[Ratio]]:
    sampled, plain = {"augment": {"mode": "sampled"}}, {"augment": {"scheme": "none"}}
    comgan = {"objective": {"formulation": "comgan", "equality": 1}}
    variants = {"exact": [], "exact, float32": [FLOAT32], "sampled": [sampled], "sampled K = 10": [sampled, TEN_HEADS]}
    variants |= {"plain": [plain], "ComGAN-eq": [plain, comgan]}
    on = f"DCGAN {size} px"
    steps = {f"{on}, {name}": engine("paper-dcgan-dag", *layers, size=size) for name, layers in variants.items()}
    loop = f"{on}, per-head loop"
    return steps | {loop: baselines.plain_schedule(DEVICE, size)}, [
        Ratio(f"sampled DAG, K = 4 / plain ({on})", f"{on}, sampled", f"{on}, plain", "1.10 or less"),
        Ratio(f"sampled DAG, K = 10 / plain ({on})", f"{on}, sampled K = 10", f"{on}, plain", "1.10 or less"),
        Ratio(f"ComGAN-eq / plain ({on})", f"{on}, ComGAN-eq", f"{on}, plain", "1.7 or less"),
        Ratio(f"per-head loop / exact DAG ({on})", loop, f"{on}, exact", f"{5 if GPU else 2.5} or more"),
        Ratio(f"per-head loop / exact DAG in float32 ({on})", loop, f"{on}, exact, float32", "1 or more"),
        Ratio(f"per-head loop / sampled DAG ({on})", loop, f"{on}, sampled", "6 or more"),
    ]


def against_mimicry() -> tuple[dict[str, Engine | Step | None], list[Ratio]]:
    steps, ratios, batch = {}, [], 64 if GPU else 16
    for kind, task in (("SNGAN", "none"), ("SSGAN", "rotation")):
        model = {"network": "resnet", "self_supervision": {"task": task}}
        steps[kind] = engine("ssgan", {"model": model, "objective": {"loss": "hinge"}, "optim": {"batch": batch}})
        steps[f"{kind}, torch-mimicry"] = baselines.mimicry(kind, DEVICE, batch, critic_steps=2)
        ratios.append(Ratio(f"torch-mimicry / frugan ({kind})", f"{kind}, torch-mimicry", kind, "2 or more"))
    return steps, ratios


def against_lightweight(folder: Path) -> tuple[dict[str, Engine | Step | None], list[Ratio]]:
    steps = {"dag, 128 px": engine("dag", {"optim": {"batch": 32}}, size=128)}
    steps["lightweight-gan, 128 px"] = baselines.lightweight_gan(folder, 128, 32)
    return steps, [Ratio("lightweight-gan / dag, each on its own networks", "lightweight-gan, 128 px", "dag, 128 px")]


def ratios(rounds: int) -> tuple[str, dict[str, list[float]]]:
    """The tables of ratios and of steps, and each ratio round by round."""
    peaks = {True: peak_rate(torch.bfloat16) if native_bfloat16(DEVICE) else None, False: peak_rate(torch.float32)}
    found, ratio_rows, step_rows = {}, [], []
    with tempfile.TemporaryDirectory() as scratch:
        groups: list[Callable] = [on_fast_networks, on_dcgan, against_mimicry]
        for group in groups + ([lambda: on_dcgan(64), lambda: against_lightweight(Path(scratch))] if GPU else []):
            cases, wanted = group()
            steps = {name: getattr(case, "advance", case) for name, case in cases.items() if case is not None}
            work = {name: operations(step) for name, step in steps.items()}
            times = interleaved(steps, rounds)
            for name, values in times.items():
                share = work[name] / statistics.median(values) / peaks[getattr(cases[name], "bfloat16", False)]
                step_rows.append(
                    [name, spread([1000 * each for each in values], 1), f"{work[name] / 1e9:.1f}", f"{share:.0%}"]
                )
            for ratio in (ratio for ratio in wanted if ratio.above in times):
                found[ratio.what] = [a / b for a, b in zip(times[ratio.above], times[ratio.below], strict=True)]
                ratio_rows.append([ratio.what, spread(found[ratio.what], 2), ratio.target])
    rates = ", ".join(
        f"{rate / 1e9:,.0f} GFLOP/s in {'bfloat16' if half else 'float32'}" for half, rate in peaks.items() if rate
    )
    return "\n\n".join(
        [
            table(["ratio of step times", f"median (range) of {rounds} rounds", "target"], ratio_rows),
            f"The peak convolution rate was {rates}. Each step is set against the peak of its own precision.",
            table(["step", "ms", "GFLOP", "share of peak"], step_rows),
        ]
    ), found


def breadth() -> str:
    """Every preset at two sizes. The papers' presets get a batch of 8, to keep this short."""
    rows = []
    for preset in summaries():
        config, row = configure(preset), [preset]
        layers = [{"optim": {"batch": min(8, config.optim.batch)}}] if config.optim.batch else []
        for size in (32, 128):
            one = engine(preset, *layers, size=size)
            seconds(one.advance, 8 if GPU else 1)
            quickest = seconds(one.advance)
            quickest = min([quickest, *(seconds(one.advance) for _ in range(min(10, int(0.3 / quickest))))])
            row.append(f"{one.batches.size / quickest:,.1f}")
        rows.append([*row, str(one.batches.size)])
    return table(["preset", "images/s at 32 px", "images/s at 128 px", "batch"], rows)


def plot(found: dict[str, list[float]], path: Path) -> None:
    figure = Figure((8, 0.3 * len(found) + 1), layout="constrained")
    axes = figure.subplots()
    middle, low, high = (np.array([pick(values) for values in found.values()]) for pick in (np.median, min, max))
    axes.barh(list(found), middle, xerr=[middle - low, high - middle], color="#4c78a8")
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xlabel("ratio of step times: median and range")
    axes.invert_yaxis()
    figure.savefig(path, dpi=100)


def machine() -> str:
    cpus = Path("/proc/cpuinfo")
    cpu = re.search(r"model name\s*: (.*)", cpus.read_text()) if cpus.exists() else None
    name = (
        torch.cuda.get_device_name()
        if GPU
        else f"{cpu[1] if cpu else platform.processor()}, {torch.get_num_threads()} threads"
    )
    return f"Measured on {name}, with torch {torch.__version__.partition('+')[0]}."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["ratios", "breadth"], help="ratios, breadth, or by default both")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--write", action="store_true")
    options = parser.parse_args()
    for part in options.parts:
        with tuned(DEVICE):
            tables, found = {"ratios": lambda: ratios(options.rounds), "breadth": lambda: (breadth(), None)}[part]()
        text, page, name = f"{machine()}\n\n{tables}", DOCS / "benchmarks.md", f"{part}-{DEVICE.type}"
        print(text, flush=True)
        if options.write:
            if found:
                plot(found, DOCS / "images" / f"{name}.png")
                text += f"\n\n![The ratios as bars](images/{name}.png)"
            before, mark, rest = page.read_text("utf-8").partition(f"<!-- {name} -->\n")
            page.write_text(before + mark + text + rest[rest.index("\n<!-- end -->") :], "utf-8")


if __name__ == "__main__":
    main()
