"""A run's clock: how much of its budget is spent, and how often its chores may be done."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from frugan.config import Config
from frugan.metrics import Judge


class Every:
    """A chore that is due every ``seconds``, or more rarely if it would take over ``share`` of the time."""

    def __init__(self, seconds: float, share: float = 1.0) -> None:
        self.seconds, self.share = seconds, share
        self.cost = 0.0
        self._last = time.monotonic()

    def is_due(self) -> bool:
        return time.monotonic() - self._last >= max(self.seconds, self.cost / self.share)

    @contextmanager
    def done(self) -> Iterator[None]:
        began = time.monotonic()
        yield
        self._last = time.monotonic()
        self.cost = self._last - began


class Budget:
    """Counts from ``started``, the command's own start on `time.monotonic`, on top of ``earlier`` seconds."""

    def __init__(self, config: Config, started: float, earlier: float) -> None:
        self.steps, self.seconds = config.steps, config.minutes and 60 * config.minutes
        self._zero, self._earlier = started - earlier, earlier
        self._first_step, self._began, self._reserve = 0, started, 0.0

    def begin(self, step: int) -> None:
        """Training starts now, from ``step``."""
        self._first_step, self._began = step, time.monotonic()

    def spent(self) -> float:
        return time.monotonic() - self._zero

    def step_rate(self, step: int) -> float:
        """Steps a second, chores included."""
        return (step - self._first_step) / max(time.monotonic() - self._began, 1e-6)

    def is_spent(self, step: int, reserve: float) -> bool:
        """Whether to stop, given that finishing takes ``reserve`` seconds. Every run takes at least one step."""
        self._reserve = reserve
        if self.steps is not None:
            return step >= self.steps
        rate = self.step_rate(step)
        return step > 0 and self._training_left() <= (1 / rate if rate > 0 else 0)

    def progress(self, step: int) -> float:
        """The share of the training that is done; 0 throughout a run with no budget."""
        if self.seconds is None:
            return step / self.steps if self.steps else 0.0
        done = self._earlier + time.monotonic() - self._began
        return done / (done + max(self._training_left(), 1e-3))

    def outlook(self, step: int) -> tuple[float | None, float | None]:
        """Progress and seconds left, where they are known."""
        if self.seconds is not None:
            return self.progress(step), max(self.seconds - self.spent(), 0)
        if self.steps is not None and (rate := self.step_rate(step)) > 0:
            return self.progress(step), (self.steps - step) / rate
        return None, None

    def judged_images(self, judge: Judge) -> int:
        """The most images that the report uses: 1,000, or what a CPU can judge in about 1.5% of the time budget."""
        if self.seconds is None or judge.device.type != "cpu":
            return 1000
        return max(64, min(1000, round(2.5 * self.seconds * (112 / judge.resolution) ** 2)))

    def _training_left(self) -> float:
        return (self.seconds or 0) - self.spent() - self._reserve
