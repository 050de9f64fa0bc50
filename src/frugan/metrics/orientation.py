"""Learns from real images which way up they are."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

DIRECTIONS = 8
CELLS = 4
STEPS = 200


def blur(images: Tensor, sigma: float) -> Tensor:
    """A Gaussian blur of ``[N, C, side, side]`` thumbnails."""
    places = torch.arange(images.shape[-1]).float()
    weights = (-((places[:, None] - places) / sigma).square() / 2).softmax(1)
    return weights @ images @ weights.T


def views(images: Tensor) -> Tensor:
    """``[N, 8, D]``: each thumbnail's colours and edge directions, cell by cell, after each flip and turn.

    View k < 4 is k quarter turns, and view 4 + k is the same after a mirror.
    """
    edges, colours = map(torch.cat, zip(*map(_cells, images.split(256)), strict=True))
    mirrored = edges.flip(1, 3).roll(DIRECTIONS // 2 + 1, 1), colours.flip(3)
    turned = [
        torch.cat([e.roll(turn * DIRECTIONS // 4, 1), c], 1).rot90(turn, (2, 3)).flatten(1)
        for e, c in ((edges, colours), mirrored)
        for turn in range(4)
    ]
    return torch.stack(turned, 1)


def _cells(images: Tensor) -> tuple[Tensor, Tensor]:
    down, right = torch.gradient(blur(images.mean(1, keepdim=True), 0.7), dim=(2, 3))
    angles = torch.arange(DIRECTIONS).view(-1, 1, 1) * (2 * math.pi / DIRECTIONS)
    along = (right * angles.cos() - down * angles.sin() - 0.7 * torch.hypot(down, right)).relu()
    edges = F.adaptive_avg_pool2d(along, CELLS)
    edges = (edges / (edges.mean((1, 2, 3), keepdim=True) + 1e-4)).sqrt()
    colours = F.adaptive_avg_pool2d(images, CELLS)
    grey = colours.mean(1, keepdim=True)
    return 2 * (edges - edges.mean((1, 2, 3), keepdim=True)), torch.cat([2 * grey, 8 * (colours - grey)], 1)


def learn_upright(real: Tensor, channels: int, seed: int) -> nn.Module:
    """Train a network on `views` to score each real image's own view above its other seven: ``[N, 8, D] -> [N, 8]``.

    It also learns to have no opinion on noise, so that an unformed sample is not called rotated.
    """
    with torch.random.fork_rng(devices=[]), torch.enable_grad():
        torch.default_generator.manual_seed(seed)
        noise = torch.randn(64, channels, 32, 32)
        formless = views(torch.cat([(blur(noise, sigma) * sigma).clamp(-1, 1) for sigma in (0.5, 1, 2, 4)]))
        network = nn.Sequential(nn.Linear(real.shape[2], 96), nn.ReLU(), nn.Linear(96, 1), nn.Flatten())
        optimiser = torch.optim.AdamW(network.parameters(), 5e-3, weight_decay=0.5, fused=True)
        schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, STEPS)
        for chosen in torch.randint(len(real), (STEPS, 64)):
            batch = real[chosen] + 0.5 * torch.randn(64, 1, real.shape[2])
            optimiser.zero_grad()
            chances = network(torch.cat([batch, formless[torch.randint(len(formless), (16,))]])).log_softmax(1)
            (-chances[:64, 0].mean() - 0.5 * chances[64:].mean()).backward()
            optimiser.step()
            schedule.step()
    return network.requires_grad_(False)


def turned_odds(scores: Tensor) -> Tensor:
    """The log odds, from ``[N, 8]`` scores, that an image is on its side or upside down, mirrored or not."""
    return scores[:, [1, 2, 3, 5, 6, 7]].logsumexp(1) - scores[:, [0, 4]].logsumexp(1)


def mirrored_odds(scores: Tensor) -> Tensor:
    """The log odds that it is mirrored, whichever way up."""
    return scores[:, 4:].logsumexp(1) - scores[:, :4].logsumexp(1)
