"""How the networks are optimised, and on what."""

from dataclasses import dataclass
from typing import Literal

from frugan.config.schema import at_least
from frugan.errors import FruganError


@dataclass(frozen=True)
class OptimConfig:
    """Batches, optimisers and the generator's average."""

    batch: int | None = None
    """Images in a step, over all processes. Default: one that suits the device."""
    generator_rate: float = 2e-4
    """The generator's learning rate."""
    critic_rate: float = 2e-4
    """The critic's learning rate."""
    betas: tuple[float, float] = (0.5, 0.999)
    """Adam's decay of the gradient's first and second moments."""
    critic_steps: int = 1
    """Critic steps for each generator step."""
    shared_pass: bool = True
    """Let the generator's step reuse the fakes of the critic's last step, which saves a generator pass."""
    warm_up: int = 0
    """The first steps, over which the learning rates rise linearly."""
    decay: float = 0.0
    """The last share of the budget, over which the learning rates fall linearly to zero."""
    average: float = 0.05
    """Half-life of the generator's moving average, as a share of the steps so far; 0 turns it off."""
    average_decay: float | None = None
    """A fixed decay for the average instead, as in BigGAN: it starts after step 1000."""

    def __post_init__(self) -> None:
        at_least(1, "optim", self, "batch", "critic_steps")
        at_least(0, "optim", self, "generator_rate", "critic_rate", "warm_up", "decay", "average")
        if not all(0 <= value < 1 for value in (*self.betas, self.average_decay or 0)):
            raise FruganError("--optim.betas and --optim.average-decay must be at least 0 and below 1")
        if self.decay > 1:
            raise FruganError(f"--optim.decay is a share of the budget, 0 to 1, not {self.decay}")


@dataclass(frozen=True)
class HardwareConfig:
    """Where and in which precision the networks run."""

    device: str = "auto"
    """cpu, cuda, cuda:1, mps, or auto for the fastest one present."""
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    """Of the hidden layers. auto is bfloat16 where the hardware has it natively, and float32 elsewhere."""
    threads: int | None = None
    """CPU threads. Default: the cores that this process may use."""
    capture: bool = True
    """On a single CUDA card, replay each step as a graph."""

    def __post_init__(self) -> None:
        at_least(1, "hardware", self, "threads")
