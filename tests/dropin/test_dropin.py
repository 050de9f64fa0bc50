"""Discriminators written without frugan in mind."""

import copy
import doctest
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F
from objective_tools import close, seeded  # noqa: F401
from torch import nn
from torch.nn.parallel import DistributedDataParallel
from torch.nn.utils import parametrizations, spectral_norm

import frugan.dropin.critic
import frugan.dropin.sampler
from frugan.adversary import Adversary
from frugan.augment import ADA, DAG
from frugan.dropin import ClassRuns, as_critic
from frugan.errors import FruganError
from frugan.regularizers import LeCam


def dcgan():
    """BatchNorm, a last convolution and a sigmoid."""
    middle = [nn.Conv2d(8, 8, 4, 2, 1, bias=False), nn.BatchNorm2d(8), nn.LeakyReLU(0.2, inplace=True)]
    return nn.Sequential(nn.Conv2d(3, 8, 4, 2, 1), nn.LeakyReLU(0.2), *middle, nn.Conv2d(8, 1, 2), nn.Sigmoid())


def patches():
    """Patch outputs, and spectral norm as a parametrisation."""
    norm = parametrizations.spectral_norm
    return nn.Sequential(norm(nn.Conv2d(3, 8, 4, 2, 1)), nn.LeakyReLU(0.2), norm(nn.Conv2d(8, 1, 3)))


class Projection(nn.Module):
    """Labels, spectral norm as a hook, two paths from the image, .view(), and its last layer declared first."""

    def __init__(self):
        super().__init__()
        self.out = spectral_norm(nn.Linear(128, 1))
        self.classes = nn.Embedding(2, 128, _weight=torch.zeros(2, 128))
        self.main, self.skip = spectral_norm(nn.Conv2d(3, 8, 4, 2, 1)), spectral_norm(nn.Conv2d(3, 8, 1))

    def forward(self, x, y):
        h = F.relu(self.main(x) + self.skip(F.avg_pool2d(x, 2))).view(len(x), -1)
        return (self.out(h) + (self.classes(y) * h).sum(1, keepdim=True)).squeeze()


class Dense(nn.Module):
    """Labels joined to the flattened image, dropout, and a sigmoid that is no module."""

    def __init__(self):
        super().__init__()
        self.classes = nn.Embedding(2, 2)
        self.layers = nn.Sequential(nn.Linear(194, 16), nn.LeakyReLU(0.2), nn.Dropout(0.1), nn.Linear(16, 1))

    def forward(self, x, y):
        return torch.sigmoid(self.layers(torch.cat([x.view(len(x), -1), self.classes(y)], 1))).view(-1)


class Spread(nn.Module):
    """Minibatch standard deviation, which no layer's type gives away."""

    def __init__(self):
        super().__init__()
        self.first, self.last = nn.Conv2d(3, 4, 8), nn.Linear(4, 1)

    def forward(self, x):
        h = self.first(x).flatten(1)
        return self.last(h + h.std(0).mean())


def batch(network, size=16):
    labels = torch.arange(size) // 2 % 2 if isinstance(network, Projection | Dense) else None
    return torch.rand(size, 3, 8, 8) * 2 - 1, torch.randn(size, 3, 8, 8, requires_grad=True), labels


@pytest.mark.parametrize("make", [dcgan, patches, Projection, Dense, Spread])
def test_with_everything_off_the_losses_are_the_users_own(make):
    network = make()
    twin, adversary = copy.deepcopy(network), Adversary()
    critic, (real, fake, labels) = as_critic(network, adversary), batch(network)

    def score(x):
        return twin(x) if labels is None else twin(x, labels)

    torch.manual_seed(1)
    if make in (dcgan, Dense):  # Written with probabilities, the user's own differs by rounding.
        own, tolerance = [-score(real).log().mean() - (-score(fake)).log1p().mean(), -score(fake).log().mean()], 1e-6
    else:
        own = [F.softplus(-score(real)).mean() + F.softplus(score(fake)).mean(), F.softplus(-score(fake)).mean()]
        tolerance = 0
    torch.manual_seed(1)
    ours = [loss(critic, real, fake, labels).total for loss in (adversary.discriminator_loss, adversary.generator_loss)]
    for found, expected in zip(ours, own, strict=True):
        close(found, expected, tolerance)
    torch.autograd.backward([ours[0], own[0]])
    for found, expected in zip(critic.parameters(), twin.parameters(), strict=True):
        close(found.grad, expected.grad, 1e-6)
    assert all(value.equal(twin.state_dict()[name]) for name, value in network.state_dict().items())


