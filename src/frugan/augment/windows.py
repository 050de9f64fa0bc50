"""Shifts and crops as a few weighted gathers along each axis, at a cost for each pixel that no size changes."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from frugan.augment.transforms import Crop, Resize, Shift

BLACK = -1.0


class Windows:
    """Tables of ``windows`` for images such as ``like``."""

    def __init__(self, windows: Sequence[Shift | Crop], like: Tensor, resize: Resize) -> None:
        channels, height, width = like.shape[1:]
        rows = torch.stack([window.matrix(0, height, resize) for window in windows])
        columns = torch.stack([window.matrix(1, width, resize) for window in windows])
        self.map, self.transposed = _Separable(rows, columns, like), _Separable(rows.mT, columns.mT, like)
        outside = 1 - rows.sum(2)[:, None, :, None] * columns.sum(2).repeat_interleave(channels, 1)[:, None, None]
        self.fill = (BLACK * outside).to(like.dtype).to(like.device) if outside.max() > 0.5 else None

    def apply(self, images: Tensor, chosen: Tensor) -> Tensor:
        """Window ``chosen[v]`` of each view ``v`` of ``images``."""
        last = images.movedim(2, -1)
        values = _Linear.apply(last.flatten(3), chosen, self.map, self.transposed)
        if self.fill is not None:
            values = values + self.fill.index_select(0, chosen)
        return values.view(last.shape).movedim(-1, 2)  # type: ignore[no-any-return]


class _Separable:
    """``rows[k] @ image @ columns[k].T`` for matrices with few entries in a row, on values ``[V, B, H, W * C]``."""

    def __init__(self, rows: Tensor, columns: Tensor, like: Tensor) -> None:
        self.rows, self.columns = _entries(rows, 1, like), _entries(columns, like.shape[1], like)

    def __call__(self, values: Tensor, chosen: Tensor) -> Tensor:
        views, batch, height, length = values.shape
        places, weights = (table.index_select(1, chosen) for table in self.columns)
        across = [values.gather(3, place[:, :, None].expand_as(values)) for place in places]
        lines = _weighted_sum(across, weights[:, :, :, None]).view(-1, length)
        places, weights = (table.index_select(1, chosen) for table in self.rows)
        places = places + torch.arange(0, len(lines), height, device=lines.device).view(views, batch, 1)
        down = [lines.index_select(0, place).view(values.shape) for place in places.flatten(1)]
        return _weighted_sum(down, weights[..., None])


def _entries(matrices: Tensor, channels: int, like: Tensor) -> tuple[Tensor, Tensor]:
    """The places and weights ``[T, K, 1, size * channels]`` of the T largest entries in each row, which are all."""
    weights, places = matrices.topk(int(matrices.count_nonzero(2).max()), 2)
    places = places.movedim(2, 0)[..., None] * channels + torch.arange(channels)
    weights = weights.movedim(2, 0)[..., None].expand(places.shape).to(like.dtype)
    places, weights = (table.flatten(2)[:, :, None].contiguous().to(like.device) for table in (places, weights))
    return places, weights


def _weighted_sum(parts: list[Tensor], weights: Tensor) -> Tensor:
    total = parts[0].mul_(weights[0])
    for part, weight in zip(parts[1:], weights[1:], strict=True):
        total.addcmul_(part, weight)
    return total


class _Linear(torch.autograd.Function):
    """A linear map whose backward pass gathers too. Autograd's own would scatter, in no fixed order on a GPU."""

    @staticmethod
    def forward(context: Any, values: Tensor, chosen: Tensor, forward: _Separable, backward: _Separable) -> Tensor:
        context.transposed = chosen, backward, forward
        return forward(values, chosen)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None, None, None]:
        return _Linear.apply(gradients[0].contiguous(), *context.transposed), None, None, None
