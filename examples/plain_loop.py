"""DAG and ComGAN in an ordinary PyTorch loop. The five marked lines are all that frugan adds.

Run: python examples/plain_loop.py [STEPS]
"""

import sys

import torch
from torch import nn

import frugan


def stripes(count):
    """Stand-in data: 8 px images in [-1, 1], with upright stripes at a random offset."""
    phases = 2 * torch.pi * torch.rand(count, 1, 1, 1)
    return 0.7 * torch.sin(torch.arange(8) * torch.pi / 2 + phases) + 0.1 * torch.randn(count, 1, 8, 8)


def main(steps=600):
    generator = nn.Sequential(nn.Linear(4, 64), nn.Tanh(), nn.Unflatten(1, (1, 8, 8)))
    discriminator = nn.Sequential(nn.Conv2d(1, 16, 4, 2), nn.LeakyReLU(0.2), nn.Conv2d(16, 1, 3))
    adversary = frugan.Adversary("standard", "comgan", frugan.DAG("rotation"), [frugan.Equality()])  # 1
    critic = frugan.as_critic(discriminator, adversary)  # 2
    d_optimizer = torch.optim.Adam(critic.parameters(), 5e-3, betas=(0.5, 0.99))  # 3
    g_optimizer = torch.optim.Adam(generator.parameters(), 5e-3, betas=(0.5, 0.99))

    for _ in range(steps):
        real, fake = stripes(32), generator(torch.randn(32, 4))

        d_optimizer.zero_grad()
        adversary.discriminator_loss(critic, real, fake).total.backward()  # 4
        d_optimizer.step()

        g_optimizer.zero_grad()
        adversary.generator_loss(critic, real, fake).total.backward()  # 5
        g_optimizer.step()
    return generator(torch.randn(64, 4)).detach()


if __name__ == "__main__":
    samples = main(*map(int, sys.argv[1:]))
    for row in samples[:6, 0].transpose(0, 1):
        print(*("".join("#" if value > 0 else "." for value in part) for part in row), sep="  ")
