"""What a person sees of a run: notes on standard output, and a progress bar where there is a terminal or notebook."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn


class Display:
    def __init__(self, quiet: bool = False) -> None:
        self._console = Console(quiet=quiet, markup=False, highlight=False, emoji=False, soft_wrap=True)
        hidden = quiet or not (self._console.is_terminal or self._console.is_jupyter)
        text = TextColumn("{task.description}", markup=False)
        self._bar = Progress(
            BarColumn(20), text, console=self._console, auto_refresh=False, transient=True, disable=hidden
        )
        self._task = self._bar.add_task("", total=None)

    def note(self, text: str) -> None:
        self._console.print(text)

    @contextmanager
    def training(self) -> Iterator[None]:
        if self._bar.disable:
            yield
        else:
            with self._bar:
                yield

    def update(self, step: int, rate: float, progress: float | None, seconds_left: float | None, score: str) -> None:
        """``progress`` and ``seconds_left`` are None for a run with no budget."""
        left = "until it stops improving" if seconds_left is None else f"{timedelta(seconds=round(seconds_left))} left"
        text = "  ".join(filter(None, [left, f"step {step:,}", f"{rate:,.0f} images/s", score]))
        self._bar.update(self._task, description=text, completed=progress, total=progress and 1, refresh=True)