@pytest.mark.parametrize(
    ("make", "loss", "formulation", "terms", "autocast"),
    [
        (dcgan, "standard", "comgan", ["equality"], False),
        (patches, "least_squares", "comgan", ["equality", "r1"], True),
        (Projection, "hinge", "pacgan", ["gradient_penalty"], False),
        (Dense, "standard", "comgan", ["r1", "r2"], False),
    ],
)
def test_it_trains_a_generator_towards_upright_data(make, loss, formulation, terms, autocast):
    network, adversary = make(), Adversary(loss, formulation, DAG("rot180"), terms)
    critic = as_critic(network, adversary)
    before = [parameter.clone() for parameter in critic.parameters() if parameter.ndim > 1]
    picture, target = nn.Parameter(torch.zeros(3, 8, 8)), torch.linspace(-0.6, 0.6, 8)[:, None].expand(3, 8, 8)
    labels = batch(network)[2]
    players = [
        (adversary.discriminator_loss, torch.optim.Adam(critic.parameters(), 0.01, betas=(0.0, 0.99))),
        (adversary.generator_loss, torch.optim.Adam([picture], 0.015, betas=(0.0, 0.99))),
    ]
    for _ in range(60):
        for player, optimizer in players:
            real, fake = (mean + 0.3 * torch.randn(16, 3, 8, 8) for mean in (target, picture))
            with torch.autocast("cpu", torch.bfloat16, enabled=autocast):
                total = player(critic, real, fake, labels).total
            optimizer.zero_grad()
            total.backward()
            optimizer.step()
    assert torch.cosine_similarity(picture.flatten(), target.flatten(), 0) > 0.6
    assert (picture - target).square().mean() < 0.6 * target.square().mean()
    after = [parameter for parameter in critic.parameters() if parameter.ndim > 1]
    assert not any(old.equal(new) for old, new in zip(before, after, strict=True))


def test_the_discriminator_stays_as_it_was_and_is_head_zero_on_the_first_image():
    network, x = dcgan(), torch.randn(1, 6, 6, 8, 8).expand(2, -1, -1, -1, -1)
    keys, expected = list(network.state_dict()), network(x[0, :, :3])
    critic = as_critic(network, Adversary("standard", "comgan", "dag"))
    scores = critic(x, torch.tensor([0, 2]))
    close(scores[0].sigmoid(), expected, 1e-6)
    assert not scores[0].allclose(scores[1])
    assert list(network.state_dict()) == keys and network(x[0, :, :3]).equal(expected)


def test_a_widened_layer_is_one_convolution_over_both_images():
    network = nn.Sequential(nn.Conv2d(3, 1, 8))
    critic, x = as_critic(network, Adversary("standard", "comgan")), torch.randn(1, 4, 6, 8, 8)
    extra = nn.init.normal_(critic.slots[0].copies[0].weight, std=0.1)
    close(critic(x, torch.tensor([0])), F.conv2d(x[0], torch.cat([network[0].weight, extra], 1), network[0].bias), 1e-5)


@pytest.mark.parametrize(("make", "calls"), [(dcgan, 4), (Spread, 4), (patches, 1), (Projection, 1)])
def test_views_are_fused_unless_samples_mix_and_the_scores_are_those_of_a_loop(make, calls):
    network, adversary = make().eval(), Adversary(augmentation="dag")
    critic, x, heads = as_critic(network, adversary), torch.randn(4, 4, 3, 8, 8), torch.tensor([2, 0, 3, 1])
    critic.train(make is dcgan)
    labels = torch.randint(2, (4, 4)) if make is Projection else None
    apart = [critic(x[v, None], heads[v, None], None if labels is None else labels[v, None]) for v in range(4)]
    seen = []
    network.register_forward_hook(lambda *_: seen.append(1))
    torch.testing.assert_close(critic(x, heads, labels), torch.cat(apart), rtol=1e-4, atol=1e-5)
    assert len(seen) == calls


class Awkward(nn.Module):
    """Two outputs, two logits for each image, and a look at the first three channels only."""

    def __init__(self):
        super().__init__()
        self.first, self.last = nn.Conv2d(3, 4, 8), nn.Linear(4, 2)

    def forward(self, x):
        h = self.first(x[:, :3]).flatten(1)
        return self.last(h), h


def first_output(network, images, labels):
    return network(images)[0]


def stepped(network, adversary, **options):
    return adversary.discriminator_loss(as_critic(network, adversary, **options), *batch(network)).total


