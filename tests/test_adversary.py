import doctest
import itertools
import pickle

import pytest
import torch
from objective_tools import SmallCritic, close, images, seeded  # noqa: F401
from torch import nn

import frugan.adversary
import frugan.augment.schemes
from frugan.adversary import Adversary
from frugan.augment import ADA, DA, DAG, IDA, MD, DiffAugment
from frugan.errors import FruganError
from frugan.formulations import FORMULATIONS, RGAN, ComGAN, PacGAN
from frugan.losses import LOSSES
from frugan.regularizers import Equality, LeCam

EVERY_FORMULATION = FORMULATIONS | {"comgan2": ComGAN(count=2), "rgan2": RGAN("fake", 2), "pacgan4": PacGAN(4)}
SCHEMES = {
    "none": lambda: None,
    "da": DA,
    "ida": IDA,
    "md": MD,
    "dag": DAG,
    "exact": lambda: DAG(["rot90", "crop_br", "shift_up", "random_cutout"], mode="exact", weighting="eq33"),
    "diffaugment": DiffAugment,
    "ada": lambda: ADA(probability=0.5),
    "chained": lambda: DAG(["dihedral", "color", "random_translation"], over=DiffAugment()),
}


@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize("formulation", EVERY_FORMULATION)
def test_every_combination_takes_a_step_and_gradients_go_only_where_they_should(formulation, scheme):
    for loss in LOSSES:
        adversary = Adversary(loss, EVERY_FORMULATION[formulation], SCHEMES[scheme]())
        critic, generator = SmallCritic(adversary), nn.Conv2d(3, 3, 1, dtype=torch.float64)
        real, second = images(8).requires_grad_(), images(8).requires_grad_()
        fake = generator(images(8))
        fake.retain_grad()

        adversary.discriminator_loss(critic, real, fake).total.backward()
        used = set(torch.cat([heads for _, heads, _ in critic.calls]).tolist())
        assert set(critic.heads.grad.any(1).nonzero().flatten().tolist()) == used
        assert critic.trunk.weight.grad.any() and generator.weight.grad is None
        torch.optim.SGD(critic.parameters(), 0.01).step()

        critic.requires_grad_(False)
        adversary.generator_loss(critic, real, fake, second_fake=second).total.backward()
        assert fake.grad.isfinite().all() and fake.grad.flatten(1).any(1).all() and generator.weight.grad.any()
        assert real.grad is None and second.grad is None


@pytest.mark.parametrize("scheme", SCHEMES)
def test_every_regulariser_reaches_the_critic_under_every_scheme(scheme):
    pairs = [
        *itertools.product(["plain", "comgan", "pacgan"], ["gradient_penalty", "r1", "r2", "lecam"]),
        *itertools.product(["plain", "ragan", "comgan"], ["equality"]),
        *itertools.product(["plain", "pacgan"], ["rf"]),
    ]
    for formulation, name in pairs:
        term = LeCam(start=0) if name == "lecam" else name
        adversary = Adversary("wasserstein", formulation, SCHEMES[scheme](), term)
        critic, real, fake = SmallCritic(adversary), images(8), images(8).requires_grad_()
        gradients = []
        for adversary.regularizers[0].weight in (0, 1):
            torch.manual_seed(1)
            total = adversary.discriminator_loss(critic, real, fake).total
            gradient, to_fakes = torch.autograd.grad(total, [critic.trunk.weight, fake], allow_unused=True)
            gradients.append(gradient)
            assert gradient.isfinite().all() and to_fakes is None
        assert not gradients[0].allclose(gradients[1]), (formulation, name)


def test_comgan_eq_under_exact_dag_equals_a_loop_over_the_heads():
    adversary = Adversary("least_squares", "comgan", DAG(mode="exact", weighting="eq33"), Equality(0.5))
    critic, real, fake = SmallCritic(adversary), images(6), images(6)
    expected = 0
    for head, weight in enumerate([1.05, 0.05, 0.05, 0.05]):
        x, g = real.rot90(head, (2, 3)), fake.rot90(head, (2, 3))
        for u, v, target, share in [(x, g, 1, 1), (g, x, -1, 1), (x[::2], x[1::2], 0, 0.5), (g[::2], g[1::2], 0, 0.5)]:
            scores = critic(torch.cat([u, v], 1)[None], torch.tensor([head]))
            expected += weight * share * (scores - target).square().mean()
    close(adversary.discriminator_loss(critic, real, fake).total, expected)


@pytest.mark.parametrize(
    ("formulation", "terms", "d_calls", "g_calls"),
    [
        ("plain", [], [(8, 8)], [(4, 8)]),
        ("rgan", ["r1", "r2", "lecam", "equality"], [(8, 8)], [(4, 8), (4, 8)]),
        ("comgan", ["equality"], [(8, 8), (8, 4)], [(8, 8)]),
        ("pacgan", ["rf"], [(16, 4)], [(4, 4)]),
    ],
)
def test_the_critic_is_called_no_more_than_needed_and_in_channels_last(formulation, terms, d_calls, g_calls):
    adversary = Adversary("standard", formulation, "dag", terms)
    critic = SmallCritic(adversary)
    adversary.discriminator_loss(critic, images(32), images(32))
    adversary.generator_loss(critic, images(32), images(32).requires_grad_())
    assert [inputs.shape[:2] for inputs, _, _ in critic.calls] == d_calls + g_calls
    assert all(inputs.flatten(0, 1).is_contiguous(memory_format=torch.channels_last) for inputs, _, _ in critic.calls)


