"""Spreads jobs over devices, each in a process of its own, so that a crash costs one run."""

import multiprocessing
import signal
from collections import deque
from collections.abc import Generator, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from typing import Any

import torch

from frugan.errors import FruganError
from frugan.hardware import choose_device, usable_threads
from frugan.study.assessment import perform
from frugan.study.jobs import Job
from frugan.study.outcome import Outcome, is_done


def places(device: str, workers: int | None, threads: int) -> list[str]:
    """Each worker's device. By default every CUDA card has one worker, and a CPU one for each ``threads`` cores."""
    if workers is not None and workers < 0:
        raise FruganError(f"--workers must be at least 0, not {workers}")
    chosen = choose_device(device)
    every_card = chosen.type == "cuda" and ":" not in device
    devices = [f"cuda:{card}" for card in range(torch.cuda.device_count())] if every_card else [str(chosen)]
    usual = max(1, usable_threads() // threads) if chosen.type == "cpu" else len(devices)
    return [devices[index % len(devices)] for index in range(usual if workers is None else max(workers, 1))]


def here(jobs: Sequence[Job], device: str) -> Generator[Job, None, None]:
    """Perform the jobs in this process, and yield each as it ends."""
    for job in jobs:
        perform(job, device)
        yield job


def spread(jobs: Sequence[Job], devices: Sequence[str]) -> Generator[Job, None, None]:
    """As `here`, with a process for each of ``devices``. When this ends early, the runs under way are saved."""
    waiting, workers = deque(jobs), [_Worker(device) for device in devices]
    try:
        while waiting or any(worker.job for worker in workers):
            for worker in workers:
                if waiting and worker.job is None:
                    worker.begin(waiting.popleft())
            busy = {worker.pipe: worker for worker in workers if worker.job}
            for pipe in wait(list(busy)):
                yield busy[pipe].collect()
    finally:
        # A run that is writing its report lets a signal pass, so the signal is repeated.
        while alive := [worker.process for worker in workers if worker.process and worker.process.is_alive()]:
            for process in alive:
                process.terminate()
            wait([process.sentinel for process in alive], timeout=1)


class _Worker:
    """A process that starts with its first job. A failure may have spoilt its device, so it is then replaced."""

    def __init__(self, device: str) -> None:
        self.device = device
        self.job: Job | None = None
        self.process: Any = None
        self.pipe: Any = None

    def begin(self, job: Job) -> None:
        if self.process is None:
            context = multiprocessing.get_context("spawn")
            self.pipe, far_end = context.Pipe()
            process = context.Process(target=_serve, args=(far_end, self.device))
            process.start()
            self.process = process
            far_end.close()
        self.job = job
        with suppress(ConnectionError):  # `collect` reports it
            self.pipe.send(job)

    def collect(self) -> Job:
        job, self.job = self.job, None
        assert job is not None
        try:
            if self.pipe.recv() == "stopped":
                raise KeyboardInterrupt
        except (EOFError, ConnectionError):
            self.process.join()
            if self.process.exitcode == -signal.SIGTERM:
                raise KeyboardInterrupt from None
            Outcome(error=f"its process died with status {self.process.exitcode}; memory may have run out").save(
                job.result
            )
        if not is_done(job.result) or not self.process.is_alive():
            self.pipe.close()
            self.process.join()
            self.process = None
        return job


def _serve(pipe: Connection, device: str) -> None:
    # Outside training, Ctrl-C is the parent's to act on. Inside, the run has its own handler, and saves.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    with suppress(EOFError, ConnectionError):
        try:
            while True:
                perform(pipe.recv(), device)
                pipe.send("ended")
        except KeyboardInterrupt:
            pipe.send("stopped")
