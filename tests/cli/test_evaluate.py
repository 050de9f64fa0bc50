import json

import numpy as np
import pytest
from garments import PIXELS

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
