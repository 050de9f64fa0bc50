"""The settings that a user left open, chosen from the data, the device and the budget."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch

from frugan.config import SIDES, Config
from frugan.data import ImageSet
from frugan.errors import FruganError
from frugan.nets.projected import RESNET
from frugan.pretrained import timm_weights

UNBUDGETED_MINUTES = 10
"""What a run with no time budget is planned for. A count of steps changes no choice, so that it can be extended."""
GPU_WORTH = 30
"""A guess at how many minutes of a small CPU one minute of a CUDA card is worth; a third of that for MPS."""
DEEP_EFFORT = 30
"""The effort from which the deeper networks repay their cost."""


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


def critic_settled(config: Config, note: Callable[[str], object]) -> Config:
    """``config`` with a projected network of "auto" decided, by whether it suits and its weights can be had."""
    if config.projected.network != "auto":
        return config
    usable = config.suits_projected
    try:
        if usable:
            timm_weights(RESNET, config.judge.weights)
    except FruganError as error:
        note(f"Training without the pretrained critic, so the model will learn more slowly: {error}.")
        usable = False
    return replace(config, projected=replace(config.projected, network="resnet18" if usable else "none"))


def resolved(config: Config, images: ImageSet, device: torch.device, processes: int = 1) -> Config:
    """``config`` with the size, the batch, the networks' sizes and the random augmentation filled in."""
    model, projected, size = config.model, config.projected, images.size
    ample = device.type != "cpu" and effort(config, device) >= DEEP_EFFORT
    if projected.network != "none":
        deep = ample if projected.deep is None else projected.deep
        zoom = projected.zoom or (2 if ample and math.prod(size) <= 128**2 else 1)
        config = replace(config, projected=replace(projected, deep=deep, zoom=zoom))
    if config.augment.random == "auto":
        config = replace(config, augment=replace(config.augment, random="none" if _aligned(images) else "shift"))
    if model.network == "fast" and model.family != "cyclegan":
        width = model.width or _width(size, effort(config, device))
        # Beside a projected critic, the ordinary one has only colour and layout to look after.
        critic_width = width if config.projected.network == "none" else max(width // 2, 1)
        depth = int(ample) if model.depth is None else model.depth
        model = replace(model, width=width, critic_width=model.critic_width or critic_width, depth=depth)
    # On a CPU, more steps are worth more than larger ones, and most of all with the costly projected critic.
    share = 32 if device.type != "cpu" else 16 if config.projected.network == "none" else 8
    batch = config.optim.batch or share * processes
    if config.steps is not None and device.type == "cpu":
        # The order of sums depends on the thread count, so an exact resume needs the same one.
        config = replace(config, hardware=replace(config.hardware, threads=torch.get_num_threads()))
    return replace(config, size=f"{size[0]}x{size[1]}", model=model, optim=replace(config.optim, batch=batch))


def _aligned(images: ImageSet) -> bool:
    """Whether the mean image explains a fifth of the variance. It explains 84% in brain slices, and 2% in CIFAR-10."""
    some = images.images[:: -(-len(images) // 128)].astype(np.float32)
    return bool(some.mean(0).var((0, 1)).sum() > 0.2 * some.var((0, 1, 2)).sum())


def _width(size: tuple[int, int], effort: float) -> int:
    """A step costs pixels times width squared. More budget buys width and steps in equal parts."""
    ideal = 28 * (effort / 5 * 64**2 / math.prod(size)) ** 0.25
    return min(128, max(16, 16 * round(ideal / 16)))
