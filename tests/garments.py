"""The bundled Fashion-MNIST images, as the metrics take them."""

import numpy as np
import torch
from torchvision.transforms.v2.functional import gaussian_blur

from frugan.data.bundled import fashion_mnist

with np.load(fashion_mnist()) as stored:
    PIXELS, LABELS = stored["images"], torch.from_numpy(stored["labels"])
IMAGES = torch.from_numpy(PIXELS).permute(0, 3, 1, 2) / 127.5 - 1


def blurred(images, sigma):
    return gaussian_blur(images, [9, 9], [sigma, sigma])


def noise(*shape, seed=0):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(seed))
