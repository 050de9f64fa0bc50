"""Applies a transform that is chosen on the device, at a cost that does not grow with their number."""

from collections.abc import Sequence

import torch
from torch import Tensor

from frugan.augment.transforms import IDENTITY, Crop, Move, Resize, Shape, Shift, Transform
from frugan.augment.windows import Windows
from frugan.errors import FruganError


class Bank:
    """Tables of ``transforms`` for images of one shape, type and device.

    All moves are one gather. Its index is a permutation, so the backward pass has no collisions and is deterministic.
    Shifts and crops are a few more. Only users' functions are applied one by one.
    """

    def __init__(self, transforms: Sequence[Transform], like: Tensor, resize: Resize) -> None:
        shape: Shape = tuple(like.shape[1:])  # type: ignore[assignment]
        moves = [transform if isinstance(transform, Move) else IDENTITY for transform in transforms]
        self.sources = self.signs = self.windows = None
        if any(move != IDENTITY for move in moves):
            self.sources = torch.stack([move.sources(shape) for move in moves]).to(like.device)
        if any(move.sign < 0 for move in moves):
            self.signs = torch.tensor([move.sign for move in moves]).to(like).view(-1, 1, 1, 1, 1)
        if any(isinstance(transform, Shift | Crop) for transform in transforms):
            windows = [entry if isinstance(entry, Shift | Crop) else Shift(0, 0) for entry in transforms]
            self.windows = Windows(windows, like, resize)
        self.functions = {index: transform for index, transform in enumerate(transforms) if callable(transform)}

    def apply(self, images: Tensor, chosen: Tensor, *, in_order: bool = False) -> Tensor:
        """Transform ``chosen[v]`` on each view ``v`` of ``images``; ``in_order`` promises that it is transform v."""
        if self.sources is not None:
            last = images.movedim(2, -1)
            values = last.flatten(2)
            sources = self.sources.index_select(0, chosen)[:, None].expand_as(values)
            images = values.gather(2, sources).view(last.shape).movedim(-1, 2)
        if self.signs is not None:
            images = images * self.signs.index_select(0, chosen)
        if self.windows is not None:
            images = self.windows.apply(images, chosen)
        if self.functions and in_order:
            views = [self._called(index, view) for index, view in enumerate(images.unbind())]
            return torch.stack([view.movedim(1, -1) for view in views]).movedim(-1, 2)
        for index in self.functions:
            changed = self._called(index, images.flatten(0, 1)).unflatten(0, images.shape[:2])
            images = torch.where((chosen != index).view(-1, *[1] * (images.ndim - 1)), images, changed)
        return images

    def _called(self, index: int, images: Tensor) -> Tensor:
        if index not in self.functions:
            return images
        function = self.functions[index]
        # A copy in the usual layout, so that the function may write to it or call .view() on it.
        changed = function(images.clone(memory_format=torch.contiguous_format))
        name = getattr(function, "__name__", function)
        if changed.shape != images.shape:
            raise FruganError(
                f"the transform {name} must keep the shape {[*images.shape]}, not give {[*changed.shape]}"
            )
        if images.requires_grad and torch.is_grad_enabled() and not changed.requires_grad:
            raise FruganError(f"the transform {name} passes no gradient to the generator: write it in torch operations")
        return changed.to(images.dtype)
