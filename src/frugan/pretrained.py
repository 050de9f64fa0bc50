"""Pretrained networks, frozen. The only module that imports timm and torch-fidelity, and it does so lazily.

Weights come from the folder you name, or else from the cache, or else from the network. A machine that is offline
learns so within `PATIENCE` seconds.
"""

import hashlib
import pickle
import urllib.request
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from torch import Tensor, nn

from frugan.errors import FruganError

PATIENCE = 4.0
"""Seconds to wait for a server's first answer."""
FID_DIGEST = "6726825d0af5f729cebd5821db510b11b1cfad8faad88a03f1befd49fb9129b2"
"""The SHA-256 of the canonical FID weights."""


class WeightsUnavailableError(FruganError):
    """The weights are not cached and cannot be downloaded."""


def as_rgb(images: Tensor) -> Tensor:
    """``[B, 1 | 3 | 4, H, W]`` in [-1, 1] as three channels. A fourth, opacity or not, is mixed into the others."""
    if images.shape[1] == 4:
        return images[:, :3].lerp(images[:, 3:], 0.25)
    return images.expand(-1, 3, -1, -1)


class Pretrained(nn.Module):
    """A frozen timm ``network`` that takes images in [-1, 1]. Gradients reach the images.

    ``mean`` and ``std`` are the network's own, ``[1, 3, 1, 1]``, for images in [0, 1].
    """

    mean: Tensor
    std: Tensor

    def __init__(self, network: Any) -> None:
        super().__init__()
        self.network = network.requires_grad_(False)
        for name in ("mean", "std"):
            self.register_buffer(name, torch.tensor(network.pretrained_cfg[name]).view(1, 3, 1, 1), persistent=False)
        self.eval()

    def train(self, mode: bool = True) -> "Pretrained":
        """Stay in evaluation mode inside a model that trains."""
        return super().train(False)

    def forward(self, images: Tensor) -> Any:
        return self.network(((as_rgb(images) + 1) / 2 - self.mean) / self.std)


def timm_weights(name: str, weights: str | Path | None = None) -> Path:
    """The timm model's file. In the folder ``weights`` it is NAME.safetensors or NAME/model.safetensors."""
    import timm

    if name not in timm.list_pretrained() and not timm.is_model_pretrained(name):
        raise FruganError(f"timm has no pretrained model {name!r}; try one such as resnet18.a1_in1k")
    if weights is None:
        return _from_hub(name, timm.get_pretrained_cfg(name).hf_hub_id)  # type: ignore[union-attr, arg-type]
    return _from_folder(Path(weights), f"{name}.safetensors", f"{name}/model.safetensors")


def timm_network(name: str, weights: str | Path | None = None, **options: Any) -> Pretrained:
    """The timm model ``name``, from its `timm_weights`."""
    import timm

    file = timm_weights(name, weights)
    try:
        with torch.random.fork_rng(devices=[]):  # the weights that are drawn and then overwritten cost no seed
            network = timm.create_model(name, pretrained=True, pretrained_cfg_overlay={"file": str(file)}, **options)
    except (RuntimeError, SafetensorError) as error:
        raise FruganError(f"cannot load {name} from {file}: {str(error).splitlines()[0]}") from error
    return Pretrained(network)


def fid_inception(weights: str | Path | None = None) -> tuple[nn.Module, bool]:
    """torch-fidelity's Inception (uint8 RGB to features and logits), and whether its weights are canonical."""
    from torch_fidelity.feature_extractor_inceptionv3 import URL_INCEPTION_V3, FeatureExtractorInceptionV3

    filename = URL_INCEPTION_V3.rpartition("/")[2]
    if weights is None:
        file = _from_url(URL_INCEPTION_V3, Path(torch.hub.get_dir(), "checkpoints", filename))
    else:
        file = _from_folder(Path(weights), filename)
    try:
        torch.load(file, weights_only=True)  # torch-fidelity unpickles anything, so first see that it is only tensors
        with torch.random.fork_rng(devices=[]):
            network = FeatureExtractorInceptionV3("fid", ["2048", "logits_unbiased"], str(file))
    except (pickle.UnpicklingError, RuntimeError, EOFError, TypeError) as error:
        raise FruganError(f"{file} does not hold the FID weights; download it again from {URL_INCEPTION_V3}") from error
    with file.open("rb") as opened:
        return network, hashlib.file_digest(opened, "sha256").hexdigest() == FID_DIGEST


def hub_cached(repository: str, filename: str, revision: str | None = None) -> Path | None:
    """A file of the Hugging Face Hub, if it was downloaded before. Nothing is sent."""
    import huggingface_hub as hub

    cached = hub.try_to_load_from_cache(repository, filename, revision=revision)
    return Path(cached) if isinstance(cached, str) else None


def hub_download(repository: str, filename: str, revision: str | None = None) -> Path:
    """A file of the Hugging Face Hub. It may raise anything: the hub's HTTP library changes from release to release."""
    import huggingface_hub as hub

    # One short try, as the download itself would retry for minutes on a machine that is offline.
    hub.get_hf_file_metadata(hub.hf_hub_url(repository, filename, revision=revision), timeout=PATIENCE)
    return Path(hub.hf_hub_download(repository, filename, revision=revision))


def _from_folder(folder: Path, *names: str) -> Path:
    for name in names:
        if (folder / name).is_file():
            return folder / name
    raise FruganError(f"the weights folder {folder} has no {' or '.join(names)}")


def _from_hub(name: str, repository: str) -> Path:
    import huggingface_hub as hub

    filename = "model.safetensors"
    try:
        return hub_cached(repository, filename) or hub_download(repository, filename)
    except Exception as error:
        raise _unavailable(hub.hf_hub_url(repository, filename), f"{name}.safetensors", error) from error


def _from_url(url: str, file: Path) -> Path:
    if not file.is_file():
        try:
            urllib.request.urlopen(url, timeout=PATIENCE).close()
            file.parent.mkdir(parents=True, exist_ok=True)
            torch.hub.download_url_to_file(url, str(file), progress=False)
        except OSError as error:
            raise _unavailable(url, file.name, error) from error
    return file


def _unavailable(url: str, filename: str, cause: Exception) -> WeightsUnavailableError:
    return WeightsUnavailableError(
        f"cannot download {url} ({type(cause).__name__}); fetch it on another machine, "
        f"save it as {filename}, and give its folder as --judge.weights"
    )
