import copy

import pytest
import torch
from engines import small_engine

import frugan
from frugan.types import Batch


@pytest.fixture
def engine(resnet_weights):
    return small_engine(
        "projected", augment={"random": "none"}, judge={"weights": resnet_weights}, hardware={"precision": "float32"}
    )


def test_reusing_the_frozen_pass_gives_the_gradient_of_a_second_one(engine):
    projected, batch = engine.family.projected, Batch(*engine.batches.draw(0), torch.zeros(()), 0)
    fake = torch.rand_like(batch.real).requires_grad_()
    projected.shift = torch.nn.Identity()
    torch.manual_seed(0)
    afresh = torch.autograd.grad(projected.generator_term(batch, fake), fake)
    torch.manual_seed(0)
    assert torch.autograd.grad(projected.critic_term(batch, fake), fake, allow_unused=True) == (None,)
    reused = torch.autograd.grad(projected.generator_term(batch, fake), fake)
    torch.testing.assert_close(reused, afresh)
    assert reused[0].abs().sum((1, 2, 3)).min() > 0


def test_its_critic_learns_and_the_frozen_network_does_not(engine):
    projected = engine.family.projected
    before = copy.deepcopy([dict(projected.features.named_buffers()), dict(projected.critic.layers.named_parameters())])
    engine.advance()
    torch.testing.assert_close(dict(projected.features.named_buffers()), before[0], rtol=0, atol=0)
    assert not any(torch.equal(weight, before[1][name]) for name, weight in projected.critic.layers.named_parameters())


def test_the_default_uses_it_if_the_weights_are_there_and_says_so_if_not(tmp_path, shapes, resnet_weights, capsys):
    settings = {"steps": 2, "scoring": False, "model": {"width": 4}}
    frugan.train(shapes, tmp_path / "with", judge={"weights": resnet_weights}, **settings)
    assert "without the pretrained critic" not in capsys.readouterr().out
    assert list(frugan.resume(tmp_path / "with", steps=3).facts["pretrained"]) == ["resnet18.a1_in1k"]
    assert (
        "pretrained"
        not in frugan.train(shapes, tmp_path / "without", judge={"weights": str(tmp_path)}, **settings).facts
    )
    assert "without the pretrained critic" in capsys.readouterr().out
    with pytest.raises(frugan.FruganError, match="has no resnet18"):
        frugan.train(shapes, tmp_path / "asked", preset="projected", judge={"weights": str(tmp_path)}, **settings)
