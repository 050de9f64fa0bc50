import hashlib
import pathlib
import socket
import time

import huggingface_hub
import pytest
import timm
import torch
from safetensors.torch import save_file
from torch_fidelity import feature_extractor_inceptionv3 as fidelity

from frugan import pretrained
from frugan.errors import FruganError

NAME = "test_resnet.r160_in1k"
FID_FILE = fidelity.URL_INCEPTION_V3.rpartition("/")[2]


def test_a_backbone_from_a_folder_is_frozen_normalises_and_passes_gradients(tmp_path):
    save_file(timm.create_model(NAME).state_dict(), tmp_path / f"{NAME}.safetensors")
    backbone = pretrained.timm_network(NAME, tmp_path, features_only=True).train()
    images = torch.rand(2, 1, 32, 32, requires_grad=True)
    maps = backbone(images * 2 - 1)
    maps[0].sum().backward()
    torch.testing.assert_close(maps, backbone.network((images - backbone.mean) / backbone.std))
    assert [part.shape[1] for part in maps] == backbone.network.feature_info.channels()
    assert images.grad.any()
    assert not any(part.training for part in backbone.modules())
    assert not any(weight.requires_grad for weight in backbone.parameters())


def test_a_wrong_name_or_file_gets_a_message(tmp_path):
    (tmp_path / f"{NAME}.safetensors").write_text("half a download")
    with pytest.raises(FruganError, match="cannot load"):
        pretrained.timm_network(NAME, tmp_path)
    for name in ("resnet19", "resnet18.wrong_tag"):
        with pytest.raises(FruganError, match="no pretrained model"):
            pretrained.timm_network(name)


@pytest.mark.parametrize("load", [lambda: pretrained.timm_network(NAME), pretrained.fid_inception])
def test_a_server_that_never_answers_is_given_up_at_once(monkeypatch, tmp_path, load):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}/weights"
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("TORCH_HOME", str(tmp_path))
        monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_, **__: None)
        monkeypatch.setattr(huggingface_hub, "hf_hub_url", lambda *_, **__: url)
        monkeypatch.setattr(fidelity, "URL_INCEPTION_V3", url)
        monkeypatch.setattr(pretrained, "PATIENCE", 0.1)
        start = time.monotonic()
        with pytest.raises(pretrained.WeightsUnavailableError, match=r"give its folder as --judge\.weights"):
            load()
        assert time.monotonic() - start < 10


def test_fid_weights_load_from_a_folder_and_are_canonical_only_by_checksum(monkeypatch, tmp_path):
    with monkeypatch.context() as patch:
        patch.setattr(fidelity, "load_state_dict_from_url", lambda *_, **__: {})
        patch.setattr(fidelity.FeatureExtractorInceptionV3, "load_state_dict", lambda *_: None)
        torch.save(fidelity.FeatureExtractorInceptionV3("blank", ["2048"]).state_dict(), tmp_path / FID_FILE)
    network, canonical = pretrained.fid_inception(tmp_path)
    assert not canonical
    assert [part.shape for part in network(torch.zeros(1, 3, 32, 32, dtype=torch.uint8))] == [(1, 2048), (1, 1008)]
    monkeypatch.setattr(pretrained, "FID_DIGEST", hashlib.sha256((tmp_path / FID_FILE).read_bytes()).hexdigest())
    assert pretrained.fid_inception(tmp_path)[1]


def test_a_fid_file_that_holds_more_than_tensors_is_refused(tmp_path):
    torch.save({"weight": pathlib.PurePosixPath("x")}, tmp_path / FID_FILE)
    with pytest.raises(FruganError, match="does not hold the FID weights"):
        pretrained.fid_inception(tmp_path)
