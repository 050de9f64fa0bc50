"""A study from start to end: check, run what is missing, and write the tables."""

import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import torch
from filelock import FileLock

from frugan.atomic import replacing, require_free
from frugan.hardware import choose_device
from frugan.study import figures, tables
from frugan.study.definition import Study
from frugan.study.jobs import Job, checked_jobs
from frugan.study.outcome import Outcome, is_done
from frugan.study.shards import Shard
from frugan.study.summary import Comparison, compared
from frugan.study.workers import here, places, spread

_MARKER = ".frugan-study"


def run_study(
    study: Study,
    out: Path,
    *,
    root: Path = Path("data"),
    download: bool = False,
    device: str = "auto",
    workers: int | None = None,
    shard: Shard = Shard(),
    train: bool = True,
    note: Callable[[str], object] = lambda text: None,
) -> list[Comparison]:
    """Run this shard's unfinished runs, and write the tables of all runs so far to `tables_folder`.

    Args:
        root: where the named data sets are.
        download: fetch those that torchvision can, if they are missing.
        workers: processes to run in; 0 runs in this one.
        train: False only writes the tables. The ``device`` then need not be present.
        note: is told how the study goes.
    """
    folder = tables_folder(study, out)
    if not (folder / _MARKER).exists():
        require_free(folder, folder=True)
    kind = torch.device(device) if not train and device in ("cuda", "mps") else choose_device(device)
    jobs = checked_jobs(study, out, kind, root.expanduser(), download)
    devices = places(device, workers, max(job.cell.config.hardware.threads or 1 for job in jobs)) if train else []
    for made in (out / "results", folder):
        made.mkdir(parents=True, exist_ok=True)
    (folder / _MARKER).touch()
    if train:
        own = share(jobs, shard)
        missing = [job for job in own if not is_done(job.result)]
        note(f"{len(own) - len(missing)} of {len(own)} runs are finished already.")
        ended = here(missing, devices[0]) if workers == 0 else spread(missing, devices)
        with _terminate_as_interrupt(), closing(ended):
            for count, job in enumerate(ended, 1):
                error = (Outcome.open(job.result) or Outcome()).error
                note(tables.one_line(f"[{count}/{len(missing)}] {job.cell} {f'failed: {error}' if error else 'done'}"))
    return _tabulate(study, jobs, folder)


def tables_folder(study: Study, out: Path) -> Path:
    return out / "tables" / study.name


def share(jobs: Sequence[Job], shard: Shard) -> list[Job]:
    """A shard's jobs, each once. Seeds go in turn, so that a study cut short has every row."""
    in_turn = sorted(jobs, key=lambda job: job.cell.block.case.seeds.index(job.cell.config.seed))
    return list({job.result: job for job in in_turn}.values())[shard.number - 1 :: shard.total]


@contextmanager
def _terminate_as_interrupt() -> Iterator[None]:
    """A scheduler's SIGTERM stops the workers as Ctrl-C does."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


def _tabulate(study: Study, jobs: Sequence[Job], folder: Path) -> list[Comparison]:
    # Outcomes are read under the lock, so the last task of an array to write has seen them all.
    with FileLock(folder / f"{_MARKER}.lock"):
        comparisons = compared(jobs)
        texts = {
            "table.md": tables.markdown(study, comparisons),
            "table.tex": tables.latex(comparisons),
            "table.csv": tables.summary_csv(comparisons),
            "runs.csv": tables.runs_csv(comparisons),
        }
        for name, text in texts.items():
            with replacing(folder / name) as scratch:
                scratch.write_text(text, "utf-8")
        for stale in (*folder.glob("curves-[0-9][0-9].png"), *folder.glob("samples-[0-9][0-9].png")):
            stale.unlink()
        for number, comparison in enumerate(comparisons, 1):
            if any(line.finished for line in comparison.lines):
                figures.draw_curves(comparison, folder / f"curves-{number:02}.png")
                figures.draw_samples(comparison, folder / f"samples-{number:02}.png")
    return comparisons
