"""A whole training step, replayed as a CUDA graph."""

from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import replace

import torch
from torch import Tensor

from frugan.types import Batch

WARM_UP = 3
"""Eager runs before a capture, in which cuDNN tunes itself and the optimisers allocate. They are real steps."""


class Captured:
    """Runs ``step`` through one graph for each ``variant``, such as with and without a lazy penalty."""

    def __init__(self, step: Callable[[list[Batch]], None]) -> None:
        self.step = step
        self.seen: Counter[Hashable] = Counter()
        self.graphs: dict[Hashable, tuple[torch.cuda.CUDAGraph, list[Batch]]] = {}
        self.stream = torch.cuda.Stream()

    def __call__(self, batches: list[Batch], variant: Hashable) -> None:
        self.seen[variant] += 1
        if self.seen[variant] <= WARM_UP:
            self.stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self.stream):
                self.step(batches)
            torch.cuda.current_stream().wait_stream(self.stream)
            return
        if variant not in self.graphs:
            self.graphs[variant] = torch.cuda.CUDAGraph(), [_cloned(batch) for batch in batches]
            with torch.cuda.graph(self.graphs[variant][0], stream=self.stream):
                self.step(self.graphs[variant][1])
        graph, static = self.graphs[variant]
        torch._foreach_copy_(_inputs(static), _inputs(batches))
        graph.replay()


def _cloned(batch: Batch) -> Batch:
    labels = None if batch.labels is None else batch.labels.clone()
    return replace(batch, real=batch.real.clone(), labels=labels, noise=batch.noise.clone())


def _inputs(batches: list[Batch]) -> list[Tensor]:
    return [tensor for batch in batches for tensor in (batch.real, batch.labels, batch.noise) if tensor is not None]
