import math

import pytest
import torch
import torch.nn.functional as F
from objective_tools import CASES, SmallCritic, close, golden, images, pixels, seeded  # noqa: F401

from frugan.adversary import Adversary
from frugan.augment import DA, DAG, IDA, MD
from frugan.augment.weighting import head_weights
from frugan.errors import FruganError


def views_of(batch, transforms, **options):
    return DAG(transforms, mode="exact", **options).draw(batch, "d").real(batch)


@golden("transform/")
def test_worked_transforms(parts, inputs, expected):
    # The cases have black at 0, where ours is -1.
    image = torch.tensor(inputs["image"], dtype=torch.float64)[None, None] - 1
    name, resize = [*parts, "bilinear"][1:3]
    views = views_of(image, "crop_tl" if name == "identity" else name, resize=resize)
    close(views[int(name != "identity")] + 1, expected["image"])


@pytest.mark.parametrize("shape", [(3, 32, 32), (4, 18, 32)])
def test_mixed_families_match_torchs_own_operations(shape):
    x = images(2, *shape)
    height, width = shape[1:]
    up, window = round(5 * height / 32), x[..., : 3 * height // 4, -(3 * width // 4) :]
    expected = [
        x,
        x.flip(3),
        F.pad(x[..., up:, :], (0, 0, 0, up), value=-1),
        F.pad(x[..., :-5], (5, 0), value=-1),
        F.interpolate(window, (height, width), mode="bilinear", align_corners=True),
        -x,
        x[:, [2, 0, 1, 3][: shape[0]]],
        x[:, [1, 2, 0, 3][: shape[0]]],
        x.sin(),
    ]
    close(views_of(x, ["flip_lr", "shift_up", "shift_right", "crop_tr", "color", torch.sin]), torch.stack(expected))


@pytest.mark.parametrize("resize", ["bilinear", "nearest"])
def test_gradients_of_shifts_and_crops_match_finite_differences(resize):
    dag, x = DAG(["crop_br", "shift_left", "flip_ud"], mode="exact", resize=resize), images(2, 2, 7, 10)
    transform = dag.draw(x, "g").fake
    assert torch.autograd.gradcheck(transform, x.requires_grad_(), fast_mode=True)
    assert torch.autograd.gradgradcheck(transform, x, fast_mode=True)


def test_dihedral_is_all_eight_flips_and_turns():
    x = torch.arange(4.0).view(1, 1, 2, 2)
    expected = {tuple(y.rot90(turns, (2, 3)).flatten().tolist()) for y in (x, x.flip(3)) for turns in range(4)}
    assert sorted(tuple(view.flatten().tolist()) for view in views_of(x, "dihedral")) == sorted(expected)


def test_duplicates_go_unless_kept():
    families = ["rotation", "flipping", "cropping"]
    assert (DAG(families).num_heads, DAG(families, keep_duplicates=True).num_heads) == (9, 10)


def test_what_does_not_fit_the_images_is_left_out():
    wide = images(8, 1, 8, 12)
    views = DAG(["rotation", "color"], mode="exact").draw(wide, "d")
    assert views.heads.tolist() == [0, 2, 4]
    close(views.weights, [1 / 3] * 3)
    close(views.real(wide), torch.stack([wide, wide.flip(2, 3), -wide]))
    assert DAG(["rotation", "color"], shape=(1, 8, 12)).num_heads == 3
    with pytest.raises(FruganError, match="quarter turns need square"):
        DAG("rot90").draw(wide, "d")


@golden("dag/eq", without="host_differs")
def test_worked_weightings(parts, inputs, expected):
    losses = torch.tensor(inputs["branch_losses"], dtype=torch.float64)
    weights = head_weights(parts[1], [len(losses) - 1], inputs["lambda"], [1])
    if len(losses) > 1:
        families = ["rotation", "flipping", "cropping"][: len(losses) // 3]
        dag = DAG(families, mode="exact", weighting=parts[1], lambda_g=inputs["lambda"], keep_duplicates=True)
        weights = dag.draw(images(1), "g").weights
    close(weights, expected["weights"])
    close(losses @ torch.as_tensor(weights, dtype=torch.float64), expected["total"])


@golden("dag/eq33/host_differs")
def test_a_host_replaces_one_unit_of_the_identitys_weight(parts, inputs, expected):
    views = DAG(mode="exact", weighting="eq33", lambda_g=inputs["lambda"]).draw(images(1), "g")
    losses = torch.tensor(inputs["branch_losses"], dtype=torch.float64)
    close(views.total(losses) - losses[0] + inputs["host_loss"], expected["total"])


@golden(("dag/per_family", "dag/extra_identity_head"))
def test_worked_family_weightings(parts, inputs, expected):
    options = {"lambda_d": inputs["lambda"], "family_weights": inputs.get("family_weights", ())}
    dag = DAG(["rotation", "cropping_all"], mode="exact", weighting=parts[1], **options)
    first, second = inputs["family_losses"]
    losses = torch.tensor([inputs.get("identity_loss") or inputs["main_loss"], *first, *second], dtype=torch.float64)
    views = dag.draw(images(1), "d")
    close(views.total(losses), expected["total"])
    assert dag.num_heads == expected.get("heads", 8) and views.heads.tolist() == list(range(dag.num_heads))


@pytest.mark.parametrize("name", CASES["dag/end_to_end"]["expected"])
@golden("dag/end_to_end")
def test_worked_schemes(parts, inputs, expected, name):
    weights, biases, real, fake = (
        torch.tensor(inputs[key], dtype=torch.float64) for key in ("head_weights", "head_biases", "real", "fake")
    )

    def critic(images, heads, labels):
        return images.flatten(2) @ weights[heads][..., None] + biases[heads][:, None, None]

    paper = {"mode": "exact", "weighting": "eq33"}
    scheme = {
        "dag": DAG(**paper),
        "md": MD(**paper),
        "share_all": DAG(**paper, shared_head=True),
        "dag_minus_g": DAG(**paper, minus_g=True),
        "ida": IDA(mode="exact"),
        "da": DA(mode="exact"),
    }[name]
    adversary, real, fake = Adversary(augmentation=scheme), real[:, None], fake[:, None].requires_grad_()
    close(adversary.discriminator_loss(critic, real, fake).total, expected[name]["d_loss"])
    total = adversary.generator_loss(critic, real, fake).total
    close(total, expected[name]["g_loss"])
    if "g_grad" in expected[name]:
        close(torch.autograd.grad(total, fake)[0], expected[name]["g_grad"])


def divergences(scheme, p_d, p_g):
    """The Jensen-Shannon divergence that each head sees, read off the loss of a critic trained to its optimum.

    The four points of the support are the four turns of a 2x2 image with one bright corner.
    """
    corner = torch.tensor([[1.0, 0], [0, 0]], dtype=torch.float64)
    points = torch.stack([corner.rot90(turns) for turns in range(4)])[:, None]
    real, fake = (points.repeat_interleave((10 * torch.tensor(p)).round().long(), 0) for p in (p_d, p_g))
    adversary = Adversary(augmentation=scheme)
    table = torch.zeros(adversary.num_heads, 4, 1, dtype=torch.float64, requires_grad=True)

    def critic(images, heads, labels):
        return images.flatten(2) @ table[heads]

    def loss():
        table.grad = None
        total = adversary.discriminator_loss(critic, real, fake).total
        total.backward()
        return total.detach()

    torch.optim.LBFGS([table], max_iter=100, tolerance_change=1e-16, line_search_fn="strong_wolfe").step(loss)
    scored = adversary.score(critic, real, fake, player="d")
    values = (math.log(4) - scored.branch_losses(adversary.loss.d_real, adversary.loss.d_fake)) / 2
    return (values if adversary.num_heads > 1 else values.mean()).detach()


@golden("dag/js")
def test_worked_divergences(parts, inputs, expected):
    for scheme, name in [(None, "js"), (DAG, "js_per_branch"), (IDA, "js_ida"), (DA, "js_da")]:
        close(divergences(scheme and scheme(mode="exact"), inputs["p_d"], inputs["p_g"]), expected[name], 1e-7)


@pytest.mark.parametrize(
    ("p_d", "p_g"), [([0.4, 0.3, 0.2, 0.1], [0.1, 0.1, 0.3, 0.5]), ([0.6, 0.1, 0.2, 0.1], [0.2, 0.2, 0.2, 0.4])]
)
def test_invertible_transforms_keep_the_divergence_and_mixing_or_losing_pixels_lowers_it(p_d, p_g):
    both = torch.tensor([p_d, p_g], dtype=torch.float64)
    js = (both * (both / both.mean(0)).log()).sum() / 2
    close(divergences(DAG("dihedral", mode="exact"), p_d, p_g), js.expand(8), 1e-7)
    assert -1e-7 < divergences(IDA("fliprot", mode="exact"), p_d, p_g) < js - 1e-3
    lossy = divergences(DAG(lambda x: x.mean(3, keepdim=True).expand_as(x), mode="exact"), p_d, p_g)
    assert 0 < lossy[1] < js - 1e-3


@pytest.mark.parametrize(
    ("scheme", "options", "formulation", "terms", "batch"),
    [
        (DAG, {}, "plain", ["r1"], 16),
        (DAG, {"weighting": "eq33"}, "comgan", ["equality"], 16),
        (DAG, {"identity_share": 0.5}, "pacgan", ["rf"], 24),
        (DAG, {"transforms": ["flipping", "cropping", torch.sin]}, "rgan", [], 12),
        (DAG, {"minus_g": True}, "plain", [], 7),
        (DAG, {}, "plain", [], 1),
        (DA, {}, "comgan", [], 8),
        (IDA, {}, "plain", [], 16),
        (MD, {}, "plain", [], 16),
    ],
)
def test_sampled_modes_expected_gradient_is_exact_modes(scheme, options, formulation, terms, batch, monkeypatch):
    exact, sampled = (
        Adversary("standard", formulation, scheme(mode=m, **options), terms) for m in ("exact", "sampled")
    )
    critic, real, fake = SmallCritic(exact), images(batch), images(batch).requires_grad_()

    def gradients(adversary):
        d = torch.autograd.grad(adversary.discriminator_loss(critic, real, fake).total, [*critic.parameters()])
        g = torch.autograd.grad(adversary.generator_loss(critic, real, fake).total, fake)
        return torch.cat([part.flatten() for part in (*d, *g)])

    # One uniform number decides a draw, and every share here is a multiple of 1/24: this mean is the expectation.
    draws = []
    for point in range(24):
        monkeypatch.setattr(torch, "rand", lambda *_, point=point, **__: torch.tensor([(point + 0.5) / 24]))
        draws.append(gradients(sampled))
    assert not draws[0].allclose(draws[-1])
    close(torch.stack(draws).mean(0), gradients(exact))


@pytest.mark.parametrize(("batch", "shape"), [(64, (8, 8)), (48, (6, 8)), (50, (10, 5)), (16, (4, 4)), (13, (1, 13))])
def test_sampled_mode_shows_each_image_once_under_its_heads_transform(batch, shape):
    families, x = ["rotation", "flipping", "cropping"], images(batch)
    views = DAG(families, keep_duplicates=True).draw(x, "d")
    shown, every = views.real(x), views_of(x, families, keep_duplicates=True).unflatten(1, shape)
    assert shown.shape[:2] == shape and len(set(views.heads.tolist())) == shape[0]
    assert shown.flatten(0, 1).is_contiguous(memory_format=torch.channels_last)
    close(shown, every[views.heads, range(shape[0])])


@pytest.mark.parametrize("mode", ["sampled", "exact"])
def test_a_users_transform_may_write_to_its_input(mode):
    def blank_first_channel(x):
        x.view(len(x), -1)[:, :64] = 0
        return x

    x = images(8)
    original, views = x.clone(), DAG(blank_first_channel, mode=mode).draw(x, "d")
    assert (views.real(x)[:, :, 0] == 0).flatten(1).all(1).equal(views.heads == 1) and x.equal(original)


@pytest.mark.parametrize(
    ("transform", "message"), [(lambda x: x[..., :4], "keep the shape"), (torch.Tensor.detach, "no gradient")]
)
def test_a_users_faulty_transform_is_named(transform, message):
    with pytest.raises(FruganError, match=message):
        views_of(images(2).requires_grad_(), transform)
