"""Random shifts that leave no blank border."""

import torch
from torch import Tensor

from frugan.augment.views import Augmentation


class Shift(Augmentation):
    """Moves each real and fake image by whole pixels, up to an eighth of each side, mirroring it at the edges.

    A critic with strides then cannot learn the training images by their place on its grid.
    """

    def forward(self, images: Tensor) -> Tensor:
        batch, channels, height, width = images.shape
        pixels = (_sources(images, height)[:, :, None] * width + _sources(images, width)[:, None]).view(batch, -1, 1)
        moved = images.permute(0, 2, 3, 1).flatten(1, 2).gather(1, pixels.expand(-1, -1, channels))
        return moved.view(batch, height, width, channels).permute(0, 3, 1, 2)


def _sources(images: Tensor, size: int) -> Tensor:
    """``[B, size]``: where along one axis each pixel comes from."""
    offsets = torch.randint(-(size // 8), size // 8 + 1, (len(images), 1), device=images.device)
    return size - 1 - (size - 1 - (torch.arange(size, device=images.device) + offsets).abs()).abs()
