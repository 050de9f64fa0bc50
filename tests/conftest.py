import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from frugan.cli import main
from frugan.errors import FruganError
from frugan.pretrained import timm_weights

torch.set_num_threads(1)

TINY = ("--model.width", "8", "--optim.batch", "8", "--judge.network", "random", "--hardware.device", "cpu")
TINY += ("--projected.network", "none")


@pytest.fixture(scope="session", autouse=True)
def no_pretrained_critic():
    """Unless a test gives a weights folder, the default recipe runs as it does on a machine with no network."""

    def only_from_a_folder(name, weights):
        if weights is None:
            raise FruganError("tests download nothing")
        return timm_weights(name, weights)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("frugan.run.planning.timm_weights", only_from_a_folder)
        yield


@pytest.fixture(scope="session")
def resnet_weights(tmp_path_factory):
    """A weights folder whose ResNet-18 is random, BatchNorm statistics included."""
    import timm

    torch.manual_seed(0)
    network, folder = timm.create_model("resnet18", zero_init_last=False), tmp_path_factory.mktemp("weights")
    network(torch.randn(8, 3, 32, 32) + 1)
    save_file(network.state_dict(), folder / "resnet18.a1_in1k.safetensors")
    return str(folder)


@pytest.fixture(scope="session")
def tiny():
    """Flags for a run that takes a moment and needs no download."""
    return TINY


@pytest.fixture(scope="session")
def shapes(tmp_path_factory):
    """An npz of 60 grey 16 px images in 3 classes: a bright bar in a place of its own, on noise."""
    random = np.random.default_rng(0)
    images, labels = random.integers(0, 90, (60, 16, 16), dtype=np.uint8), np.arange(60) % 3
    for image, label in zip(images, labels, strict=True):
        image[2 + 4 * label : 5 + 4 * label, random.integers(1, 5) : random.integers(9, 15)] += 160
    path = tmp_path_factory.mktemp("data") / "shapes.npz"
    np.savez(path, images=images, labels=labels)
    return path


@pytest.fixture(scope="session")
def trained_run(tmp_path_factory, shapes):
    """A finished, scored run on `shapes`. Tests share it, so they only read it."""
    out = tmp_path_factory.mktemp("runs") / "shapes"
    main(["train", str(shapes), "--out", str(out), "--steps", "30", "--data.holdout", "0.2", *TINY])
    return out
