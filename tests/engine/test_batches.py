import torch

from frugan.engine import Batches, World
from frugan.types import Family


def batches(count, labels=None, size=4, neighbours=1, domains=1, **options):
    """Image n is the two pixels n and -1."""
    family = Family()
    family.latent, family.neighbours, family.domains = 3, neighbours, domains
    images = torch.stack([torch.arange(count), torch.full((count,), -1)], 1).view(count, 1, 2, 1)
    return Batches(images, labels, torch.Tensor.float, family, size=size, seed=0, device=torch.device("cpu"), **options)


def numbers(source, number):
    return source.draw(number)[0].amax((1, 2, 3)).long()


def test_each_pass_shows_every_image_once_in_a_new_order_from_any_start():
    source = batches(12)
    first, second = (torch.cat([numbers(source, start + n) for n in range(3)]).tolist() for start in (0, 3))
    assert sorted(first) == sorted(second) == list(range(12)) and first != second
    assert numbers(batches(12), 4).tolist() == second[4:8]


def test_a_set_smaller_than_the_batch_fills_it():
    assert numbers(batches(3, size=6), 0).bincount().tolist() == [2, 2, 2]


def test_neighbours_are_different_images_of_one_class():
    labels = torch.tensor([0] * 3 + [1] * 9)
    source = batches(12, labels, size=8, neighbours=2)
    pairs = torch.cat([numbers(source, n) for n in range(3)]).view(-1, 2)
    assert (labels[pairs[:, 0]] == labels[pairs[:, 1]]).all() and (pairs[:, 0] != pairs[:, 1]).all()
    assert pairs.flatten().bincount().tolist() == [2] * 12
    assert torch.equal(source.draw(5)[1], labels[numbers(source, 5)])


def test_two_domains_come_one_after_the_other():
    labels = torch.tensor([0, 1, 1] * 4)
    assert labels[numbers(batches(12, labels, size=2, domains=2), 7)].tolist() == [0, 0, 1, 1]


def test_ranks_share_out_the_batch_of_one_process():
    real, _, noise = batches(12, mirror=True).draw(2)
    for rank in range(2):
        own = batches(12, mirror=True, world=World(rank, 2)).draw(2)
        assert torch.equal(own[0], real[rank::2]) and torch.equal(own[2], noise[rank::2])


def test_images_are_mirrored_only_on_request():
    shares = [(batches(200, size=200, mirror=on).draw(0)[0][..., 0] == -1).float().mean() for on in (False, True)]
    assert shares[0] == 0 and 0.35 < shares[1] < 0.65