def test_the_remedy_that_a_message_names_works():
    dag = Adversary(augmentation="dag")
    with pytest.raises(FruganError, match="head="):
        stepped(Awkward(), dag)
    with pytest.raises(FruganError, match=r"try one of .*'last'"):
        stepped(Awkward(), dag, head="fc")
    with pytest.raises(FruganError, match="call="):
        stepped(Awkward(), dag, head="last")
    assert stepped(Awkward(), dag, head="last", call=first_output).isfinite()
    with pytest.raises(FruganError, match=r"stem=.*rgan"):
        stepped(Awkward(), Adversary("standard", "comgan"), call=first_output)
    assert stepped(Awkward(), Adversary("standard", "rgan"), call=first_output).isfinite()
    with pytest.raises(FruganError, match="stem="):
        stepped(Projection(), Adversary("standard", "comgan"), stem="main")
    with pytest.raises(FruganError, match="sigmoid"):
        stepped(nn.Sequential(patches(), nn.Tanh(), nn.Sigmoid()), dag)
    with pytest.raises(FruganError, match="without labels"):
        dag.generator_loss(as_critic(Projection(), dag), None, torch.zeros(4, 3, 8, 8))


def test_an_optimiser_that_misses_the_added_heads_is_noticed():
    network, adversary = patches(), Adversary(augmentation="dag")
    critic = as_critic(network, adversary)
    adversary.discriminator_loss(critic, *batch(network)).total.backward()
    torch.optim.Adam(network.parameters()).step()
    with pytest.raises(FruganError, match=r"critic\.parameters\(\)"):
        adversary.generator_loss(critic, *batch(network))


def test_validation_before_the_first_step_leaves_training_intact():
    network, adversary = Projection(), Adversary("hinge", "comgan", DAG(["rotation", "cropping"]))
    critic = as_critic(network, adversary)
    with torch.inference_mode():
        adversary.generator_loss(critic.eval(), *batch(network))
    real, fake, labels = batch(network)
    adversary.generator_loss(critic.train(), real, fake, labels).total.backward()
    assert fake.grad.any()


def test_class_runs_cover_the_data_in_runs_of_one_class():
    labels = torch.tensor([5] * 7 + [2] * 3 + [9])
    sampler = ClassRuns(labels[torch.randperm(11)].tolist(), 3)
    assert len(sampler) == len(list(sampler)) == 15 and list(sampler) != list(sampler)
    order = list(ClassRuns(labels, 3))
    assert set(order) == set(range(11)) and not labels[order].view(-1, 3).diff().any()


def train_on_one_rank(rank, folder):
    torch.set_num_threads(1)
    torch.distributed.init_process_group("gloo", (folder / "meeting").as_uri(), rank=rank, world_size=2)
    torch.manual_seed(rank)
    results = []
    for make, adversary in [
        (dcgan, Adversary("standard", "comgan", DAG("dihedral"), ["equality", "gradient_penalty"])),
        (Projection, Adversary("hinge", "plain", DAG(over=ADA(images=256, target=0.01)), ["r1", LeCam(start=1)])),
    ]:
        network = make()
        critic = DistributedDataParallel(as_critic(network, adversary))
        optimizer = torch.optim.SGD(critic.parameters(), 0.01)
        for step in range(3):
            optimizer.zero_grad()
            adversary.discriminator_loss(critic, *batch(network)).total.backward()
            optimizer.step()
            critic.requires_grad_(step == 0)  # Loops differ on whether they freeze it.
            adversary.generator_loss(critic, *batch(network)).total.backward()
            critic.requires_grad_(True)
        results += [*critic.parameters(), *adversary.buffers()]
    torch.save(results, folder / f"{rank}.pt")
    torch.distributed.destroy_process_group()


def test_ranks_stay_equal_under_distributed_data_parallel(tmp_path):
    loopback = "lo0" if sys.platform == "darwin" else "lo"
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "GLOO_SOCKET_IFNAME": loopback}
    ranks = [subprocess.Popen([sys.executable, __file__, str(rank), tmp_path], env=environment) for rank in (0, 1)]
    try:
        assert [rank.wait(240) for rank in ranks] == [0, 0]
    finally:
        for rank in ranks:
            rank.kill()
    first, second = (torch.load(tmp_path / f"{rank}.pt") for rank in (0, 1))
    assert all(a.equal(b) for a, b in zip(first, second, strict=True))
    assert first[-3][1] == 2 * 3 * 16  # ADA has counted both ranks' images.


@pytest.mark.parametrize("module", [frugan.dropin.critic, frugan.dropin.sampler])
def test_docstring_examples(module):
    failed, tried = doctest.testmod(module)
    assert tried and not failed


if __name__ == "__main__":
    train_on_one_rank(int(sys.argv[1]), Path(sys.argv[2]))
