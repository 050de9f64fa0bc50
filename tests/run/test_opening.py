from pathlib import Path

import huggingface_hub
import pytest
from model_tools import untrained

import frugan


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A stand-in for the Hub that has one model, owner/name. Returns the list of what was sent to it."""
    monkeypatch.chdir(tmp_path)
    sent, cache = [], {}

    def probe(url, timeout):
        sent.append(url)
        if "/owner/name/" not in url:
            raise ConnectionError

    def download(name, filename, revision):
        sent.append((name, revision))
        untrained("xy").save(tmp_path / "cached")
        return cache.setdefault(name, str(tmp_path / "cached"))

    monkeypatch.setattr(huggingface_hub, "get_hf_file_metadata", probe)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda name, *_, **__: cache.get(name))
    return sent


@pytest.mark.parametrize(
    ("name", "revision"), [("hf://owner/name", None), (Path("hf://owner/name"), None), ("hf://owner/name@v1", "v1")]
)
def test_a_hub_name_is_downloaded(hub, name, revision):
    model = frugan.load(name)
    assert model.classes == ("x", "y") and model.copies is None and hub[-1] == ("owner/name", revision)


def test_a_downloaded_model_opens_offline_and_by_its_bare_name(hub, monkeypatch):
    def offline(url, timeout):
        raise ConnectionError

    frugan.load("hf://owner/name")
    hub.clear()
    assert frugan.load("owner/name").classes == ("x", "y") and not hub
    monkeypatch.setattr(huggingface_hub, "get_hf_file_metadata", offline)
    assert frugan.load("hf://owner/name").classes == ("x", "y")


@pytest.mark.parametrize("path", ["runs/a", "rnus/a", "owner/name", "a", "a/b/c", "runs/a.safetensors", "./x/y"])
def test_a_mistyped_path_is_never_sent(hub, path):
    Path("runs").mkdir()
    with pytest.raises(frugan.FruganError, match="there is no model at"):
        frugan.load(path)
    assert not hub


@pytest.mark.parametrize(("name", "words"), [("hf://owner/other", "cannot download"), ("hf://a", "not a Hub name")])
def test_a_wrong_hub_name_is_explained(hub, name, words):
    with pytest.raises(frugan.FruganError, match=words):
        frugan.load(name)


def test_only_a_run_filters(trained_run):
    assert frugan.load(trained_run).copies is not None
    assert frugan.load(trained_run / "model.safetensors").copies is None
