"""Every backbone at the papers' shapes and at awkward ones, under every comparator and sharing mode."""

import copy

import pytest
import torch
from torch import nn

from frugan.adversary import Adversary
from frugan.build.networks import BACKBONES, build_critic, build_encoder, build_generator
from frugan.config.model import ModelConfig
from frugan.errors import FruganError
from frugan.nets.layers import GroupedBatchNorm

PAPERS = ["dcgan", "deep-conv", "tiny", "resnet", "resnet-distgan", "resnet-comgan", "biggan", "cyclegan"]
CRITICS = ["fast", *PAPERS]
GENERATORS = [name for name in CRITICS if BACKBONES[name].generator]
SHAPE = (3, 16, 16)


def small(network, **settings):
    return ModelConfig(network=network, width=2, critic_width=2, latent=8, **settings)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize("network", GENERATORS)
@pytest.mark.parametrize("shape", [(1, 16, 16), (3, 17, 43), (4, 50, 41), (1, 127, 96)])
def test_all_three_networks_fit_any_shape(network, shape):
    model, labels = small(network), torch.tensor([0, 2])
    images = build_generator(model, shape, 3)(torch.randn(2, 8), labels)
    assert images.shape == (2, *shape) and images.abs().max() <= 1
    assert build_critic(model, shape, 3)(images[None], torch.tensor([0]), labels[None]).shape == (1, 2, 1)
    assert build_encoder(model, shape)(images).shape == (2, 8)


@pytest.mark.parametrize(
    ("network", "size", "features"),
    [("dcgan", 32, 2048), ("dcgan", 64, 8192), ("dcgan", 28, 4096), ("tiny", 28, 128), ("resnet", 32, 8192),
     ("resnet-distgan", 48, 9216), ("deep-conv", 32, 8192)],
)  # fmt: skip
def test_feature_counts_are_the_papers(network, size, features):
    critic = build_critic(ModelConfig(network=network, width=8), (3, size, size), 0)
    assert critic.features(torch.zeros(1, 2, 3, size, size)).shape[2] * BACKBONES[network].width / 8 == features


@pytest.mark.parametrize(
    ("family", "network", "size", "millions"), [("gan", "resnet", 32, 4.276), ("cyclegan", "cyclegan", 256, 2 * 11.378)]
)
def test_generators_have_the_published_parameter_counts(family, network, size, millions):
    """Less the biases that a following norm would cancel."""
    generator = build_generator(ModelConfig(family, network), (3, size, size), 0)
    assert sum(weight.numel() for weight in generator.parameters()) / 1e6 == pytest.approx(millions, rel=1e-3)


@pytest.mark.parametrize(("network", "size"), [*((name, 16) for name in GENERATORS), ("biggan", 40)])
def test_samples_are_deep_and_independent(network, size):
    generator = build_generator(small(network, family="distgan"), (1, size, size), 2)
    noise, labels = torch.randn(32, 8), torch.arange(32) % 2
    with torch.autocast("cpu", torch.bfloat16):
        images = generator(noise, labels)
    assert images.dtype == torch.float32
    assert (images != images.bfloat16()).float().mean() > 0.9
    generator.eval()
    torch.testing.assert_close(generator(noise[:1], labels[:1]), generator(noise, labels)[:1])


def test_the_uniform_prior_is_uniform():
    latents = build_generator(small("tiny", family="distgan"), SHAPE, 0).latent(torch.randn(20_000))
    torch.testing.assert_close(latents.sort().values, torch.linspace(-1, 1, 20_000), atol=0.03, rtol=0)


def test_a_translating_backbone_needs_its_family():
    with pytest.raises(FruganError, match=r"--model\.family cyclegan"):
        build_generator(small("cyclegan"), SHAPE, 0)


def with_torchs_batch_norm(critic):
    plain = copy.deepcopy(critic)
    for parent in list(plain.modules()):
        for name, child in parent.named_children():
            if isinstance(child, GroupedBatchNorm):
                norm = nn.BatchNorm2d(len(child.weight), child.eps).double()
                norm.weight, norm.bias = child.weight, child.bias
                setattr(parent, name, norm)
    return plain


@pytest.mark.parametrize("network", CRITICS)
@pytest.mark.parametrize("attention", [False, True])
def test_one_fused_call_equals_a_loop_with_torchs_batch_norm(network, attention):
    fused = build_critic(small(network), SHAPE, 2, heads=3, arity=2, attention=attention).double()
    looped = with_torchs_batch_norm(fused)
    images = torch.randn(3, 4, 6, 16, 16, dtype=torch.float64) * torch.arange(1, 4)[:, None, None, None, None]
    heads, labels = torch.tensor([2, 0, 1]), torch.randint(2, (3, 4))
    ours = fused(images, heads, labels)
    theirs = torch.cat([looped(*view) for view in zip(images.split(1), heads.split(1), labels.split(1), strict=True)])
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(
        torch.autograd.grad(ours.square().sum(), list(fused.parameters())),
        torch.autograd.grad(theirs.square().sum(), list(looped.parameters())),
    )


@pytest.mark.parametrize("network", CRITICS)
@pytest.mark.parametrize("sharing", ["none", "half"])
def test_a_view_uses_and_trains_its_own_branch_only(network, sharing):
    critic = build_critic(small(network), SHAPE, 2, heads=3, sharing=sharing)
    images, heads, labels = torch.randn(2, 4, *SHAPE), torch.tensor([2, 0]), torch.randint(2, (2, 4))
    scores = critic(images, heads, labels)
    alone = critic.branches[2](critic.shared(images[0])[None], torch.tensor([0]), labels[:1])
    torch.testing.assert_close(scores[:1], alone, atol=1e-4, rtol=1e-4)
    scores[0].square().sum().backward()
    moved = [any(w.grad.any() for w in part.parameters()) for part in (critic.shared, *critic.branches)]
    assert moved == [sharing == "half", False, False, True]


def test_half_of_the_dcgan_is_two_convolutions():
    critic = build_critic(small("dcgan"), (3, 32, 32), 0, heads=4, sharing="half")
    parts = (critic.shared, *critic.branches)
    assert [sum(isinstance(layer, nn.Conv2d) for layer in part.modules()) for part in parts] == [2] * 5


@pytest.mark.parametrize("sharing", ["none", "half"])
def test_choosing_a_branch_reads_no_value(sharing):
    critic = build_critic(small("dcgan"), SHAPE, 0, heads=3, sharing=sharing).to("meta")
    with torch.device("meta"):
        assert critic(torch.zeros(2, 4, *SHAPE), torch.tensor([2, 0])).shape == (2, 4, 1)


@pytest.mark.parametrize("network", ["fast", "dcgan", "resnet"])
def test_attention_uses_its_reference_and_takes_a_gradient_penalty(network):
    critic = build_critic(ModelConfig(network=network, width=8), SHAPE, 0, arity=2, attention=True).double()
    real, fake = torch.randn(2, 4, *SHAPE, dtype=torch.float64)
    head = torch.tensor([0])
    assert not torch.equal(
        critic(torch.cat([real, fake], 1)[None], head), critic(torch.cat([real, -fake], 1)[None], head)
    )
    adversary, gamma = Adversary("wasserstein", "comgan", None, ["gradient_penalty"]), critic.trunk[0].attention.gamma

    def loss(shift):
        gamma.data += shift
        torch.manual_seed(1)
        return adversary.discriminator_loss(critic, real, fake).total

    (slope,) = torch.autograd.grad(loss(0), gamma)
    assert slope.item() == pytest.approx((loss(1e-7) - loss(-2e-7)).item() / 2e-7, rel=1e-4)
