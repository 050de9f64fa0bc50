"""DAG with transforms of your own: any differentiable function of images that keeps their shape.

The data is bright on the left only. Each transform moves or changes that, yet none shows in the samples, because
each has a head of its own that sees it on reals and fakes alike.

Run: python examples/custom_transform.py [STEPS]
"""

import sys

import torch
from torch import nn

import frugan


def swap_halves(images):
    return images.roll(images.shape[3] // 2, dims=3)


def negative(images):
    return -images


def main(steps=300):
    generator = nn.Sequential(nn.Linear(8, 64), nn.Tanh(), nn.Unflatten(1, (1, 8, 8)))
    discriminator = nn.Sequential(nn.Flatten(), nn.Linear(64, 64), nn.LeakyReLU(0.2), nn.Linear(64, 1))
    dag = frugan.DAG([swap_halves, negative, "flip_lr"], identity_share=0.4)
    adversary = frugan.Adversary(augmentation=dag, regularizers=[frugan.R1(1.0)])
    critic = frugan.as_critic(discriminator, adversary)
    players = [
        (adversary.discriminator_loss, torch.optim.Adam(critic.parameters(), 4e-3, betas=(0.5, 0.99))),
        (adversary.generator_loss, torch.optim.Adam(generator.parameters(), 4e-3, betas=(0.5, 0.99))),
    ]
    for _ in range(steps):
        real = torch.where(torch.arange(8) < 4, 0.5, -0.5) + 0.1 * torch.randn(32, 1, 8, 8)
        for loss, optimizer in players:
            optimizer.zero_grad()
            loss(critic, real, generator(torch.randn(32, 8))).total.backward()
            optimizer.step()
    return generator(torch.randn(64, 8)).detach()


if __name__ == "__main__":
    samples = main(*map(int, sys.argv[1:]))
    print(
        f"left half {samples[..., :4].mean():+.2f}, right half {samples[..., 4:].mean():+.2f}; the data has +0.5, -0.5"
    )
