"""A small classifier and a small segmenter, and the one seeded loop that trains both."""

from collections.abc import Callable
from typing import TypeVar

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from frugan.errors import FruganError
from frugan.metrics.images import Images, batches, quadrants, resize

Augment = Callable[[Tensor], Tensor]
"""Changes a batch of images and leaves their labels true. It may draw from torch's CPU generator, which is seeded."""
Network = TypeVar("Network", bound=nn.Module)


def _layer(inputs: int, outputs: int, stride: int = 1) -> nn.Module:
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU())


class Classifier(nn.Module):
    """Four convolutions and two dense layers. Images of any size are resized to ``side``."""

    def __init__(self, channels: int, classes: int, side: int) -> None:
        super().__init__()
        self.side = side
        self.trunk = nn.Sequential(
            _layer(channels, 16, 2 if side > 32 else 1),
            *(_layer(inputs, outputs, 2) for inputs, outputs in ((16, 32), (32, 64), (64, 64))),
        )
        self.dense = nn.Linear(256, 128)
        self.head = nn.Linear(128, classes)

    def features(self, images: Tensor) -> Tensor:
        """The penultimate layer, ``[B, 128]``."""
        return self.dense(quadrants(self.trunk(resize(images, self.side)))).relu()

    def forward(self, images: Tensor) -> Tensor:
        return self.head(self.features(images))


class Segmenter(nn.Module):
    """A fully convolutional network with skips. It gives ``[B, classes, H, W]``, and looks at ``side`` pixels."""

    def __init__(self, channels: int, classes: int, side: int) -> None:
        super().__init__()
        self.side = side
        widths = ((channels, 16), (16, 32), (32, 64))
        self.down = nn.ModuleList(nn.Sequential(_layer(i, o, 2), _layer(o, o)) for i, o in widths)
        self.up = nn.ModuleList([_layer(64 + 32, 32), _layer(32 + 16, 32)])
        self.head = nn.Conv2d(32, classes, 1)

    def forward(self, images: Tensor) -> Tensor:
        maps = [resize(images, self.side)]
        for layer in self.down:
            maps.append(layer(maps[-1]))
        x = maps.pop()
        for layer in self.up:
            skip = maps.pop()
            x = layer(torch.cat([F.interpolate(x, skip.shape[2:]), skip], 1))
        return F.interpolate(self.head(x), images.shape[2:], mode="bilinear")


def train_classifier(
    images: Images,
    labels: Tensor,
    *,
    steps: int = 400,
    seed: int = 0,
    augment: Augment | None = None,
    side: int | None = None,
    device: torch.device | str = "cpu",
) -> Classifier:
    """Train for exactly ``steps`` batches of 64, however many images there are. ``side`` is at most 64 by default."""
    if len(labels.unique()) < 2:
        raise FruganError("a classifier needs images of at least 2 classes; put each class in a folder of its own")
    _, channels, *size = images[:1].shape
    shape = channels, int(labels.max()) + 1, side or min(64, max(size))
    return _fit(lambda: Classifier(*shape), images, labels, steps, 64, seed, augment, device)


def train_segmenter(
    images: Images, maps: Tensor, classes: int, *, steps: int = 600, device: torch.device | str = "cpu"
) -> Segmenter:
    """Train on images and their ``[N, H, W]`` class maps for ``steps`` batches of 8, looking at 128 px at most."""
    _, channels, *size = images[:1].shape
    return _fit(lambda: Segmenter(channels, classes, min(128, max(size))), images, maps, steps, 8, 0, None, device)


@torch.no_grad()
def predict(network: nn.Module, images: Images) -> Tensor:
    """The likeliest class of each image, or of each pixel, on the CPU."""
    device = next(network.parameters()).device
    return torch.cat([network(batch.to(device)).argmax(1).cpu() for batch in batches(images, 64)])


def _fit(
    build: Callable[[], Network],
    images: Images,
    targets: Tensor,
    steps: int,
    batch_size: int,
    seed: int,
    augment: Augment | None,
    device: torch.device | str,
) -> Network:
    if len(images) != len(targets):
        raise FruganError(f"there are {len(targets)} labels for {len(images)} images; give one for each image")
    with torch.random.fork_rng(devices=[]), torch.enable_grad():
        torch.default_generator.manual_seed(seed)
        network = build().to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 5e-3, total_steps=steps, pct_start=0.15)
        epochs = -(-steps * batch_size // len(images))
        order = torch.cat([torch.randperm(len(images)) for _ in range(epochs)])
        for chosen in order.split(batch_size)[:steps]:
            batch = images[chosen].to(device)
            logits = network(augment(batch) if augment else batch)
            optimiser.zero_grad()
            F.cross_entropy(logits, targets[chosen].to(device).long()).backward()
            optimiser.step()
            schedule.step()
    return network.eval().requires_grad_(False)
