"""Real steps of every family through the engine, on tiny networks."""

from dataclasses import replace

import pytest
import torch
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode

from frugan.build.families import build_family
from frugan.config import Config
from frugan.config.schema import updated
from frugan.engine.batches import Batches
from frugan.engine.loop import Engine
from frugan.engine.optimizer import Optimizer
from frugan.errors import FruganError
from frugan.families.distgan import Form
from frugan.nets.critic import Heads
from frugan.presets import preset
from frugan.types import Batch

SHAPE = (3, 16, 16)
TINY = {"model": {"width": 2, "critic_width": 2, "latent": 8}, "optim": {"batch": 8}}

HOSTS = {
    "gan": {"network": "deep-conv"},
    "ssgan": {"network": "resnet", "self_supervision": {"task": "rotation"}},
    "distgan": {"family": "distgan", "network": "fast", "distgan": {"autoencoder": "both"}},
    "ss-distgan": {"family": "distgan", "network": "dcgan", "self_supervision": {"task": "multiclass"}},
    "biggan": {"network": "biggan"},
    "cyclegan": {"family": "cyclegan", "network": "cyclegan", "cyclegan": {"zoom": 1.2}},
}
OBJECTIVES = {
    "exact": {"augment": {"scheme": "dag", "mode": "exact", "weighting": "eq33"}, "optim": {"critic_steps": 2}},
    "attention": {
        "objective": {"formulation": "comgan", "comparator": "attention", "gradient_penalty": 1.0},
        "augment": {"scheme": "dag", "sharing": "half"},
    },
    "relativistic": {
        "objective": {"formulation": "ragan", "loss": "hinge", "equality": 1.0},
        "augment": {"scheme": "ida", "random": "diffaugment"},
    },
    "packs": {"objective": {"formulation": "pacgan"}, "augment": {"scheme": "md", "sharing": "none"}},
}


def configured(*changes, base=None):
    config = updated(base or Config(), TINY)
    for change in changes:
        config = updated(config, change)
    return config


def engine_for(config, bfloat16=False):
    torch.manual_seed(0)
    family = build_family(config, SHAPE, 2)
    images, labels, cpu = torch.rand(16, 16, 16, 3) * 2 - 1, torch.arange(16) % 2, torch.device("cpu")
    batches = Batches(images, labels, torch.clone, family, size=config.optim.batch, seed=0, device=cpu)
    return Engine(family, batches, lambda phase: Optimizer(phase.trains, 1e-3, (0.5, 0.9)), bfloat16=bfloat16)


def batch_for(engine):
    return Batch(*engine.batches.draw(0), torch.zeros(()), 0)


@pytest.mark.parametrize("objective", OBJECTIVES)
@pytest.mark.parametrize("host", HOSTS)
def test_a_step_moves_every_network(host, objective):
    engine = engine_for(configured({"model": HOSTS[host]}, OBJECTIVES[objective]), bfloat16=objective == "attention")
    networks = {name: part for name, part in engine.family.named_children() if list(part.parameters())}
    before = {name: [weight.clone() for weight in part.parameters()] for name, part in networks.items()}
    engine.advance()
    assert engine.finite()
    for name, part in networks.items():
        assert not all(map(torch.equal, part.parameters(), before[name])), name


class NoHostReads(TorchDispatchMode):
    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        assert not any(name in str(operation) for name in ("_local_scalar_dense", "nonzero", "lift_fresh", "equal"))
        return operation(*args, **kwargs or {})


@pytest.mark.parametrize("host", HOSTS)
def test_losses_read_nothing_on_the_host(host):
    engine = engine_for(configured({"model": HOSTS[host], "augment": {"scheme": "dag", "sharing": "half"}}))
    engine.advance()
    batch = batch_for(engine)
    with NoHostReads():
        totals = [phase.loss(batch).total for phase in engine.phases]
    assert all(total.requires_grad for total in totals)


@pytest.mark.parametrize("host", ["ss-distgan", "biggan", "cyclegan"])
def test_a_restored_state_takes_the_same_step(host):
    config = configured({"model": HOSTS[host], "augment": {"scheme": "dag"}})
    first, second = engine_for(config), engine_for(config)
    first.advance()
    second.restore(first.state())
    first.advance(), second.advance()
    torch.testing.assert_close(first.state(), second.state(), atol=0, rtol=0)


def test_only_the_last_critic_step_keeps_the_generators_graph():
    engine = engine_for(configured({"model": {"network": "tiny"}, "optim": {"critic_steps": 3}}))
    graphs = []
    engine.family.generator.register_forward_hook(lambda _, inputs, fake: graphs.append(fake.requires_grad))
    engine.advance(), engine.advance()
    assert graphs == [False, False, True] * 2


def test_reconstructions_leave_the_sampling_statistics_alone():
    engine = engine_for(configured({"model": HOSTS["ss-distgan"]}))
    alone = engine_for(configured({"model": HOSTS["ss-distgan"]})).family.generator
    batch = batch_for(engine)
    engine.family.autoencoder_loss(batch), alone(batch.noise, batch.labels)
    for ours, theirs in zip(engine.family.generator.modules(), alone.modules(), strict=True):
        if isinstance(ours, nn.BatchNorm2d):
            assert torch.equal(ours.running_var, theirs.running_var)


@pytest.mark.parametrize(
    ("form", "loss", "expected"),
    [
        ("textbook", "hinge", Form()),
        ("reference", "hinge", Form(root_mean_square=True, squashed=True)),
        ("reference", "standard", Form(root_mean_square=True, steady=True)),
    ],
)
def test_distgans_forms(form, loss, expected):
    config = configured({"model": {"family": "distgan", "distgan": {"form": form}}, "objective": {"loss": loss}})
    assert build_family(config, SHAPE, 0).form == expected


@pytest.mark.parametrize(
    ("changes", "shape", "flag"),
    [
        ({"model": HOSTS["ssgan"]}, (3, 16, 20), "--model.self-supervision.task"),
        ({"model": HOSTS["cyclegan"] | {"self_supervision": {"task": "rotation"}}}, SHAPE, "--model.self-supervision"),
        ({"model": {"distgan": {"penalty": 1}}}, SHAPE, "--model.family distgan"),
        ({"model": {"network": "biggan", "latent": 2}}, (3, 64, 64), "--model.latent"),
        (
            {"model": HOSTS["distgan"], "objective": {"formulation": "comgan", "comparative": "same"}},
            SHAPE,
            "--objective.comparative",
        ),
        (
            {
                "model": HOSTS["cyclegan"],
                "objective": {"formulation": "rgan", "comparative": "fake"},
                "optim": {"batch": 1},
            },
            SHAPE,
            "--optim.batch",
        ),
    ],
)
def test_refusals_name_the_flag(changes, shape, flag):
    with pytest.raises(FruganError, match=flag):
        build_family(configured(changes), shape, 0)


@pytest.mark.parametrize("host", ["distgan", "ssgan", "ss-distgan", "biggan", "cyclegan"])
def test_a_dag_preset_is_its_host_with_four_heads(host):
    plain, dag = preset(host), preset(f"{host}-dag")
    assert replace(dag, augment=plain.augment) == plain
    assert (dag.augment.mode, dag.augment.weighting) == ("exact", "eq33")
    assert plain.labels == (host in ("biggan", "cyclegan"))
    engine = engine_for(configured(base=dag))
    engine.advance()
    assert engine.finite()
    assert {len(layer.weight) for layer in engine.family.modules() if isinstance(layer, Heads)} == {4}
