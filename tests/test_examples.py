"""The examples run, and learn what they say they do."""

import runpy
from pathlib import Path

import pytest
from objective_tools import seeded  # noqa: F401


def example(name):
    return runpy.run_path(str(Path(__file__).parents[1] / "examples" / f"{name}.py"))["main"]


def test_the_plain_loop_draws_upright_stripes():
    samples = example("plain_loop")(170)
    assert samples.mean(2).std(2).mean() > 3 * samples.mean(3).std(2).mean()


def test_custom_transforms_do_not_leak():
    samples = example("custom_transform")(200)
    assert [samples[..., :4].mean(), samples[..., 4:].mean()] == pytest.approx([0.5, -0.5], abs=0.2)


@pytest.mark.filterwarnings("ignore:::lightning")
def test_the_lightning_module_learns_both_classes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    samples = example("lightning_module")(10)
    bright, dark = samples[:, :, :8].mean((1, 2, 3))
    assert bright > 0.15 and dark < -0.15
