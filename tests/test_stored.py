"""A run of every released format version, as that release wrote it, less its pictures. Never rewrite one."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import frugan
from frugan.stored import FORMAT_VERSION


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def released(request, tmp_path):
    return Path(shutil.copytree(Path(__file__).parent / "stored" / str(request.param), tmp_path / "released"))


def test_its_model_draws_the_same_samples(released):
    model = frugan.load(released / "run", "cpu")
    samples = model.sample(4, seed=1)
    assert model.classes == ("plain", "barred") and model.copies is not None and samples.dtype == np.uint16
    np.testing.assert_allclose(samples.astype(int), np.load(released / "samples.npy").astype(int), atol=1)


def test_it_continues_from_its_checkpoint(released, capsys):
    frugan.resume(released / "run", steps=7, data=released / "images.npz")
    assert "Trained for 7 steps" in capsys.readouterr().out
