import pytest
import torch
from objective_tools import close, images, pixels, scalar_critic, seeded  # noqa: F401

from frugan.adversary import Adversary
from frugan.augment import ADA, DAG, DiffAugment


def test_diffaugments_color_is_brightness_then_saturation_then_contrast():
    x = images(5)
    torch.manual_seed(1)
    brightness, saturation, contrast = torch.rand(3, 5, 1, 1, 1, dtype=x.dtype)
    y = x + brightness - 0.5
    y = y.mean(1, keepdim=True).lerp(y, 2 * saturation)
    y = y.mean((1, 2, 3), keepdim=True).lerp(y, contrast + 0.5)
    torch.manual_seed(1)
    close(DiffAugment("color")(x), y)


def test_diffaugments_translation_takes_every_shift_within_an_eighth():
    x = images(1, 3, 8, 16)
    padded = torch.nn.functional.pad(x[0], (2, 2, 1, 1))
    shifts = torch.stack([padded[:, i : i + 8, j : j + 16] for i in range(3) for j in range(5)])
    matches = (DiffAugment("translation")(x.expand(300, -1, -1, -1))[:, None] == shifts).flatten(2).all(2)
    assert (matches.sum(1) == 1).all() and matches.any(0).all()


def test_diffaugments_cutout_blanks_half_of_each_side_clipped_at_the_border():
    blank = DiffAugment("cutout")(torch.ones(400, 2, 8, 16)) == 0
    rows, columns = blank.any(3)[:, 0].sum(1), blank.any(2)[:, 0].sum(1)
    assert blank.sum((1, 2, 3)).equal(2 * rows * columns)
    assert (set(rows.tolist()), set(columns.tolist())) == ({2, 3, 4}, {4, 5, 6, 7, 8})
    share = blank.float().mean((0, 1))
    assert (share - share.flip(0, 1)).abs().max() < 0.1


@pytest.mark.parametrize("shape", [(1, 8, 8), (3, 8, 12), (4, 9, 9)])
def test_ada_changes_nothing_at_zero_and_every_image_at_one(shape):
    x = images(20, *shape)
    close(ADA()(x), x)
    assert ((ADA(probability=1)(x) - x).abs().flatten(1).amax(1) > 0.1).all()


@pytest.mark.parametrize(("width", "orientations"), [(3, 8), (2, 4)])
def test_adas_blit_moves_whole_pixels_and_turns_only_squares_by_quarters(width, orientations):
    x = torch.arange(3.0 * width, dtype=torch.float64).view(1, 1, 3, width).expand(200, -1, -1, -1)
    moved = ADA("blit", probability=1)(x)
    close(moved, moved.round())
    assert len(moved.round().unique(dim=0)) == orientations
    changed = (ADA("blit", probability=0.2)(x.repeat(10, 1, 1, 1)) - x[0]).abs().flatten(1).amax(1) > 0.5
    assert changed.float().mean() == pytest.approx(1 - 0.9 * (0.85 if width == 3 else 0.9), abs=0.03)


def test_adas_geometry_has_the_papers_spreads():
    across = torch.linspace(-31.5, 31.5, 64, dtype=torch.float64)
    places = torch.stack(torch.meshgrid(across, across, indexing="xy"))[None].expand(400, -1, -1, -1)
    centre = ADA("geometry", probability=1)(places)[:, :, 31:33, 31:33]
    matrices = torch.stack([centre.diff(dim=3).mean((2, 3)), centre.diff(dim=2).mean((2, 3))], 2)
    stretches = torch.linalg.svdvals(matrices).log2()
    assert stretches.mean(1).std() == pytest.approx(0.2, rel=0.15)
    assert (stretches.diff() / 2).square().mean().sqrt() == pytest.approx(0.2, rel=0.15)
    assert torch.linalg.solve(matrices, centre.mean((2, 3))).std() == pytest.approx(64 / 8, rel=0.15)
    assert matrices.mean(0).abs().max() < 0.12


def test_adas_color_keeps_grey_grey_and_has_the_papers_spreads():
    x = torch.tensor([[0.0, 0, 0], [1, 1, 1], [1, -1, 0]]).T[None, :, None].expand(2000, -1, -1, -1)
    black, white, colour = ADA("color", probability=1)(x)[:, :, 0].unbind(2)
    assert white.std(1).max() < 1e-5 and (colour - black).mean(1).abs().max() < 1e-4
    gain = (white - black)[:, 0]
    assert gain.abs().log2().std() == pytest.approx(0.5, rel=0.1) and gain.sign().mean().abs() < 0.1
    assert (black[:, 0] / gain).std() == pytest.approx(0.2, rel=0.1)
    assert ((colour - black).norm(dim=1) / gain.abs() / 2**0.5).log2().std() == pytest.approx(1, rel=0.1)


def test_ada_steers_every_four_steps_and_resumes():
    ada = ADA(images=20)
    adversary = Adversary(augmentation=DAG("invert", mode="exact", over=ada))

    def after(steps, score):
        for _ in range(steps):
            adversary.discriminator_loss(lambda x, *_: x.flatten(2) * 0 + score, pixels([0, 0]), pixels([0, 0]))
        return round(ada.probability.item(), 5)

    assert [after(3, 1), after(1, 1), after(8, 1), after(4, -1), after(2, -1)] == [0, 0.4, 1, 0.6, 0.6]
    state, ada = adversary.state_dict(), ADA(images=20)
    adversary = Adversary(augmentation=DAG("invert", mode="exact", over=ada))
    adversary.load_state_dict(state)
    assert [after(2, -1), after(8, -1)] == [0.2, 0]


def test_a_fixed_probability_stays():
    adversary = Adversary("wasserstein", "rgan", ADA(probability=0.25, images=1))
    for _ in range(4):
        adversary.discriminator_loss(scalar_critic, pixels([5, 5]), pixels([0, 0]))
    assert adversary.augmentation.probability == 0.25
