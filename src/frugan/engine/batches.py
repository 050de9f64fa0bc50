"""Batches as a function of the seed and their number, cut from images that stay on the device."""

from collections.abc import Callable

import torch
from torch import Tensor

from frugan.engine.world import World
from frugan.seeding import derived_seed
from frugan.types import Family


class Batches:
    """Shuffled passes over ``images`` (N x H x W x C, in their stored type), with the noise to go with them.

    Every rank draws the same batch of ``size`` and keeps its own interleaved share, so the number of processes does
    not change what a step sees. For a family with two domains, ``labels`` says which one an image is in.
    """

    def __init__(
        self,
        images: Tensor,
        labels: Tensor | None,
        to_unit: Callable[[Tensor], Tensor],
        family: Family,
        *,
        size: int,
        seed: int,
        device: torch.device,
        mirror: bool = False,
        world: World = World(),
    ) -> None:
        self.dtype = torch.float32 if images.dtype == torch.float64 and device.type == "mps" else images.dtype
        self.images = images.to(device, self.dtype) if _fits(images, device) else images
        self.home, self.device = self.images.device, device
        self.to_unit, self.size, self.seed, self.mirror, self.world = to_unit, size, seed, mirror, world
        self.latent = family.latent
        self.labels = labels.to(self.home) if labels is not None and family.domains == 1 else None
        self.run = 1 if self.labels is None else family.neighbours
        self.pools = [torch.arange(len(images), device=self.home)]
        if labels is not None and family.domains > 1:
            self.pools = [(labels == domain).nonzero()[:, 0].to(self.home) for domain in range(family.domains)]
        self._random = torch.Generator(self.home)
        self._passes: dict[int, tuple[int, Tensor]] = {}

    def draw(self, number: int) -> tuple[Tensor, Tensor | None, Tensor]:
        """The real images, labels and noise of batch ``number``."""
        chosen = torch.cat([self._share(self._indices(pool, number)) for pool in range(len(self.pools))])
        self._random.manual_seed(derived_seed(self.seed, "batch", number))
        noise = self._share(torch.randn(self.size, self.latent, generator=self._random, device=self.home))
        real = self._real(chosen)
        if self.mirror:
            coins = torch.rand(self.size * len(self.pools), 1, 1, 1, generator=self._random, device=self.home)
            real = torch.where(self._share(coins).to(self.device) < 0.5, real.flip(3), real)
        labels = None if self.labels is None else self.labels[chosen].to(self.device)
        return real, labels, noise.to(self.device)

    def glimpse(self) -> Tensor:
        """Up to 128 images from all over the set, and fewer large ones."""
        count = min(len(self.images), 128, max(8, 2**21 // self.images[0].numel()))
        self._random.manual_seed(derived_seed(self.seed, "glimpse"))
        return self._real(torch.randperm(len(self.images), generator=self._random, device=self.home)[:count])

    def _real(self, chosen: Tensor) -> Tensor:
        # Gathered as bytes, since not every device can index wide unsigned types.
        stored = self.images.view(torch.uint8).index_select(0, chosen).view(self.images.dtype)
        return self.to_unit(stored.to(self.device, self.dtype)).permute(0, 3, 1, 2)

    def _share(self, whole: Tensor) -> Tensor:
        return whole.unflatten(0, (-1, self.world.size, self.run))[:, self.world.rank].flatten(0, 1)

    def _indices(self, pool: int, number: int) -> Tensor:
        members, runs = self.pools[pool], self.size // self.run
        epoch, place = divmod(number, max(len(members) // runs, 1))
        if self._passes.get(pool, (-1,))[0] != epoch:
            self._random.manual_seed(derived_seed(self.seed, "order", pool, epoch))
            self._passes[pool] = epoch, self._shuffled(members).repeat(-(-runs // len(members)), 1)
        return self._passes[pool][1][place * runs : (place + 1) * runs].flatten()

    def _shuffled(self, members: Tensor) -> Tensor:
        """``[N, run]``: every member once in the first column, followed by others of its class."""
        order = members[torch.randperm(len(members), generator=self._random, device=self.home)]
        if self.labels is None or self.run == 1:
            return order[:, None]
        labels, by_class = self.labels[order].sort(stable=True)
        first, end = (
            torch.searchsorted(labels, labels)[:, None],
            torch.searchsorted(labels, labels, right=True)[:, None],
        )
        places = torch.arange(len(order), device=self.home)[:, None] + torch.arange(self.run, device=self.home)
        runs = order[by_class][first + (places - first) % (end - first)]
        return runs[torch.randperm(len(runs), generator=self._random, device=self.home)]


def _fits(images: Tensor, device: torch.device) -> bool:
    """Images may take a third of an accelerator's memory. A larger set is batched on the host."""
    if device.type == "cuda":
        return images.nbytes < torch.cuda.mem_get_info(device)[0] / 3
    return device.type == "cpu" or images.nbytes < torch.mps.recommended_max_memory() / 3
