"""Each rewritten convolution against the plain layers that it stands for, in value and gradient."""

import pytest
import torch
import torch.nn.functional as F

from frugan.nets.resampling import PooledConv, StridedConv, StridedTranspose, UpsampledConv

SIZES = [(2, 2), (3, 4), (4, 4), (7, 6)]


def assert_same(layer, plain, size):
    layer.double().to(memory_format=torch.channels_last)
    features = torch.randn(2, layer.in_channels, *size, dtype=torch.float64, requires_grad=True)
    ours, theirs = layer(features), plain(features, layer.weight, layer.bias)
    torch.testing.assert_close(ours, theirs)
    probe, inputs = torch.randn_like(theirs), [features, layer.weight]
    torch.testing.assert_close(torch.autograd.grad(ours, inputs, probe), torch.autograd.grad(theirs, inputs, probe))


@pytest.mark.parametrize("size", SIZES)
def test_upsampled_conv(size):
    assert_same(UpsampledConv(3, 5), lambda x, w, b: F.conv2d(F.interpolate(x, scale_factor=2), w, b, 1, 1), size)


@pytest.mark.parametrize("size", SIZES)
def test_pooled_conv(size):
    assert_same(PooledConv(3, 5), lambda x, w, b: F.avg_pool2d(F.conv2d(x, w, b, 1, 1), 2), size)


@pytest.mark.parametrize("size", [(1, 1), *SIZES])
def test_strided_conv(size):
    assert_same(StridedConv(3, 5, bias=False), lambda x, w, b: F.conv2d(x, w, b, 2, 2), size)


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize(("outputs", "bias"), [(5, False), (3, True)])
def test_strided_transpose(size, outputs, bias):
    def plain(features, weight, bias):
        return F.conv_transpose2d(features, weight, bias, 2, 2, 1)[:, :, : size[0], : size[1]]

    assert_same(StridedTranspose(3, outputs, size, bias=bias), plain, [(side + 1) // 2 for side in size])
