"""How the learning rates and the generator's average change over a run."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Schedule:
    """See `frugan.config.training.OptimConfig` for the fields."""

    warm_up: int = 0
    decay: float = 0.0
    average: float = 0.0
    average_decay: float | None = None

    def rate(self, step: int, progress: float) -> float:
        """The factor on the learning rates after ``step`` finished steps, with ``progress`` of the budget spent."""
        rise = min(1.0, (step + 1) / max(self.warm_up, 1))
        return rise * min(1.0, max(0.0, 1 - progress) / self.decay) if self.decay else rise

    def blend(self, step: int) -> float:
        """The share that the generator after ``step`` finished steps gets in the average."""
        if self.average_decay is not None:
            return 1 - self.average_decay if step >= 1000 else 1.0
        return 1 - 0.5 ** (1 / (self.average * step)) if self.average * step else 1.0
