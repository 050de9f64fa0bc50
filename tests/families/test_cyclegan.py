import pytest
import torch
import torch.nn.functional as F

from frugan.adversary import Adversary
from frugan.augment import DAG
from frugan.families.cyclegan import CycleGAN, History, jittered
from frugan.nets.critic import HeadedCritic, Heads
from frugan.nets.cycle import TwoWay, patch_trunk
from frugan.types import Batch

SHAPE = (3, 16, 16)
WEIGHTS = [1.05, 0.05, 0.05, 0.05]


@pytest.mark.parametrize("identity", [0.0, 5.0])
@pytest.mark.parametrize("shared_pass", [False, True])
def test_losses_are_the_papers_written_out(identity, shared_pass):
    torch.manual_seed(0)
    family = CycleGAN(
        TwoWay(SHAPE, 2),
        [HeadedCritic(patch_trunk(SHAPE, 2), Heads(128, 4)) for _ in range(2)],
        [Adversary("least_squares_01", "plain", DAG(mode="exact", weighting="eq33")) for _ in range(2)],
        [History(50, SHAPE) for _ in range(2)],
        identity=identity,
        shared_pass=shared_pass,
    ).double()
    a, b = torch.randn(2, 2, *SHAPE, dtype=torch.float64)
    to_b, to_a = family.generator.directions

    def error(domain, images, target):
        scores = [family.critics[domain](images.rot90(k, (2, 3))[None], torch.tensor([k])) for k in range(4)]
        return sum(weight * (score - target).square().mean() for weight, score in zip(WEIGHTS, scores, strict=True))

    generator = error(1, to_b(a), 1) + error(0, to_a(b), 1)
    generator += 10 * (F.l1_loss(to_a(to_b(a)), a) + F.l1_loss(to_b(to_a(b)), b))
    generator += identity * (F.l1_loss(to_b(b), b) + F.l1_loss(to_a(a), a))
    critic = (error(0, a, 1) + error(0, to_a(b), 0) + error(1, b, 1) + error(1, to_b(a), 0)) / 2
    batch = Batch(torch.cat([a, b]), None, torch.zeros(2, 1), torch.zeros(()), 0)
    for phase, expected in zip(family.phases(), (generator, critic), strict=True):
        total, weights = phase.loss(batch).total, list(phase.trains.parameters())
        torch.testing.assert_close(total, expected)
        torch.testing.assert_close(torch.autograd.grad(total, weights), torch.autograd.grad(expected, weights))


@pytest.mark.parametrize("batch", [1, 3, 7])
def test_history_fills_then_swaps_half_and_loses_nothing(batch):
    torch.manual_seed(0)
    history, fakes = History(7, (1, 1, 1)), torch.arange(1.0, 841).view(-1, 1, 1, 1)
    shown = torch.cat([history(part) for part in fakes.split(batch)])
    assert torch.equal(shown[:7], fakes[:7])
    assert 0.44 < (shown != fakes).float().mean() < 0.56
    assert (shown <= fakes).all()
    # The first seven are shown on arrival and once more on leaving; every other image is shown or kept exactly once.
    everything = torch.cat([shown[7:], history.images]).flatten().sort().values
    assert torch.equal(everything, fakes.flatten())


def test_a_history_smaller_than_the_batch_or_empty():
    fakes = torch.arange(1.0, 6).view(-1, 1, 1, 1)
    history = History(2, (1, 1, 1))
    assert all((history(fakes) > 0).all() for _ in range(5))
    assert torch.equal(History(0, (1, 1, 1))(fakes), fakes)


def test_jitter_cuts_each_image_at_its_own_place():
    torch.manual_seed(0)
    image = torch.rand(1, 3, 4, 8) - 0.5
    large = F.interpolate(image, (5, 10), mode="bicubic")[0]
    windows = torch.stack([large[:, top : top + 4, left : left + 8] for top in range(2) for left in range(3)])
    cut = jittered(image.expand(60, -1, -1, -1), 1.25)
    matches = ((cut[:, None] - windows).abs() < 1e-5).flatten(2).all(2)
    assert matches.any(1).all() and matches.any(0).all()
