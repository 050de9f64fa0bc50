"""Settings and images become an engine that is ready to step."""

from dataclasses import replace

import torch

from frugan.build.families import build_family
from frugan.config import Config
from frugan.data import ImageSet, Intensity
from frugan.engine import Batches, Engine, Schedule, World
from frugan.engine.optimizer import Optimizer
from frugan.errors import FruganError
from frugan.hardware import native_bfloat16
from frugan.seeding import derived_seed
from frugan.types import Phase


def build_engine(
    config: Config, images: ImageSet, intensity: Intensity, device: torch.device, world: World = World()
) -> Engine:
    """``config`` has its batch resolved. Every rank starts from the same weights, as they follow from the seed."""
    optim, hardware = config.optim, config.hardware
    assert optim.batch is not None
    if optim.batch % world.size:
        raise FruganError(f"--optim.batch {optim.batch} cannot be shared by {world.size} processes; use a multiple")
    torch.manual_seed(derived_seed(config.seed, "weights"))
    own = replace(config, optim=replace(optim, batch=optim.batch // world.size))
    family = build_family(own, (images.channels, *images.size), len(images.classes))
    batches = Batches(
        torch.from_numpy(images.images).contiguous(),
        None if images.labels is None else torch.from_numpy(images.labels),
        intensity.to_unit,
        family,
        size=optim.batch,
        seed=config.seed,
        device=device,
        mirror=config.data.mirror,
        world=world,
    )

    def optimizer(phase: Phase) -> Optimizer:
        rates = {"d": optim.critic_rate, "g": optim.generator_rate, "projected": config.projected.rate}
        return Optimizer(phase.trains, rates[phase.rate], optim.betas)

    bfloat16 = native_bfloat16(device) if hardware.precision == "auto" else hardware.precision == "bfloat16"
    schedule = Schedule(optim.warm_up, optim.decay, optim.average, optim.average_decay)
    capture = hardware.capture and device.type == "cuda" and world.size == 1
    return Engine(family, batches, optimizer, schedule, bfloat16=bfloat16, capture=capture)
