import torch

from frugan.build.networks import build_generator
from frugan.config.model import ModelConfig
from frugan.data import Intensity
from frugan.model import Model
from frugan.types import Stepped


def untrained(classes=(), counts=None, shape=(1, 16, 16), intensity=Intensity(), **settings):
    """A model with random weights, jittered so that no layer is zero or the identity."""
    settings = ModelConfig(**{"width": 8, "latent": 16} | settings)
    torch.manual_seed(0)
    generator = build_generator(settings, shape, len(classes)).eval()
    with torch.no_grad():
        for weight in generator.parameters():
            weight.add_(0.1 * torch.randn_like(weight))
    for layer in [layer for layer in generator.modules() if isinstance(layer, Stepped)] * 50:
        layer.after_step()
    return Model(generator, settings, shape, intensity, tuple(classes), counts or (5,) * len(classes))


def flagging(share):
    """A copy filter that accuses about this share of any images, by their content alone."""
    return lambda images: (images.flatten(1)[:, 0].double() * 1e6) % 1 < share
