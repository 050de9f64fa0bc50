"""The settings that a user left open, chosen from the data, the device and the budget."""

import math
from dataclasses import replace

import torch

from frugan.config import SIDES, Config

UNBUDGETED_MINUTES = 10
"""What a run with no time budget is planned for. A count of steps changes no choice, so that it can be extended."""
GPU_WORTH = 30
"""A guess at how many minutes of a small CPU one minute of a CUDA card is worth; a third of that for MPS."""


def effort(config: Config, device: torch.device) -> float:
    """The budget in minutes of a small CPU."""
    return (config.minutes or UNBUDGETED_MINUTES) * {"cuda": GPU_WORTH, "mps": GPU_WORTH / 3}.get(device.type, 1)


def choose_size(native: tuple[int, int], effort: float) -> tuple[int, int]:
    """The native size if the budget can train it, or else a smaller one: square, unless the images are far from it."""
    side = next(side for side, needed in ((512, 1500), (256, 250), (128, 40), (64, 2), (32, 0)) if effort >= needed)
    scale = side / math.sqrt(math.prod(native))
    if scale < 1 and max(native) < 1.6 * min(native):
        return side, side
    scale = min(scale, 1, SIDES[-1] / max(native))
    height, width = (length if scale == 1 else 8 * round(length * scale / 8) for length in native)
    return max(height, SIDES[0]), max(width, SIDES[0])


def resolved(config: Config, size: tuple[int, int], device: torch.device, processes: int) -> Config:
    """``config`` with the size, the batch and the fast networks' widths filled in."""
    model, batch = config.model, config.optim.batch
    if model.network == "fast" and model.family != "cyclegan":
        width = model.width or _width(size, effort(config, device))
        model = replace(model, width=width, critic_width=model.critic_width or width)
    batch = batch or (16 if device.type == "cpu" else 32) * processes
    if config.steps is not None and device.type == "cpu":
        # The order of sums depends on the thread count, so an exact resume needs the same one.
        config = replace(config, hardware=replace(config.hardware, threads=torch.get_num_threads()))
    return replace(config, size=f"{size[0]}x{size[1]}", model=model, optim=replace(config.optim, batch=batch))


def _width(size: tuple[int, int], effort: float) -> int:
    """A step costs pixels times width squared. More budget buys width and steps in equal parts."""
    ideal = 32 * (effort / 5 * 64**2 / math.prod(size)) ** 0.25
    return min(128, max(16, 16 * round(ideal / 16)))
