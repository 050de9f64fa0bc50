"""DiffAugment (Zhao et al., "Differentiable Augmentation for Data-Efficient GAN Training", 2020)."""

from collections.abc import Sequence

import torch
from torch import Tensor

from frugan.augment.views import Augmentation
from frugan.errors import FruganError


def chosen_parts(policy: str | Sequence[str], parts: Sequence[str]) -> frozenset[str]:
    """The parts that ``policy`` names, as a sequence or with commas between them."""
    names = [name.strip() for name in policy.split(",")] if isinstance(policy, str) else policy
    if not names or not set(names) <= set(parts):
        raise FruganError(f"policy takes one or more of {', '.join(parts)}, not {policy!r}")
    return frozenset(names)


class DiffAugment(Augmentation):
    """Random, differentiable changes to every real and fake image that the critic sees, in both players' steps.

    ``color`` adds U(-0.5, 0.5), then scales saturation by U(0, 2) and contrast by U(0.5, 1.5). ``translation`` shifts
    by up to an eighth of each side and ``cutout`` blanks a window of half of each side; both fill with 0.
    """

    PARTS = ("color", "translation", "cutout")

    def __init__(self, policy: str | Sequence[str] = PARTS) -> None:
        super().__init__()
        self.policy = chosen_parts(policy, self.PARTS)

    def forward(self, images: Tensor) -> Tensor:
        if "color" in self.policy:
            images = _recolored(images)
        if self.policy == {"color"}:
            return images
        return self._moved_and_blanked(images.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)

    def _moved_and_blanked(self, pixels: Tensor) -> Tensor:
        """One gather and one mask, on rows of W * C values: an innermost axis of 3 channels would be slow."""
        batch, height, width, channels = pixels.shape
        rows = torch.arange(height, device=pixels.device)[:, None]
        places = torch.arange(width * channels, device=pixels.device)
        values, kept = pixels.flatten(2), pixels.new_ones(())
        if "translation" in self.policy:
            source_rows = rows + _offsets(pixels, height)
            source_places = places + _offsets(pixels, width) * channels
            wrapped_rows, wrapped_places = source_rows % height, source_places % len(places)
            # Wrapping keeps the index a permutation, so that the backward pass is deterministic.
            sources = wrapped_rows * len(places) + wrapped_places
            values = values.flatten(1).gather(1, sources.view(batch, -1)).view(values.shape)
            kept = (wrapped_rows == source_rows).to(pixels.dtype) * (wrapped_places == source_places).to(pixels.dtype)
        if "cutout" in self.policy:
            outside = torch.maximum(_outside(pixels, rows, height), _outside(pixels, places // channels, width))
            kept = kept * outside
        return (values * kept).view(pixels.shape)


def _recolored(images: Tensor) -> Tensor:
    """Brightness, saturation and contrast multiplied out. The mean over channels is far quicker on planes."""
    brightness, saturation, contrast = torch.rand(3, len(images), 1, 1, 1, device=images.device, dtype=images.dtype)
    planes, contrast = images.contiguous(), contrast + 0.5
    gain, grey = 2 * saturation * contrast, planes.mean(1, keepdim=True)
    offset = (brightness - 0.5) + (1 - contrast) * grey.mean((2, 3), keepdim=True)
    return (planes * gain + (grey * (contrast - gain) + offset)).contiguous(memory_format=torch.channels_last)


def _offsets(pixels: Tensor, size: int) -> Tensor:
    reach = int(size / 8 + 0.5)
    return torch.randint(-reach, reach + 1, (len(pixels), 1, 1), device=pixels.device)


def _outside(pixels: Tensor, places: Tensor, size: int) -> Tensor:
    """1 at the ``places`` outside a window of half the ``size`` with a uniform centre, and 0 inside."""
    side = int(size / 2 + 0.5)
    first = torch.randint(-(side // 2), size - side // 2 + 1 - side % 2, (len(pixels), 1, 1), device=pixels.device)
    return ((places < first) | (places >= first + side)).to(pixels.dtype)
