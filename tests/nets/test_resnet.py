"""The blocks against the order of operations that the papers give."""

import pytest
import torch
import torch.nn.functional as F
from torch import nn

from frugan.nets.resnet import UpBlock, down_block


def convs(module):
    return [
        lambda features, conv=conv: F.conv2d(features, conv.weight, conv.bias, padding="same")
        for conv in module.modules()
        if isinstance(conv, nn.Conv2d)
    ]


def test_up_block():
    block, features = UpBlock(3, 4, (6, 8), nn.BatchNorm2d), torch.randn(2, 3, 3, 4)
    first, second, skip = convs(block)
    active = lambda inputs: F.batch_norm(inputs, None, None, training=True).relu()  # noqa: E731
    body = second(active(first(F.interpolate(active(features), scale_factor=2))))
    torch.testing.assert_close(block(features), body + skip(F.interpolate(features, scale_factor=2)))


@pytest.mark.parametrize("opening", [True, False])
def test_down_block(opening):
    block, features = down_block(3, 4, halve=True, first=opening), torch.randn(2, 3, 6, 8)
    first, second, skip = convs(block)
    body = second(first(features if opening else features.relu()).relu())
    torch.testing.assert_close(block(features), F.avg_pool2d(body + skip(features), 2))


def test_learned_downsampling():
    block, features = down_block(3, 4, halve=True, learned=True), torch.randn(2, 3, 6, 8)
    first, second, reduce, skip, reduce_skip = convs(block)
    whole = reduce(second(first(features.relu()).relu())) + reduce_skip(skip(features))
    torch.testing.assert_close(block(features), whole[:, :, ::2, ::2])