@pytest.mark.parametrize("mode", ["sampled", "exact"])
@pytest.mark.parametrize(
    ("formulation", "terms"),
    [("comgan", ["equality"]), (ComGAN(count=3), []), (PacGAN(3), []), ("pacgan", ["rf"]), ("reference", [])],
)
def test_no_input_mixes_classes_or_holds_an_image_twice(formulation, terms, mode):
    adversary = Adversary("standard", formulation, DAG(mode=mode), terms)
    labels = torch.arange(48) // adversary.neighbours
    real = (labels + torch.arange(48) / 100).double().view(-1, 1, 1, 1).expand(-1, 1, 4, 4)
    critic = SmallCritic(adversary, channels=1)
    adversary.discriminator_loss(critic, real, real + 0.5, labels)
    adversary.generator_loss(critic, real, real + 0.5, labels)
    for inputs, _, given in critic.calls:
        assert (inputs[..., 0, 0].long() == given[..., None]).all()
        assert inputs[..., 0, 0].sort(2).values.diff().all()


@pytest.mark.parametrize("batch", [1, 2, 3, 5, 9, 18])
def test_a_short_last_batch_works(batch):
    for formulation, terms in [("plain", ["equality"]), ("comgan", ["equality"]), ("pacgan", ["rf"])][: 1 + batch]:
        adversary = Adversary("standard", formulation, DAG("dihedral"), terms)
        assert adversary.discriminator_loss(SmallCritic(adversary), images(batch), images(batch)).total.isfinite()


def test_under_autocast_images_scores_and_penalties_are_float32():
    dag = DAG(["cropping", "translation"], over=DiffAugment())
    adversary = Adversary("standard", "plain", dag, ["r1", "gradient_penalty"])
    critic, real = SmallCritic(adversary).float(), images(16, dtype=torch.float32)
    seen = []
    for enabled in (False, True):
        torch.manual_seed(1)
        with torch.autocast("cpu", torch.bfloat16, enabled=enabled):
            terms = adversary.discriminator_loss(lambda *a: critic(*a).bfloat16(), real, real.bfloat16())
        assert {part.dtype for part in terms.parts.values()} == {torch.float32}
        seen.append(critic.calls[-1][0])
    assert seen[0].equal(seen[1])


def test_a_step_reads_nothing_from_the_device():
    """Tensors on the meta device have no values, so any read would raise."""
    dag = DAG(["dihedral", "color", "cropping", "translation", "random_cutout"], over=ADA())
    adversary = Adversary("standard", "plain", dag, ["r1", "r2", "gradient_penalty", "lecam", "equality"]).to("meta")
    critic, real = SmallCritic(adversary).to("meta"), images(16).to("meta")
    with pytest.MonkeyPatch.context() as patch:  # Autocast does not know this device.
        patch.setattr(torch, "is_autocast_enabled", lambda *_: False)
        patch.setattr(torch, "autocast", lambda *_, **__: torch.enable_grad())
        assert adversary.discriminator_loss(critic, real, real).total.is_meta


@pytest.mark.parametrize("loss", LOSSES)
def test_it_can_be_pickled_for_a_spawned_process(loss):
    adversary = Adversary(loss, "comgan", DAG(["rotation", "random_cutout"], over=DiffAugment()), ["equality"])
    critic, real, fake = SmallCritic(adversary), images(8), images(8)
    totals = []
    for copy in (adversary, pickle.loads(pickle.dumps(adversary))):
        torch.manual_seed(1)
        totals.append(copy.discriminator_loss(critic, real, fake).total)
    assert totals[0] == totals[1]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Adversary("bce"), "unknown loss 'bce'; choose from standard"),
        (lambda: Adversary(augmentation=DAG), "unknown augmentation"),
        (lambda: Adversary("wasserstein", augmentation="ada"), "probability"),
        (lambda: Adversary("standard", "comgan", DAG(over=ADA())), "probability"),
        (lambda: Adversary("standard", "pacgan", None, "equality"), "use RF"),
        (lambda: Adversary("standard", "comgan", None, Equality(form="mean")), "form is pair"),
        (lambda: Adversary(regularizers="rf"), "loss='wasserstein'"),
        (lambda: Adversary("standard", "pacgan").check_batch(7, 8, 8), "multiple"),
        (lambda: Adversary(regularizers="equality").check_batch(1, 8, 8), "2 or more"),
        (lambda: Adversary(augmentation=DAG("rot90")).check_batch(8, 8, 12), "square"),
        (lambda: DAG("rotate"), "unknown transform"),
        (lambda: DAG(lambda_g=0.02), "weighting='eq33'"),
        (lambda: DAG(mode="fast"), "sampled, exact"),
        (lambda: DAG(over="ada"), "over takes"),
        (lambda: DiffAugment("color,flip"), "translation, cutout"),
        (lambda: Adversary().discriminator_loss(None, images(3), images(4)), "same shape"),
        (lambda: Adversary().discriminator_loss(None, images(4).byte(), images(4)), "floating point"),
        (lambda: Adversary().discriminator_loss(lambda x, *_: x.sum(), images(4), images(4)), "as_critic"),
        (lambda: Adversary("standard", "comfakegan").generator_loss(None, images(4), images(4)), "second_fake"),
        (lambda: Adversary("standard", "pacgan").generator_loss(None, None, images(1)), "drop_last"),
        (lambda: Adversary("standard", "pacgan").generator_loss(None, None, images(4), torch.arange(4)), "ClassRuns"),
    ],
)
def test_what_has_no_meaning_is_refused_with_the_remedy(make, message):
    with pytest.raises(FruganError, match=message):
        make()


def test_a_discriminator_passed_as_it_is_gets_a_hint():
    with pytest.raises(TypeError, match="as_critic"):
        Adversary().discriminator_loss(nn.Flatten(), images(4), images(4))


@pytest.mark.parametrize("module", [frugan.adversary, frugan.augment.schemes])
def test_docstring_examples(module):
    failed, tried = doctest.testmod(module)
    assert tried and not failed
