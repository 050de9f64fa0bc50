"""`train` and `resume`: check everything, and only then write."""

import os
import time
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import torch

from frugan.build.engine import build_engine
from frugan.config import Config
from frugan.engine import Engine, World, joined
from frugan.errors import FruganError
from frugan.hardware import choose_device, tuned
from frugan.metrics import Judge, load_judge
from frugan.metrics.scorecard import FEWEST
from frugan.model import Model
from frugan.nets.projected import RESNET, RESNET_TERMS
from frugan.presets import changed
from frugan.run.budget import Budget
from frugan.run.display import Display
from frugan.run.folder import RunFolder, Source
from frugan.run.keeper import Keeper
from frugan.run.log import event_writer
from frugan.run.loop import run_steps
from frugan.run.material import Material, can_score, gather
from frugan.run.opening import load
from frugan.run.planning import critic_settled, effort, resolved
from frugan.run.position import Checkpoint
from frugan.run.signals import Stopped, stop_requests
from frugan.run.transfer import Donor

Location = str | os.PathLike[str]


@dataclass(frozen=True)
class _Command:
    """One call of `start` or `resume`, in one process."""

    folder: RunFolder
    device: torch.device
    world: World
    display: Display
    started: float


def start(
    data: Any,
    config: Config,
    out: Location | None = None,
    *,
    init: Location | None = None,
    quiet: bool = False,
    started: float | None = None,
) -> Model:
    """Train a new run. ``started`` is when the command began, on `time.monotonic`, if that was before this call."""
    started = started or time.monotonic()
    if config.minutes is None and config.steps is None and not config.scoring:
        raise FruganError("with --no-scoring nothing would end the run; give --minutes or --steps")
    folder = RunFolder.unused() if out is None else RunFolder(Path(out).expanduser())
    folder.require_new()
    donor = None if init is None else Donor.open(init)
    config = config if donor is None else donor.adopted(config)
    with ExitStack() as stack:
        command = _entered(stack, folder, config, quiet, started)
        material = gather(data, config, effort(config, command.device))
        config = replace(config, projected=command.world.agree(critic_settled(config, command.display.note).projected))
        config = resolved(config, material.train, command.device, command.world.size)
        engine = build_engine(config, material.train, material.intensity, command.device, command.world)
        inherited = {} if donor is None else donor.give(engine, material, command.display.note)
        judge = _judge(config, material, command)
        if command.world.rank == 0:
            stack.enter_context(folder.locked())
            folder.require_new()
            if judge is not None and config.judge.network == "auto":
                chosen: Literal["random", "dinov2"] = "random" if judge.note else "dinov2"
                config = replace(config, judge=replace(config.judge, network=chosen, resolution=judge.resolution))
            folder.checkpoint.unlink(missing_ok=True)
            if donor is not None:  # before the folder is a run, so that it never resumes from random weights
                Checkpoint(now=engine.state()).save(folder.checkpoint)
            weights = _located(config.judge.weights)
            folder.describe(config, Source(_located(data), material.fingerprint, weights, inherited))
        return _train(command, config, material, engine, Checkpoint(), judge, inherited)


def resume(
    run: Location,
    *,
    minutes: float | None = None,
    steps: int | None = None,
    data: Any = None,
    quiet: bool = False,
    started: float | None = None,
) -> Model:
    """Continue a run exactly where it stopped, or extend it.

    Args:
        run: the run's folder.
        minutes: go on for this many more minutes.
        steps: go on until the run has this many steps in all.
        data: the same images, if they have moved or were passed from memory.
        quiet: show nothing.
        started: as for `start`.
    """
    started, folder = started or time.monotonic(), RunFolder(Path(run).expanduser())
    config, source = folder.description()
    if folder.model.exists() and not folder.checkpoint.exists():  # starting again would overwrite the model
        raise FruganError(
            f"{folder.checkpoint} is missing, so the run cannot continue; to go on from its model, "
            f"start a new run with --init {run}"
        )
    with ExitStack() as stack:
        command = _entered(stack, folder, config, quiet, started)
        if command.world.rank == 0:
            stack.enter_context(folder.locked())
        checkpoint = command.world.agree(
            Checkpoint.open(folder.checkpoint) if command.world.rank == 0 else Checkpoint()
        )
        if checkpoint.position.finished and minutes is None and steps is None:
            command.display.note(f"This run is finished; extend it with --minutes or --steps. Results are in {run}")
            return load(run)
        config = _extended(
            replace(config, judge=replace(config.judge, weights=source.weights)), checkpoint, minutes, steps
        )
        data = _same_data(source, data)
        material = gather(data, config, effort(config, command.device))
        if material.fingerprint != source.fingerprint:
            raise FruganError(
                "the images have changed since this run began; restore them, or start a new run with --init " + str(run)
            )
        engine = build_engine(config, material.train, material.intensity, command.device, command.world)
        if checkpoint.now:
            try:
                engine.restore(checkpoint.now)
            except RuntimeError as error:
                raise FruganError(f"{folder.config} no longer matches the checkpoint; undo the edit to it") from error
        judge = _judge(config, material, command)
        if command.world.rank == 0:
            if checkpoint.position.finished:
                checkpoint.position.finished = False
                checkpoint.save(folder.checkpoint)
            folder.describe(config, replace(source, data=_located(data) or source.data))
        return _train(command, config, material, engine, checkpoint, judge, source.inherited)


