"""The networks that turn images into features."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor

from frugan import pretrained
from frugan.errors import FruganError
from frugan.hardware import native_bfloat16
from frugan.metrics.images import Images, batches, quadrants, resize
from frugan.metrics.supervised import train_classifier

DINOV2 = "vit_small_patch14_dinov2.lvd142m"
INCEPTION = "inception_v3.tv_in1k"


@dataclass(frozen=True)
class Features:
    """One extraction, which every score shares: float32, on the CPU."""

    values: Tensor
    """``[N, D]``."""
    logits: Tensor | None = None
    """``[N, classes]``, from a judge that classifies."""

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, index: Tensor | slice) -> "Features":
        return Features(self.values[index], None if self.logits is None else self.logits[index])


@dataclass(frozen=True)
class Judge:
    """A feature network, and the facts that must travel with its scores."""

    name: str
    resolution: int
    extract: Callable[[Tensor], tuple[Tensor, Tensor | None]]
    """From a batch of any size in [-1, 1] to features and logits."""
    device: torch.device
    bfloat16: bool = False
    cpu_batch: int = 32
    """Kept small for large networks: the allocator returns big activations to the system, at a third of the time."""
    resize: str = "bicubic, antialiased"
    canonical: bool = False
    """Whether this is the one network whose scores are called FID, KID and IS."""
    note: str | None = None
    """Something to tell the user, such as why this judge stands in for another."""

    def label(self, score: str) -> str:
        """The name of ``score`` ("fd", "kid" or "is") under this judge, such as FD-DINOv2-S."""
        if self.canonical:
            return {"fd": "FID"}.get(score, score.upper())
        return f"{score.upper()}-{self.name}"

    @torch.no_grad()
    def features(self, images: Images, batch_size: int | None = None) -> Features:
        """The features of every image. They do not depend on ``batch_size``."""
        if not len(images):
            raise FruganError("there are no images to score")
        batch_size = batch_size or (self.cpu_batch if self.device.type == "cpu" else 128)
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.bfloat16):
            parts = [
                [part.float().cpu() for part in self.extract(batch.to(self.device)) if part is not None]
                for batch in batches(images, batch_size)
            ]
        return Features(*map(torch.cat, zip(*parts, strict=True)))


def load_judge(
    network: str = "auto",
    resolution: int | None = None,
    weights: str | Path | None = None,
    *,
    real: Images | None = None,
    labels: Tensor | None = None,
    device: torch.device | str = "cpu",
) -> Judge:
    """Load a judge; the first three arguments are the fields of `frugan.config.judge.JudgeConfig`.

    The size of the ``real`` images sets the default resolution, and the "labels" judge trains on them and ``labels``.
    """
    device = torch.device(device)
    side = 224 if real is None else max(real[:1].shape[2:])
    match network:
        case "auto":
            try:
                return load_judge("dinov2", resolution, weights, real=real, device=device)
            except pretrained.WeightsUnavailableError as error:
                note = f"Scored with random filters, a much coarser judge than DINOv2: {error}."
                return replace(load_judge("random", real=real, device=device), note=note)
        case "dinov2":
            return _dinov2(resolution or (112 if side <= 112 else 224), weights, device)
        case "inception":
            return _inception(resolution or 299, weights, device)
        case "fid":
            return _fid(weights, device)
        case "random":
            return _random_filters(resolution or min(64, max(32, side)), device)
        case "labels":
            if real is None or labels is None:
                raise FruganError("the judge 'labels' needs real images with classes; choose another network")
            classifier = train_classifier(real, labels, side=resolution, device=device)
            return Judge(
                "classifier", classifier.side, lambda x: (f := classifier.features(x), classifier.head(f)), device
            )
    raise FruganError(f"there is no judge {network!r}; choose auto, dinov2, fid, inception, labels or random")


class _RoundedLinear(torch.nn.Module):
    """A bfloat16 product with a float32 bias. Autocast alone rounds DINOv2's biases, which moves its scores by 2%."""

    def __init__(self, layer: torch.nn.Linear) -> None:
        super().__init__()
        self.weight, self.bias = layer.weight.bfloat16(), layer.bias

    def forward(self, x: Tensor) -> Tensor:
        return F.linear(x, self.weight) + self.bias


def _dinov2(side: int, weights: str | Path | None, device: torch.device) -> Judge:
    network = pretrained.timm_network(DINOV2, weights, num_classes=0, img_size=side).to(device)
    if bfloat16 := native_bfloat16(device):
        for block in network.network.blocks:
            for part, name in ((block.attn, "qkv"), (block.attn, "proj"), (block.mlp, "fc1"), (block.mlp, "fc2")):
                setattr(part, name, _RoundedLinear(getattr(part, name)))
        embedding = network.network.patch_embed  # so that the pixels are not rounded
        embedding.forward = torch.autocast(device.type, enabled=False)(embedding.forward)
    cpu_batch = max(1, 512 // (side // 14) ** 2)
    return Judge("DINOv2-S", side, lambda x: (network(resize(x, side)), None), device, bfloat16, cpu_batch)


def _inception(side: int, weights: str | Path | None, device: torch.device) -> Judge:
    network = pretrained.timm_network(INCEPTION, weights).to(device)
    head, network.network.fc = network.network.fc, torch.nn.Identity()
    network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def extract(images: Tensor) -> tuple[Tensor, Tensor]:
        features = network(resize(images, side))
        with torch.autocast(device.type, enabled=False):
            return features, head(features.float())

    return Judge("timm-Inception", side, extract, device, native_bfloat16(device), cpu_batch=4)


def _fid(weights: str | Path | None, device: torch.device) -> Judge:
    """Always float32, on 8-bit images, as published figures are."""
    network, canonical = pretrained.fid_inception(weights)
    network.to(device)

    def extract(images: Tensor) -> tuple[Tensor, Tensor]:
        return network(((pretrained.as_rgb(images) + 1) * 127.5).round().clamp(0, 255).to(torch.uint8))

    name = "Inception-2015" if canonical else "unverified-Inception"
    note = None if canonical else "The weights' checksum is not that of the canonical file, so this is not FID."
    return Judge(
        name, 299, extract, device, cpu_batch=4, resize="bilinear, as TensorFlow 1", canonical=canonical, note=note
    )


def _random_filters(side: int, device: torch.device) -> Judge:
    """Four layers of fixed random filters: how strongly each responds, and the layout of the last.

    It sees colour, texture, sharpness and layout, and knows nothing of objects.
    """
    generator = torch.Generator().manual_seed(0)
    filters = []
    for inputs, outputs in ((3, 32), (32, 32), (32, 64), (64, 64)):
        drawn = torch.randn(outputs, inputs, 3, 3, generator=generator) * (2 / (9 * inputs)) ** 0.5
        # Filters that sum to nothing respond to detail, which colour and brightness would otherwise drown.
        drawn[outputs // 8 :] = 2 * (drawn - drawn.mean((2, 3), keepdim=True))[outputs // 8 :]
        filters.append(drawn.to(device))

    def extract(images: Tensor) -> tuple[Tensor, None]:
        x, parts = pretrained.as_rgb(resize(images, side)), []
        for weight in filters:
            x = F.conv2d(F.pad(x, (1, 1, 1, 1), mode="replicate"), weight).relu()
            parts.append(x.mean((2, 3)))
            x = F.avg_pool2d(x, 2, ceil_mode=True)
        parts[-1] = quadrants(x) / 32
        return 8 * torch.cat(parts, 1).sqrt(), None

    return Judge("random-filters", side, extract, device)
