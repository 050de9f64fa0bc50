"""One training step: for each phase a loss, its gradient, an all-reduce and an update; then the average."""

import copy
from collections.abc import Callable, Mapping

import torch
from torch import Tensor, nn

from frugan.engine.batches import Batches
from frugan.engine.capture import Captured
from frugan.engine.optimizer import Optimizer
from frugan.engine.schedule import Schedule
from frugan.seeding import derived_seed
from frugan.types import Batch, Family, Phase, Stepped


class Engine:
    """Trains ``family``. A step depends only on the engine's `state`, the seed and the arguments of `advance`.

    It reads nothing back from the device, and whatever changes over time is a tensor there, so that it can be captured.
    """

    def __init__(
        self,
        family: Family,
        batches: Batches,
        optimizer: Callable[[Phase], Optimizer],
        schedule: Schedule = Schedule(),
        *,
        bfloat16: bool = False,
        capture: bool = False,
    ) -> None:
        self.device, self.world = batches.device, batches.world
        self.family = family.to(self.device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
        family.prepare(batches.glimpse())
        self.averaged = copy.deepcopy(family.generator).eval().requires_grad_(False)
        self.batches, self.schedule, self.bfloat16 = batches, schedule, bfloat16
        self.phases = family.phases()
        self.optimizers = nn.ModuleDict({phase.name: optimizer(phase) for phase in self.phases})
        self.step = 0
        self._stored = nn.ModuleDict({"family": family, "averaged": self.averaged, "optimizers": self.optimizers})
        self._stepped = {p.name: [m for m in p.trains.modules() if isinstance(m, Stepped)] for p in self.phases}
        self._draws = sum(phase.repeats for phase in self.phases if phase.fresh)
        self._pairs = _floats(self.averaged), _floats(family.generator)
        self._progress, self._blend = torch.zeros((), device=self.device), torch.ones((), device=self.device)
        self._losses: dict[str, Tensor] = {}
        self._captured = Captured(self._run) if capture else None

    def advance(self, progress: float = 0.0, caution: float = 1.0) -> None:
        """Take one step, ``progress`` of the way through the budget, at ``caution`` times the learning rates."""
        self._progress.fill_(progress)
        self._blend.fill_(self.schedule.blend(self.step))
        for optimizer in self._each_optimizer():
            optimizer.scale(self.schedule.rate(self.step, progress) * caution)
        numbers = range(self.step * self._draws, (self.step + 1) * self._draws)
        batches = [Batch(*self.batches.draw(number), self._progress, self.step) for number in numbers]
        torch.manual_seed(derived_seed(self.batches.seed, "step", self.step, self.world.rank))
        if self._captured is None:
            self._run(batches)
        else:
            self._captured(batches, tuple(self.step % period == 0 for p in self.phases for period in p.periods))
        self.step += 1

    def use_float32(self) -> None:
        """Leave bfloat16 for good."""
        if self.bfloat16 and self._captured is not None:
            self._captured = Captured(self._run)
        self.bfloat16 = False

    def losses(self) -> dict[str, float]:
        """Each loss and its parts, smoothed over the last twenty steps or so."""
        return {name: float(value) for name, value in self._losses.items()}

    def finite(self) -> bool:
        """Whether every weight is still a number. A non-finite gradient on any rank reaches the weights of all."""
        return bool(torch.stack(torch._foreach_norm([p.detach() for p in self.family.parameters()])).isfinite().all())

    def state(self) -> dict[str, Tensor]:
        """A copy, on the CPU, of everything that the next step depends on."""
        tensors = self._stored.state_dict() | {"step": torch.tensor(self.step)}
        return {name: t.to("cpu", copy=True, memory_format=torch.contiguous_format) for name, t in tensors.items()}

    def restore(self, state: Mapping[str, Tensor]) -> None:
        """Go back to a `state`, in place."""
        self._stored.load_state_dict({name: tensor for name, tensor in state.items() if name != "step"})
        self.step = int(state["step"])
        for value in self._losses.values():
            value.nan_to_num_(0.0, 0.0, 0.0)

    def _each_optimizer(self) -> list[Optimizer]:
        return list(self.optimizers.values())  # type: ignore[arg-type]

    def _run(self, batches: list[Batch]) -> None:
        current = -1
        for phase, optimizer in zip(self.phases, self._each_optimizer(), strict=True):
            for _ in range(phase.repeats):
                current += phase.fresh
                self._update(phase, optimizer, batches[current])
        torch._foreach_lerp_(*self._pairs, [self._blend] * len(self._pairs[0]))

    def _update(self, phase: Phase, optimizer: Optimizer, batch: Batch) -> None:
        with torch.autocast(self.device.type, torch.bfloat16, self.bfloat16, cache_enabled=self._captured is None):
            terms = phase.loss(batch)
        # Asking for these gradients alone also spares the other player's weight gradients.
        gradients = torch.autograd.grad(terms.total, optimizer.trained, materialize_grads=True)
        with torch.no_grad():
            optimizer.step(self.world.average(gradients))
            for layer in self._stepped[phase.name]:
                layer.after_step()
            parts = {f"{phase.name}/{name}": value for name, value in terms.parts.items()}
            for name, value in {phase.name: terms.total, **parts}.items():
                if name not in self._losses:
                    self._losses[name] = value.detach().float().clone()
                self._losses[name].lerp_(value.float(), 0.05)


def _floats(module: nn.Module) -> list[Tensor]:
    return [tensor for tensor in module.state_dict().values() if tensor.is_floating_point()]
