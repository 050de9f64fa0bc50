import copy

import pytest
import torch
from engines import RECIPES, small_engine
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from frugan.engine import Schedule
from frugan.engine.optimizer import Optimizer

HOST_READS = ("_local_scalar_dense", "nonzero", "masked_select", "unique", "equal", "is_nonzero", "lift_fresh")


class Trace(TorchDispatchMode):
    """Each operator that runs, with its tensors' shapes and its other arguments, which a graph would freeze."""

    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        leaves = tree_leaves((args, kwargs))
        self.calls.append((str(operator), [leaf.shape if torch.is_tensor(leaf) else leaf for leaf in leaves]))
        return operator(*args, **(kwargs or {}))


@pytest.mark.parametrize(("preset", "settings"), RECIPES)
def test_a_step_reads_nothing_on_the_host_and_is_the_same_work_each_time(preset, settings, resnet_weights):
    engine = small_engine(preset, judge={"weights": resnet_weights}, hardware={"precision": "float32"}, **settings)
    engine.advance()
    run, traces = engine._run, []

    def traced(batches):
        with Trace() as trace:
            run(batches)
        traces.append(trace.calls)

    engine._run = traced
    engine.advance(0.3)
    engine.advance(0.7)
    assert len(traces[0]) > 50 and traces[0] == traces[1]
    assert not [name for name, _ in traces[0] if any(read in name for read in HOST_READS)]


def test_the_optimiser_is_adam_in_any_memory_layout():
    ours = torch.nn.Conv2d(3, 4, 3).to(memory_format=torch.channels_last)
    theirs = copy.deepcopy(ours).to(memory_format=torch.contiguous_format)
    optimizer, reference = Optimizer(ours, 0.02, (0.5, 0.9)), torch.optim.Adam(theirs.parameters(), 0.01, (0.5, 0.9))
    optimizer.scale(0.5)
    for _ in range(3):
        for weight in theirs.parameters():
            weight.grad = torch.randn_like(weight)
        optimizer.step([weight.grad.clone() for weight in theirs.parameters()])
        reference.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


def test_the_average_covers_weights_and_buffers():
    engine = small_engine("paper-dcgan-dag", optim={"average": 0.5})
    expected = {}
    for step in range(4):
        engine.advance()
        keep = 0.5 ** (2 / step) if step else 0
        now = {name: value for name, value in engine.family.generator.state_dict().items() if value.is_floating_point()}
        expected = {name: keep * expected.get(name, 0) + (1 - keep) * value for name, value in now.items()}
    assert any("running_var" in name for name in expected)
    torch.testing.assert_close({name: engine.averaged.state_dict()[name] for name in expected}, expected)


def test_schedules():
    assert [Schedule(decay=0.5).rate(9, progress) for progress in (0, 0.5, 0.75, 1)] == [1, 1, 0.5, 0]
    assert [Schedule(warm_up=4).rate(step, 0) for step in (0, 1, 3, 9)] == [0.25, 0.5, 1, 1]
    assert [Schedule(average_decay=0.75).blend(step) for step in (999, 1000)] == [1, 0.25]
