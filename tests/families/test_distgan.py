"""Dist-GAN's losses on stand-in networks whose scores, slopes and features are the worked cases' inputs."""

import pytest
import torch
import torch.nn.functional as F
from torch import nn

from frugan.adversary import Adversary
from frugan.augment import DAG, IDA
from frugan.engine.schedule import Schedule
from frugan.families.distgan import DistGAN, Form
from frugan.nets.blocks import UniformPrior
from frugan.types import Batch

EXACT = {"atol": 1e-10, "rtol": 0}


class Function(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.forward = function


def images(values):
    """2x2 images from rows of four values, or filled with one."""
    return values.view(len(values), -1).expand(-1, 4).reshape(-1, 1, 2, 2)


def batch_of(real, noise=None, progress=0.0):
    return Batch(real, None, noise, torch.tensor(progress, dtype=torch.float64), 0)


def distgan(adversary, critic=None, decoder=None, encoder=lambda real: real, **options):
    return DistGAN(
        UniformPrior(Function(decoder)),
        Function(critic),
        adversary,
        2,
        encoder=Function(encoder),
        features=lambda views: views.flatten(2),
        **options,
    )


def mean_pixel(views, heads, labels=None):
    return views.mean((2, 3, 4))[..., None]


def test_autoencoder(golden):
    given, expected = golden("distgan/autoencoder")

    def decoder(latent, labels):
        return images(given["feat_recon" if latent is given["z_enc"] else "feat_fake"])

    family = distgan(Adversary(), decoder=decoder, encoder=lambda real: given["z_enc"])
    terms = family.autoencoder_loss(batch_of(images(given["feat_real"]), given["z"].erfinv() * 2**0.5))
    torch.testing.assert_close(terms.parts["reconstruction"], expected["reconstruction"], **EXACT)
    torch.testing.assert_close(terms.parts["distance"], expected["latent_data_distance"], **EXACT)
    torch.testing.assert_close(terms.total, expected["total"], **EXACT)


def test_generator(golden):
    given, expected = golden("distgan/generator")
    terms = distgan(Adversary(), mean_pixel).generator_game(
        batch_of(images(given["real"])), images(given["fake"]), None
    )
    torch.testing.assert_close(terms.total, expected["g_loss"], **EXACT)


def test_penalty(golden):
    given, expected = golden("distgan/penalty")
    torch.testing.assert_close(Form(root_mean_square=True).penalty(given["input_gradients"]), expected["rms"], **EXACT)
    torch.testing.assert_close(Form().penalty(given["input_gradients"]), expected["l2"], **EXACT)


def test_schedules(golden):
    given, expected = golden("distgan/schedules")
    torch.testing.assert_close(Form().reconstruction_weight(given["progress"]), expected["w_recon"], **EXACT)
    assert Form(steady=True).reconstruction_weight(given["progress"]).tolist() == [0.05] * 5
    halved = [0.5 * Schedule(decay=0.5).rate(0, progress) for progress in given["progress"].tolist()]
    assert halved == pytest.approx(expected["resnet_lr_factor"].tolist())


@pytest.mark.parametrize(
    ("name", "loss", "form"),
    [
        ("log_reference", "standard", Form(root_mean_square=True, steady=True)),
        ("log_textbook", "standard", Form()),
        ("hinge_reference_resnet", "hinge", Form(root_mean_square=True, squashed=True)),
        ("hinge_textbook", "hinge", Form()),
    ],
)
def test_critic(golden, name, loss, form):
    given, expected = golden("distgan/discriminator")

    def critic(views, heads, labels=None):
        if not views.requires_grad:
            return mean_pixel(views, heads)
        return ((views.flatten(2) + 1) / 2 * given["input_gradients"].repeat(2, 1)).sum(2, keepdim=True)

    family = distgan(Adversary(loss), critic, lambda code, labels: images(given["recon"]), form=form)
    terms = family.critic_game(batch_of(images(given["real"])), images(given["fake"]))
    torch.testing.assert_close(terms.total, expected[name], **EXACT)


class TestWithSeveralViews:
    """Against the paper's loop over branches, with a linear head for each."""

    weights, real, fake = torch.randn(3, 4, 4, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    real, fake = images(real), images(fake)

    def critic(self, views, heads, labels=None):
        return (views.flatten(2) * self.weights[heads, None]).sum(2, keepdim=True)

    def score(self, pictures, turns, head=None):
        return pictures.rot90(turns, (2, 3)).flatten(1) @ self.weights[turns if head is None else head]

    def distance(self, turns, head=None):
        return (
            (self.score(self.real, turns, head).sigmoid() - self.score(self.fake, turns, head).sigmoid()).mean().abs()
        )

    def family(self, augmentation=None, regularizers=(), shared=False, **options):
        dag = DAG(mode="exact", weighting="eq33", lambda_g=0.02, shared_head=shared)
        adversary = Adversary("standard", "plain", augmentation or dag, regularizers)
        return distgan(adversary, self.critic, lambda code, labels: code / 2, **options)

    @pytest.mark.parametrize("shared", [False, True])
    def test_critic_adds_plain_branches_to_the_whole_host(self, shared):
        batch, head = batch_of(self.real), 0 if shared else None
        host = self.family("none").critic_game(batch, self.fake).total
        plain = [
            F.softplus(-self.score(self.real, k, head)).mean() + F.softplus(self.score(self.fake, k, head)).mean()
            for k in range(4)
        ]
        total = self.family(shared=shared).critic_game(batch, self.fake).total
        torch.testing.assert_close(total, host + 0.2 / 4 * sum(plain), **EXACT)

    @pytest.mark.parametrize("branch_distance", [False, True])
    def test_generator(self, branch_distance):
        branches = [
            self.distance(k) if branch_distance else F.softplus(-self.score(self.fake, k)).mean() for k in range(4)
        ]
        terms = self.family(branch_distance=branch_distance).generator_game(batch_of(self.real), self.fake, None)
        torch.testing.assert_close(terms.total, self.distance(0) + 0.02 / 4 * sum(branches), **EXACT)

    def test_under_ida_every_view_is_the_hosts(self):
        terms = self.family(IDA(mode="exact")).generator_game(batch_of(self.real), self.fake, None)
        torch.testing.assert_close(terms.total, sum(self.distance(k, 0) for k in range(4)) / 4, **EXACT)

    def test_regularizers_are_added_once(self):
        with_r1, without = (self.family("none", r1).critic_game(batch_of(self.real), self.fake) for r1 in (["r1"], []))
        torch.testing.assert_close(with_r1.total - without.total, self.weights[0].square().sum() / 2, **EXACT)
