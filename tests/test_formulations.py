"""Losses and formulations, through the Adversary, against worked cases and closed-form optima."""

import itertools
import math

import pytest
import torch
from objective_tools import CASES, LOSS_NAMES, close, golden, pixels, scalar_critic

from frugan.adversary import Adversary
from frugan.formulations import RGAN, ComGAN, Formulation, PacGAN, RaGAN
from frugan.losses import LOSSES
from frugan.regularizers import RF, Equality


@golden("adv/", without="extreme_logits")
def test_worked_losses(parts, inputs, expected):
    _, kind, loss, comparative = [*parts, "real"][:4]
    formulation = {
        "plain": Formulation(),
        "rgan": RGAN(comparative),
        "ragan": RaGAN(comparative),
        "comgan": ComGAN(comparative),
        "multi_mean": RGAN(count=inputs.get("n", 1)),
        "pacgan": PacGAN(),
    }[kind]
    adversary = Adversary(LOSS_NAMES.get(loss, loss), formulation)
    packed = kind == "pacgan"
    real, fake = (pixels(inputs[side], *[inputs.get(side + "2")] * packed) for side in ("real", "fake"))
    second = pixels(inputs["fake2"]).requires_grad_() if comparative == "fake" else None
    close(adversary.discriminator_loss(scalar_critic, real, fake).total, expected["d_loss"])
    total = adversary.generator_loss(scalar_critic, real, fake.requires_grad_(), second_fake=second).total
    total.backward()
    close(total, expected["g_loss"])
    close(fake.grad, pixels(expected["g_grad"], *[expected.get("g_grad2")] * packed))
    assert second is None or second.grad is None


@golden("adv/comgan/standard_ns/extreme_logits")
def test_extreme_logits_stay_finite(parts, inputs, expected):
    def difference(images, heads, labels):
        return (images[:, :, 0] - images[:, :, 1]).flatten(2)

    adversary, real, fake = Adversary("standard", "comgan"), pixels(inputs["c_real_fake"]), pixels([0, 0])
    close(adversary.discriminator_loss(difference, real, fake).total, expected["d_loss"])
    close(adversary.generator_loss(difference, real, fake).total, expected["g_loss"])


def test_cyclegans_loss_has_targets_one_and_zero_and_halves_the_critics():
    adversary, real, fake = Adversary("least_squares_01"), pixels([0.5, 2]), pixels([-1, 0.5])
    close(adversary.discriminator_loss(scalar_critic, real, fake).total, 0.5 * (1.25 / 2 + 1.25 / 2))
    close(adversary.generator_loss(scalar_critic, None, fake).total, (4 + 0.25) / 2)


def draws(probabilities, count=10):
    return [point for point, share in enumerate(probabilities) for _ in range(round(count * share))]


def exact_batches(p_d, p_g):
    """Batches in which real-fake, real-real and fake-fake pairs all have exactly their product distributions."""
    d, g = draws(p_d), draws(p_g)
    i, j = zip(*itertools.product(range(10), repeat=2), strict=True)
    return pixels([d[k] for k in i], [d[k] for k in j]), pixels([g[k] for k in j], [g[k] for k in i])


def looking_up(table):
    return lambda images, heads, labels: table[images.long().flatten(2).unbind(2)][..., None]


def trained(adversary, real, fake, labels=None, points=3):
    """The logit for every possible input, minimised numerically, and the loss there."""
    table = torch.zeros([points] * adversary.arity, dtype=torch.float64, requires_grad=True)
    optimizer = torch.optim.LBFGS(
        [table], max_iter=200, tolerance_grad=1e-10, tolerance_change=1e-16, line_search_fn="strong_wolfe"
    )

    def loss():
        optimizer.zero_grad()
        total = adversary.discriminator_loss(looking_up(table), real, fake, labels).total
        total.backward()
        return total.detach()

    if adversary.loss is LOSSES["hinge"]:  # Its optimum is a corner, which L-BFGS does not settle in.
        optimizer = torch.optim.Rprop([table], 0.1, step_sizes=(1e-9, 1))
        for _ in range(100):
            optimizer.step(loss)
    optimizer.step(loss)
    return table.detach(), loss()


