import pytest
import torch
import torch.nn.functional as F

from frugan.metrics.images import quadrants


@pytest.mark.parametrize("side", range(1, 10))
def test_quadrants_are_adaptive_pooling(side):
    maps = torch.randn(2, 3, side, side, generator=torch.Generator().manual_seed(side))
    torch.testing.assert_close(quadrants(maps), F.adaptive_avg_pool2d(maps, 2).flatten(1))