def _entered(stack: ExitStack, folder: RunFolder, config: Config, quiet: bool, started: float) -> _Command:
    if config.tensorboard:
        event_writer()
    device = choose_device(config.hardware.device)
    stack.enter_context(tuned(device, config.hardware.threads))
    world = stack.enter_context(joined(device))
    return _Command(folder, device, world, Display(quiet or world.rank > 0), started)


def _located(source: Any) -> str | None:
    return str(Path(source).expanduser().absolute()) if isinstance(source, str | os.PathLike) else None


def _same_data(source: Source, given: Any) -> Any:
    if given is not None:
        return given
    if source.data is None:
        raise FruganError("this run was trained on images in memory; pass them again, as frugan.resume(run, data=...)")
    if not Path(source.data).exists():
        raise FruganError(f"this run's images are no longer at {source.data}; give their new place with --data")
    return source.data


def _extended(config: Config, checkpoint: Checkpoint, minutes: float | None, steps: int | None) -> Config:
    done = int(checkpoint.now.get("step", 0))
    if steps is not None and steps < done + checkpoint.position.finished:
        raise FruganError(f"--steps counts from the start of the run, which has {done} already; give a larger number")
    if minutes is None and steps is None:
        return config
    config = changed(config, {"minutes": minutes, "steps": steps})
    return config if minutes is None else replace(config, minutes=minutes + checkpoint.position.seconds / 60)


def _judge(config: Config, material: Material, command: _Command) -> Judge | None:
    if not config.scoring or command.world.rank > 0:
        return None
    if not can_score(material.train, material.translates):
        fewest = f"{FEWEST} images{' of each domain' * material.translates}"
        if config.minutes is None and config.steps is None:
            raise FruganError(f"fewer than {fewest} cannot be scored to end the run; give --minutes or --steps")
        command.display.note(f"There will be no scores and no report: they need at least {fewest}.")
        return None
    train, settings = material.train, config.judge
    labels = None if train.labels is None else torch.tensor(train.labels)
    judge = load_judge(
        settings.network,
        settings.resolution,
        settings.weights,
        real=material.unit(train),
        labels=labels,
        device=command.device,
    )
    if judge.note:
        command.display.note(judge.note)
    return judge


def _train(
    command: _Command,
    config: Config,
    material: Material,
    engine: Engine,
    checkpoint: Checkpoint,
    judge: Judge | None,
    inherited: dict[str, Any],
) -> Model:
    folder, display = command.folder, command.display
    for note in (*material.train.notes, material.summary(), *_choices(config, engine)):
        display.note(note)
    with stop_requests() as stop:
        if command.world.rank > 0:
            if not run_steps(engine, checkpoint, None, stop):
                raise Stopped
            return Model(engine.averaged, config.model, material.shape, material.intensity)
        budget = Budget(config, command.started, checkpoint.position.seconds)
        keeper = Keeper(config, folder, material, engine, checkpoint, judge, budget, display)
        pretrained = {} if config.projected.network == "none" else {"pretrained": {RESNET: RESNET_TERMS}}
        keeper.latest.inherited = inherited | pretrained
        with closing(keeper.log):
            budget.begin(engine.step)
            with display.training():
                over = run_steps(engine, checkpoint, keeper, stop)
            if not over:
                keeper.save()
                display.note(f"Stopped at step {engine.step:,} and saved. Continue with: frugan resume {folder.path}")
                raise Stopped
            model = keeper.finish()
    shown = folder.samples if judge is None else folder.report
    display.note(f"Trained for {engine.step:,} steps. Results are in {folder.path}; open {shown}")
    if stop.is_set():  # while the report was written; a caller's loop of runs must still end
        raise Stopped
    return model


def _choices(config: Config, engine: Engine) -> list[str]:
    precision = "bfloat16" if engine.bfloat16 else "float32"
    processes = f", in {engine.world.size} processes" if engine.world.size > 1 else ""
    said = [
        f"Batch {config.optim.batch} on {engine.device.type} in {precision}{processes}; --size sets the image size."
    ]
    return said if config.labels else [*said, "Labels are ignored: the model is unconditional."]