@golden("optimum/", without=("divergences", "comsame_gradient"))
def test_trained_critics_reach_the_closed_form_optima(parts, inputs, expected):
    formulation, _, term = parts[1].partition("_")
    loss = parts[2].removesuffix("_ce").removesuffix("_l2")
    terms = [(Equality if term.startswith("eq") else RF)(inputs["lambda_reg"])] if term else []
    table, value = trained(Adversary(loss, formulation, None, terms), *exact_batches(inputs["p_d"], inputs["p_g"]))
    if term == "eq_mean":  # Fixed only up to a constant.
        table -= table @ torch.tensor([inputs["p_d"], inputs["p_g"]], dtype=torch.float64).mean(0)
    if loss == "hinge":  # Anything in [-1, 1] is optimal for equal points.
        table.fill_diagonal_(0)
    close(value, expected["d_loss"], 1e-6)
    close(table, expected["logit"], 1e-4)


def test_optima_of_rgan_several_comparatives_and_the_reference_control():
    p_d, p_g = [0.75, 0.25], [0.5, 0.5]
    c = (torch.tensor(p_d, dtype=torch.float64) / torch.tensor(p_g)).log()
    x, x2, g, g2 = zip(*itertools.product(*[draws(p_d, 4)] * 2, *[draws(p_g, 2)] * 2), strict=True)
    real, fake = pixels(x, x2), pixels(g, g2)
    labels = torch.zeros(len(real), dtype=torch.long)  # Keeps each image's opponents within its pair.

    def optimum(formulation):
        return trained(Adversary("standard", formulation), real, fake, labels, points=2)[0]

    close(optimum("rgan").diff(), c.diff(), 1e-5)
    close(optimum(ComGAN(count=2)), c[:, None, None] - c[:, None] - c, 1e-5)
    close(optimum("reference"), c[:, None].expand(2, 2), 1e-5)


def test_divergences_at_the_optimal_critic():
    case = CASES["optimum/divergences"]
    p_d, p_g, expected = case["inputs"]["p_d"], case["inputs"]["p_g"], case["expected"]
    real, fake = exact_batches(p_d, p_g)
    c = (torch.tensor(p_d, dtype=torch.float64) / torch.tensor(p_g, dtype=torch.float64)).log()
    comparing = looking_up(c[:, None] - c)
    for formulation, critic, name in [
        ("plain", looking_up(c), "js"),
        ("comgan", comparing, "js_pair"),
        ("pacgan", looking_up(c[:, None] + c), "js_pack2"),
    ]:
        total = Adversary("standard", formulation).discriminator_loss(critic, real, fake).total
        close(total, math.log(4) - 2 * expected[name])
    close(Adversary("standard", "comgan").generator_loss(comparing, real, fake).total, expected["comgan_ns_g_loss"])
    second = fake.view(-1, 2).flip(1).view(fake.shape)
    total = Adversary("standard", "comfakegan").generator_loss(comparing, None, fake, second_fake=second).total
    close(total, expected["comfake_ns_g_loss"])
    for formulation, name in [("plain", "kl_g_d"), ("rgan", "jeffreys")]:
        both = [Adversary(loss, formulation).generator_loss(looking_up(c), real, fake) for loss in LOSS_NAMES.values()]
        close(sum(terms.total for terms in both) / (1 + (formulation == "rgan")), expected[name])


@pytest.mark.parametrize("loss", ["standard", "saturating"])
@golden("optimum/comsame_gradient")
def test_comsamegan_follows_the_gradient_of_kl(parts, inputs, expected, loss):
    def optimal(images, heads, labels):
        c = -0.7 * images.flatten(2) + 0.245
        return c[..., :1] - c[..., 1:]

    mu = torch.tensor(inputs["mu"], dtype=torch.float64, requires_grad=True)
    Adversary(loss, "comsamegan").generator_loss(optimal, None, pixels(inputs["z"]) + mu).total.backward()
    close(mu.grad, expected["d_gloss_d_mu"])
