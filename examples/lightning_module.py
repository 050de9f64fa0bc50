"""A class-conditional GAN with DAG over DiffAugment and lazy R1, as a Lightning module.

Run: pip install lightning; python examples/lightning_module.py [EPOCHS]
"""

import sys

import lightning
import torch
from torch import nn
from torch.nn.utils.parametrizations import spectral_norm
from torch.utils.data import DataLoader, TensorDataset

import frugan


class Generator(nn.Module):
    def __init__(self):
        super().__init__()
        self.classes = nn.Embedding(2, 8)
        self.layers = nn.Sequential(nn.Linear(16, 256), nn.Tanh())

    def forward(self, labels):
        noise = torch.randn(len(labels), 8, device=labels.device)
        return self.layers(torch.cat([noise, self.classes(labels)], 1)).view(-1, 1, 16, 16)


class Discriminator(nn.Module):
    def __init__(self):
        super().__init__()
        self.trunk = nn.Sequential(spectral_norm(nn.Conv2d(1, 16, 4, 4)), nn.LeakyReLU(0.2), nn.Flatten())
        self.score = spectral_norm(nn.Linear(256, 1))
        self.classes = spectral_norm(nn.Embedding(2, 256))

    def forward(self, images, labels):
        features = self.trunk(images)
        return self.score(features) + (self.classes(labels) * features).sum(1, keepdim=True)


class GAN(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.automatic_optimization = False
        self.generator = Generator()
        augmentation = frugan.DAG("flipping", over=frugan.DiffAugment("cutout"))
        self.adversary = frugan.Adversary("hinge", augmentation=augmentation, regularizers=[frugan.R1(1.0, every=4)])
        self.critic = frugan.as_critic(Discriminator(), self.adversary)

    def configure_optimizers(self):
        return [torch.optim.Adam(part.parameters(), 1e-2, betas=(0.0, 0.99)) for part in (self.critic, self.generator)]

    def training_step(self, batch):
        real, labels = batch
        losses = {"d": self.adversary.discriminator_loss, "g": self.adversary.generator_loss}
        for (player, loss), optimizer in zip(losses.items(), self.optimizers(), strict=True):
            with self.toggled_optimizer(optimizer):
                terms = loss(self.critic, real, self.generator(labels), labels)
                optimizer.zero_grad()
                self.manual_backward(terms.total)
                optimizer.step()
            self.log(player, terms.total, prog_bar=True, logger=False)


def main(epochs=20):
    """Stand-in data: a grey image whose upper half is bright in class 0 and dark in class 1."""
    labels = torch.arange(256) % 2
    images = 0.2 * torch.randn(256, 1, 16, 16)
    images[:, :, :8] += 0.5 - labels.view(-1, 1, 1, 1)
    model = GAN()
    trainer = lightning.Trainer(max_epochs=epochs, devices=1, logger=False, enable_checkpointing=False)
    trainer.fit(model, DataLoader(TensorDataset(images, labels), batch_size=32, shuffle=True))
    return model.generator.cpu()(torch.arange(2)).detach()


if __name__ == "__main__":
    for label, sample in enumerate(main(*map(int, sys.argv[1:]))):
        print(f"class {label}: upper half {sample[:, :8].mean():+.2f}, lower half {sample[:, 8:].mean():+.2f}")
