"""Commands in child processes that can be killed, and that start quickly where the platform has a fork server."""

import multiprocessing
import os
import sys
import time

import torch
from torch import nn

from frugan import DAG, Adversary
from frugan.cli import main
from frugan.engine import Batches, Engine, joined
from frugan.engine.optimizer import Optimizer
from frugan.families.gan import GAN
from frugan.nets.blocks import Flatten
from frugan.nets.critic import HeadedCritic, Heads
from frugan.nets.layers import spectral
from frugan.run import budget


def _child(function, arguments, environment):
    os.environ.update(environment)
    torch.set_num_threads(1)
    function(*arguments)


def run_in_child(function, arguments, environment):
    method = "forkserver" if "forkserver" in multiprocessing.get_all_start_methods() else "spawn"
    context = multiprocessing.get_context(method)
    if method == "forkserver":
        context.set_forkserver_preload(["frugan.run.starting", "frugan.cli.train", "torch._dynamo", "pytest"])
    child = context.Process(target=_child, args=(function, arguments, environment), daemon=True)
    child.start()
    return child


def _command(arguments, errors):
    if errors is not None:
        sys.stderr = errors.open("w", buffering=1)
    # Save all the time, so that kills land inside writes too.
    budget.Every.is_due = lambda self: time.monotonic() - self._last > 0.05 and self.seconds != 10
    advance = Engine.advance
    Engine.advance = lambda *given: (time.sleep(0.01), advance(*given))
    main(arguments)


def launch(*arguments, environment=None, errors=None):
    return run_in_child(_command, ([str(each) for each in arguments], errors), environment or {})


class _Generator(nn.Linear):
    def forward(self, noise, labels):
        return super().forward(noise).tanh().view(-1, 1, 4, 4)


def engine_weights(cases, path):
    """Save the weights after five steps of networks without batch statistics, under each of DAG's ``cases``."""
    found, cpu = {}, torch.device("cpu")
    with joined(cpu) as world:
        for transforms, mode in cases.items():
            torch.manual_seed(0)
            adversary = Adversary(augmentation=DAG(transforms, mode=mode), regularizers="r1")
            trunk = nn.Sequential(spectral(nn.Conv2d(1, 4, 3)), nn.Tanh(), Flatten())
            family = GAN(_Generator(3, 16), HeadedCritic(trunk, Heads(16, adversary.num_heads)), adversary, 3)
            images = torch.rand(40, 4, 4, 1)
            batches = Batches(images, None, lambda stored: stored, family, size=16, seed=0, device=cpu, world=world)
            engine = Engine(family, batches, lambda phase: Optimizer(phase.trains, 0.01, (0.5, 0.9)))
            for _ in range(5):
                engine.advance()
            found[transforms] = torch.cat([weight.detach().flatten() for weight in family.parameters()])
    torch.save(found, path)


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)


def status(child):
    child.join(120)
    return child.exitcode
