"""DAG and ComGAN in an ordinary PyTorch loop. The five marked lines are all that frugan adds.

Run: python examples/plain_loop.py [STEPS]
"""

import sys

import torch
from torch import nn

import frugan


def bars(count):
    """Stand-in data: 16 px images in [-1, 1], each with one upright bar."""
    centres = torch.randint(2, 14, (count, 1, 1, 1))
    return ((torch.arange(16) - centres).abs() <= 1).float().expand(count, 1, 16, 16) * 2 - 1


def main(steps=400):
    generator = nn.Sequential(nn.Linear(8, 64), nn.ReLU(), nn.Linear(64, 256), nn.Tanh(), nn.Unflatten(1, (1, 16, 16)))
    discriminator = nn.Sequential(
        nn.Conv2d(1, 16, 4, 2, 1), nn.LeakyReLU(0.2), nn.Conv2d(16, 32, 4, 2, 1), nn.LeakyReLU(0.2), nn.Conv2d(32, 1, 4)
    )
    adversary = frugan.Adversary("standard", "comgan", frugan.DAG("rotation"), [frugan.Equality()])  # 1
    critic = frugan.as_critic(discriminator, adversary)  # 2
    d_optimizer = torch.optim.Adam(critic.parameters(), 1e-3, betas=(0.5, 0.99))  # 3
    g_optimizer = torch.optim.Adam(generator.parameters(), 1e-3, betas=(0.5, 0.99))

    for _ in range(steps):
        real, fake = bars(32), generator(torch.randn(32, 8))

        d_optimizer.zero_grad()
        adversary.discriminator_loss(critic, real, fake).total.backward()  # 4
        d_optimizer.step()

        g_optimizer.zero_grad()
        adversary.generator_loss(critic, real, fake).total.backward()  # 5
        g_optimizer.step()
    return generator(torch.randn(64, 8)).detach()


if __name__ == "__main__":
    samples = main(*map(int, sys.argv[1:]))
    for row in torch.cat(list(samples[:4, 0]), dim=1):
        print("".join("#" if value > 0 else "." for value in row))
