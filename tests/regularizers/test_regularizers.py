import pytest
import torch
from objective_tools import SmallCritic, close, golden, images, pixels, scalar_critic, seeded  # noqa: F401

from frugan.adversary import Adversary
from frugan.augment import DAG
from frugan.regularizers import R1, R2, RF, Equality, GradientPenalty, LeCam


@golden("reg/eq_")
def test_worked_equality(parts, inputs, expected):
    form = {"eq_pair": "pair", "eq_diff": "difference", "eq_mean": "mean"}[parts[1]]
    adversary = Adversary("hinge", "comgan" if form == "pair" else "rgan", None, Equality(form=form, distance=parts[2]))
    real, fake = pixels(inputs["real"], inputs["real2"]), pixels(inputs["fake"], inputs["fake2"])
    close(adversary.discriminator_loss(scalar_critic, real, fake).parts["equality"], expected["value"])


@golden("reg/eq_mean/l2")
def test_the_mean_is_not_detached(parts, inputs, expected):
    real, fake = pixels(inputs["real"], inputs["real2"]), pixels(inputs["fake"], inputs["fake2"])
    offsets = torch.zeros(2, 8, 1, dtype=torch.float64, requires_grad=True)
    totals = [
        Adversary("hinge", "plain", None, terms).discriminator_loss(lambda x, *_: x.flatten(2) + offsets, real, fake)
        for terms in ("equality", ())
    ]
    (totals[0].total - totals[1].total).backward()
    close(offsets.grad[0, 1::2], expected["grad_real2"])


def test_a_term_that_is_used_again_takes_the_defaults_of_its_new_objective():
    used, real, fake = Equality(), pixels([1, 2, 4, 8]), pixels([0, 1, 3, 9])
    Adversary("standard", "comgan", None, used)
    again, fresh = (Adversary("hinge", "rgan", None, term) for term in (used, Equality(form="mean", distance="l2")))
    close(*(adversary.discriminator_loss(scalar_critic, real, fake).total for adversary in (again, fresh)))


@golden("reg/rf_")
def test_worked_rf(parts, inputs, expected):
    adversary = Adversary("wasserstein", "pacgan" if parts[1] == "rf_pack" else "plain", None, RF(distance=parts[2]))
    real, fake = (pixels(inputs[side], inputs[side]) for side in ("real", "fake"))
    close(adversary.discriminator_loss(scalar_critic, real, fake).parts["rf"], expected["value"])


@golden("reg/lecam")
def test_worked_lecam(parts, inputs, expected):
    lecam = LeCam(1.0, start=0)
    adversary = Adversary(regularizers=lecam).double().eval()
    lecam.means[0, 0], lecam.means[0, 1] = inputs["ema_real"], inputs["ema_fake"]
    terms = adversary.discriminator_loss(scalar_critic, pixels(inputs["real"]), pixels(inputs["fake"]))
    close(terms.parts["lecam"], expected["value"])


def test_lecam_follows_each_heads_means_and_then_acts():
    lecam = LeCam(1.0, decay=0.75, start=1)
    adversary = Adversary(augmentation=DAG("invert", mode="exact"), regularizers=lecam).double()
    assert adversary.discriminator_loss(scalar_critic, pixels([1, 3]), pixels([-1, -1])).parts["lecam"] == 0
    close(lecam.means, [[2, -1], [-2, 1]])
    terms = adversary.discriminator_loss(scalar_critic, pixels([6, 6]), pixels([3, 3]))
    close(lecam.means, [[3, 0], [-3, 0]])
    close(terms.parts["lecam"], 0.5 * (6**2 + 0) + 0.5 * (0 + 0))


@golden("penalty/gp_pair")
def test_worked_pair_penalty(parts, inputs, expected, monkeypatch):
    monkeypatch.setattr(torch, "rand", lambda *shape, **_: pixels(inputs["eps"]).view(shape))
    adversary = Adversary("wasserstein", "comgan", None, GradientPenalty(1.0))
    terms = adversary.discriminator_loss(scalar_critic, pixels(inputs["real"]), pixels(inputs["fake"]))
    close(terms.parts["gradient_penalty"], expected["value"])


@golden("penalty/r3gan")
def test_worked_r3gan_is_half_of_rgan_with_twice_the_gamma(parts, inputs, expected):
    def critic(images, heads, labels):
        return (0.5 * images**2 + 0.25 * images).flatten(2)

    gamma, real, fake = inputs["gamma"], pixels(inputs["real"]), pixels(inputs["fake"])
    adversary = Adversary("standard", "rgan", None, [R1(2 * gamma), R2(2 * gamma)])
    terms = adversary.discriminator_loss(critic, real, fake)
    close(terms.total / 2, expected["d_loss"])
    close(terms.parts["adversarial"] / 2, expected["d_adv"])
    close([terms.parts["r1"] / gamma, terms.parts["r2"] / gamma], [expected["r1"], expected["r2"]])
    close(adversary.generator_loss(critic, real, fake).total / 2, expected["g_loss"])


def test_each_branch_penalises_its_own_head_on_what_it_sees():
    adversary = Adversary("hinge", "plain", DAG(["rot90", "crop_tl"], mode="exact", weighting="eq9"), R1(2.0))
    critic, real = SmallCritic(adversary), images(4)
    crop = torch.nn.functional.interpolate(real[..., :6, :6], 8, mode="bilinear", align_corners=True)
    expected = 0
    for head, (view, weight) in enumerate([(real, 1), (real.rot90(1, (2, 3)), 0.1), (crop, 0.1)]):
        view = view.clone().requires_grad_()
        (gradient,) = torch.autograd.grad(critic(view[None], torch.tensor([head])).mean(2).sum(), view)
        expected += weight * gradient.square().sum() / 4
    close(adversary.discriminator_loss(critic, real, images(4)).parts["r1"], expected)


@pytest.mark.parametrize("counted", [True, False])
def test_a_lazy_penalty_comes_once_in_its_interval_at_that_many_times_the_weight(counted):
    adversary = Adversary(regularizers=[R1(2.0, every=3), R2(2.0)])
    real, fake = pixels([1, 2]), pixels([0, 1])
    steps = [adversary.discriminator_loss(scalar_critic, real, fake, step=None if counted else n) for n in range(6)]
    assert [float(terms.parts.get("r1", 0)) for terms in steps] == [3, 0, 0, 3, 0, 0]
    assert [float(terms.parts["r2"]) for terms in steps] == [1] * 6
    assert adversary.periods == (3,)


def test_penalties_can_be_reported_without_gradients():
    adversary = Adversary(regularizers=[R1(2.0), "gradient_penalty"])
    with torch.no_grad():
        terms = adversary.discriminator_loss(scalar_critic, pixels([1, 2]), pixels([0, 1]))
    assert (terms.parts["r1"], terms.parts["gradient_penalty"], terms.total.requires_grad) == (1, 0, False)
