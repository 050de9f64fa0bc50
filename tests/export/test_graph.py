import json
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from model_tools import untrained

import frugan
from frugan.cli import main
from frugan.data import Intensity
from frugan.export import export_onnx, graph


def test_a_conditional_graph_gives_the_models_images_in_source_units(tmp_path, capsys):
    model = untrained(["a", "b", "c"], shape=(1, 18, 26), intensity=Intensity(-1000, 400, "int16"))
    model.facts["copy_rate"] = 0.25
    model.save(tmp_path / "model.safetensors")
    main(["export", str(tmp_path), "--out", str(tmp_path / "g.onnx"), "--json"])
    assert json.loads(capsys.readouterr().out)["difference"] < 1e-4
    session = onnxruntime.InferenceSession(tmp_path / "g.onnx")
    facts = {key: json.loads(value) for key, value in session.get_modelmeta().custom_metadata_map.items()}
    assert facts["classes"] == ["a", "b", "c"] and facts["copy_rate"] == 0.25
    noise, labels = torch.randn(7, facts["latent"]), torch.arange(7) % 3
    (images,) = session.run(None, {"noise": noise.numpy(), "labels": labels.numpy()})
    assert facts["to_source"] == "-1000 + (output + 1) / 2 * 1400, rounded"
    expected = model.to_source(model.generate(noise, labels))
    assert np.abs(-1000 + (images.transpose(0, 2, 3, 1) + 1) / 2 * 1400 - expected).max() < 0.6
    assert str(Path(frugan.__file__).parent).encode() not in (tmp_path / "g.onnx").read_bytes()
    with pytest.raises(frugan.FruganError, match="never overwritten"):
        export_onnx(model, tmp_path / "g.onnx")


def test_spectral_norm_is_folded_and_the_model_is_unchanged(tmp_path):
    model = untrained(shape=(3, 16, 16), network="biggan", width=2)
    before = model.sample(2)
    assert export_onnx(model, tmp_path / "g.onnx") < 1e-4
    assert not any("parametrizations" in tensor.name for tensor in onnx.load(tmp_path / "g.onnx").graph.initializer)
    assert np.array_equal(model.sample(2), before)


def test_a_translator_goes_both_ways_at_any_size(tmp_path):
    model = untrained("AB", shape=(3, 18, 16), family="cyclegan", width=2)
    export_onnx(model, tmp_path / "g.onnx")
    originals = torch.rand(2, 3, 24, 40) * 2 - 1
    inputs = {"originals": originals.numpy(), "labels": np.array([0, 1], np.int64)}
    (images,) = onnxruntime.InferenceSession(tmp_path / "g.onnx").run(None, inputs)
    for domain, direction in enumerate(model.generator.directions):
        assert np.allclose(images[domain], direction(originals).detach()[domain], atol=1e-3)


def test_a_graph_that_disagrees_is_not_written(tmp_path, monkeypatch):
    model, other = untrained(), untrained()
    next(other.generator.parameters()).data.neg_()
    monkeypatch.setattr(graph, "_folded", lambda _: other.generator)
    with pytest.raises(frugan.FruganError, match="differ from PyTorch"):
        export_onnx(model, tmp_path / "g.onnx")
    assert not list(tmp_path.iterdir())
