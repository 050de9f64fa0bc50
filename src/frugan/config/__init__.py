"""Every setting of a run, declared once: flags, help and file keys all come from these fields."""

from dataclasses import dataclass

from frugan.config.data import DataConfig, parse_size
from frugan.config.judge import JudgeConfig
from frugan.config.model import ModelConfig, ProjectedConfig
from frugan.config.objective import AugmentConfig, ObjectiveConfig
from frugan.config.schema import at_least
from frugan.config.training import HardwareConfig, OptimConfig
from frugan.errors import FruganError

SIDES = range(16, 513)


@dataclass(frozen=True)
class Config:
    """The settings of a run."""

    minutes: float | None = None
    """Time for the whole command, reading and report included. With no budget, training stops when the score does."""
    steps: int | None = None
    """Train for this many steps instead. On a CPU the result then depends only on data, settings and seed."""
    size: str | None = None
    """Image size: 64, or 48x80 for height x width. Default: one that suits the data, device and budget."""
    seed: int = 0
    """Seed of everything random."""
    labels: bool = True
    """Use the data's classes, if it has any, to train a conditional model."""
    scoring: bool = True
    """Hold images out, score against them, keep the best model and write the report."""
    tensorboard: bool = False
    """Also log to TensorBoard, in the run's tensorboard/ folder."""
    data: DataConfig = DataConfig()
    model: ModelConfig = ModelConfig()
    projected: ProjectedConfig = ProjectedConfig()
    objective: ObjectiveConfig = ObjectiveConfig()
    augment: AugmentConfig = AugmentConfig()
    optim: OptimConfig = OptimConfig()
    judge: JudgeConfig = JudgeConfig()
    hardware: HardwareConfig = HardwareConfig()

    @property
    def suits_projected(self) -> bool:
        """The projected critic shows both players the same views, of images that are made from noise."""
        augment = self.augment
        return self.model.family != "cyclegan" and not augment.minus_g and augment.lambda_d == augment.lambda_g

    def __post_init__(self) -> None:
        if self.projected.network not in ("none", "auto") and not self.suits_projected:
            raise FruganError("with CycleGAN, --augment.minus-g or unequal lambdas, set --projected.network none")
        at_least(0.001, "", self, "minutes")
        at_least(1, "", self, "steps")
        at_least(0, "", self, "seed")
        if self.minutes is not None and self.steps is not None:
            raise FruganError("give --minutes or --steps, not both")
        if self.size is not None and not all(side in SIDES for side in parse_size(self.size)):
            raise FruganError(f"--size must be {SIDES[0]} to {SIDES[-1]} pixels on each side, not {self.size}")
