import copy

import pytest
import torch
from torch import nn

from frugan.nets.layers import GroupedBatchNorm, SpectralNorm, spectral


def iterate(layer, times):
    (norm,) = (module for module in layer.modules() if isinstance(module, SpectralNorm))
    for _ in range(times):
        norm.after_step()


def test_grouped_batch_norm_is_torchs_on_each_view():
    grouped, plain = GroupedBatchNorm(5), nn.BatchNorm2d(5)
    nn.init.normal_(plain.weight), nn.init.normal_(plain.bias)
    grouped.weight, grouped.bias, grouped.views = plain.weight, plain.bias, 3
    features = torch.randn(12, 5, 3, 2) + torch.arange(12.0)[:, None, None, None]
    torch.testing.assert_close(grouped(features), torch.cat([plain(view) for view in features.split(4)]))


@pytest.mark.parametrize("make", [lambda: nn.Linear(7, 5), lambda: nn.Conv2d(3, 5, 3), lambda: nn.Embedding(4, 6)])
def test_spectral_norm_and_its_gradient_match_an_svd(make):
    torch.manual_seed(0)
    layer = spectral(make()).double().to(memory_format=torch.channels_last)
    iterate(layer, 500)
    raw = layer.parametrizations.weight.original
    exact = raw / torch.linalg.svdvals(raw.flatten(1))[0]
    torch.testing.assert_close(layer.weight, exact)
    probe = torch.randn_like(exact)
    torch.testing.assert_close(torch.autograd.grad(layer.weight, raw, probe), torch.autograd.grad(exact, raw, probe))


def test_calls_do_not_advance_the_power_iteration():
    layer = spectral(nn.Linear(40, 40))
    inputs = torch.randn(2, 40)
    first = layer(inputs)
    assert torch.equal(layer(inputs), first)
    iterate(layer, 1)
    assert not torch.equal(layer(inputs), first)


def test_a_copy_follows_its_own_weight():
    torch.manual_seed(0)
    layer = copy.deepcopy(spectral(nn.Linear(7, 5)))
    nn.init.normal_(layer.parametrizations.weight.original)
    iterate(layer, 300)
    assert torch.linalg.matrix_norm(layer.weight, 2).item() == pytest.approx(1, abs=1e-4)


def test_averaged_vectors_that_have_shrunk_do_not_inflate_the_weight():
    torch.manual_seed(0)
    layer = spectral(nn.Linear(7, 5)).eval()
    iterate(layer, 300)
    for vector in layer.buffers():
        vector.mul_(0.5)
    assert torch.linalg.matrix_norm(layer.weight, 2).item() == pytest.approx(1, abs=1e-4)
