import json

import huggingface_hub
import numpy as np
import pytest
from garments import PIXELS
from model_tools import untrained
from PIL import Image

from frugan.build.networks import build_generator
from frugan.cli import main
from frugan.config.model import ModelConfig
from frugan.data import Intensity
from frugan.data.bundled import fashion_mnist
from frugan.model import Model

QUICK = ["--judge.network", "random"]


def test_json_and_table_carry_the_method_and_the_floor(tmp_path, capsys):
    np.save(tmp_path / "fake.npy", PIXELS[:50, ::2, ::2])
    command = ["evaluate", str(fashion_mnist()), str(tmp_path / "fake.npy"), "--size", "14", *QUICK]
    main([*command, "--json"])
    scores = json.loads(capsys.readouterr().out)["scores"]
    assert list(scores) == ["kid", "fd", "precision", "recall", "density", "coverage"]
    for score in scores.values():
        assert (score["network"], score["resize"]) == ("random-filters", "32 px, bicubic, antialiased")
        assert (score["counts"], score["floor"]["counts"]) == ([1000, 50], [500, 50])
    main(command)
    table = capsys.readouterr().out
    assert f"{scores['fd']['floor']['real']:.4g}" in table
    assert "1,000 real against 50 generated" in table and "FID" not in table


def test_a_run_is_sampled_and_the_real_images_follow_its_size(tmp_path, capsys):
    settings = ModelConfig(width=8)
    Model(build_generator(settings, (1, 16, 16), 0), settings, (1, 16, 16), Intensity()).save(
        tmp_path / "model.safetensors"
    )
    main(["evaluate", str(fashion_mnist()), str(tmp_path), "--count", "30", "--json", *QUICK])
    card = json.loads(capsys.readouterr().out)
    assert card["scores"]["fd"]["counts"] == [1000, 30]
    assert card["scores"]["fd"]["floor"]["fake"] > 2 * card["scores"]["fd"]["floor"]["real"]
    assert card["notes"] == ["The real images were resized to 16x16."]
    with pytest.raises(SystemExit):
        main(["evaluate", str(tmp_path), str(fashion_mnist())])
    assert "real images first" in capsys.readouterr().err


@pytest.mark.parametrize("command", [["evaluate", *QUICK], ["audit"]])
def test_a_model_gives_one_result_from_the_hub_and_from_a_file(command, shapes, tmp_path, monkeypatch, capsys):
    file, asked = tmp_path / "model.safetensors", []
    untrained().save(file)
    monkeypatch.setattr(huggingface_hub, "get_hf_file_metadata", lambda url, timeout: None)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", lambda name, *_, **__: asked.append(name) or str(file))

    def result(source):
        main([*command, str(shapes), source, "--count", "12", "--json"])
        return json.loads(capsys.readouterr().out)

    assert result("hf://owner/name") == result(str(file))
    assert asked == ["owner/name"]


@pytest.mark.parametrize("command", [["evaluate", *QUICK], ["audit"]])
def test_real_images_need_no_classes(command, tmp_path, capsys):
    for number, image in enumerate(PIXELS[:12, ..., 0]):
        folder = tmp_path / "real" / ("", "a", "b")[number % 3]
        folder.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(folder / f"{number}.png")
    np.save(tmp_path / "fake.npy", PIXELS[12:23])
    main([*command, str(tmp_path / "real"), str(tmp_path / "fake.npy"), "--json"])
    found = json.loads(capsys.readouterr().out)
    assert (found["scores"]["fd"] if "scores" in found else found)["counts"] == [12, 11]
