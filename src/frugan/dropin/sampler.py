"""Labelled batches in which pairs and packs never cross classes."""

from collections.abc import Iterator, Sequence

import torch
from torch import Tensor
from torch.utils.data import Sampler


class ClassRuns(Sampler[int]):
    """Every index in shuffled runs of ``run`` of one class. A class's last run is filled up with repeats.

    Example:
        >>> labels = torch.tensor([0, 1, 0, 1, 1, 1])
        >>> order = labels[list(ClassRuns(labels, 2))]
        >>> order[0::2].equal(order[1::2])
        True
    """

    def __init__(self, labels: Tensor | Sequence[int], run: int) -> None:
        classes = torch.as_tensor(labels).cpu()
        self.classes = classes.argsort().split(classes.unique(return_counts=True)[1].tolist())
        self.run = run

    def __len__(self) -> int:
        return sum(map(self._filled, self.classes))

    def __iter__(self) -> Iterator[int]:
        shuffled = [indices[torch.randperm(len(indices))] for indices in self.classes]
        runs = torch.cat([order[torch.arange(self._filled(order)) % len(order)] for order in shuffled])
        runs = runs.view(-1, self.run)
        return iter(runs[torch.randperm(len(runs))].flatten().tolist())

    def _filled(self, indices: Tensor) -> int:
        return -(-len(indices) // self.run) * self.run
