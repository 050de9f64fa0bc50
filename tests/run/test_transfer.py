from types import SimpleNamespace

import numpy as np
import pytest
import torch
from model_tools import untrained

import frugan
from frugan.build.engine import build_engine
from frugan.cli import main
from frugan.presets import configure
from frugan.run import starting
from frugan.run.material import gather
from frugan.run.planning import critic_settled, resolved
from frugan.run.position import Checkpoint
from frugan.run.transfer import Donor

CPU = torch.device("cpu")
QUICK = {"steps": 4, "scoring": False, "optim": {"batch": 8}, "hardware": {"device": "cpu"}, "quiet": True}


@pytest.fixture
def tuned(tmp_path):
    """Sets up a fine-tuning run on noise, up to its first step."""

    def prepare(donor, classes=(), channels=1, preset="default", **settings):
        images = np.random.default_rng(0).integers(0, 255, (12, 32, 32, channels), dtype=np.uint8)
        labels = {"labels": np.arange(12) % len(classes), "classes": np.array(classes)} if classes else {}
        np.savez(tmp_path / "data.npz", images=images, **labels)
        config = donor.adopted(configure(preset, settings))
        material, notes = gather(tmp_path / "data.npz", config, 1), []
        config = resolved(critic_settled(config, print), material.train, CPU, 1)
        engine = build_engine(config, material.train, material.intensity, CPU)
        donor.give(engine, material, notes.append)
        return SimpleNamespace(engine=engine, classes=material.train.classes, said="\n".join(notes), config=config)

    return prepare


def noise(model):
    return torch.randn(3, model.settings.latent, generator=torch.Generator().manual_seed(0))


@pytest.mark.parametrize("network", ["fast", "dcgan", "biggan"])
@pytest.mark.parametrize(("before", "after"), [(1, 3), (3, 4)])
def test_classes_match_by_name_and_colours_carry_over(tuned, network, before, after):
    old = untrained(["cat", "dog", "owl"], shape=(before, 32, 32), network=network, width=4, class_gain=4)
    new = tuned(Donor(old, {}), ["ant", "cat", "dog"], after)
    for name in ("cat", "dog"):
        expected = old.generate(noise(old), torch.full((3,), old.classes.index(name)))
        images = new.engine.averaged(noise(old), torch.full((3,), new.classes.index(name)))
        if network == "biggan":  # spectral norm is estimated anew, which rescales a little
            assert torch.cosine_similarity(images[:, :3].flatten(), expected.expand(3, 3, 32, 32).flatten(), 0) > 0.99
        else:
            assert torch.allclose(images[:, :3], expected, atol=1e-4)
    assert "Reused all of the generator" in new.said and "critic starts afresh" in new.said
    assert "kept by name: cat, dog. New: ant." in new.said


def test_a_run_passes_on_its_critic_size_and_widths(tuned, trained_run):
    new = tuned(Donor.open(trained_run), ["0", "1", "2"])
    stored = Checkpoint.open(trained_run / "private/checkpoint.safetensors").now
    assert (new.config.size, new.config.model.width, new.config.model.critic_width) == ("16x16", 8, 8)
    for name, weight in new.engine.family.critic.named_parameters():
        assert torch.equal(weight, stored[f"family.critic.{name}"])
    assert "Reused all of the critic" in new.said


def test_a_colour_critic_sees_grey_images_as_its_donor_did(tuned, trained_run):
    grey, colour = (tuned(Donor.open(trained_run), ["0", "1", "2"], channels).engine.family for channels in (1, 3))
    images, heads = torch.rand(1, 8, 1, 16, 16) * 2 - 1, torch.zeros(1, dtype=torch.int64)
    expected, scores = grey.critic(images, heads), colour.critic(images.repeat(1, 1, 3, 1, 1), heads)
    assert torch.corrcoef(torch.stack([expected.flatten(), scores.flatten()]))[0, 1] > 0.99


@pytest.mark.parametrize(("before", "after"), [((), ("a", "b")), (("a", "b"), ())])
def test_classes_can_be_added_or_dropped(tuned, before, after):
    old = untrained(before)
    generator = tuned(Donor(old, {}), after).engine.averaged
    kernels = {name: weight for name, weight in old.generator.named_parameters() if weight.ndim == 4}
    assert kernels and all(torch.equal(generator.get_parameter(name), weight) for name, weight in kernels.items())


def test_a_larger_size_keeps_the_layers_nearest_the_image(tuned):
    old = untrained(shape=(1, 32, 32))
    new = tuned(Donor(old, {}), size="64")
    before, after = ([w for w in net.parameters() if w.ndim == 4] for net in (old.generator, new.engine.averaged))
    assert len(after) > len(before) and all(map(torch.equal, before[-2:], after[-2:]))
    assert "New layers" in new.said


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"width": 16}, "--model.width 8, not 16"),
        ({"network": "dcgan"}, "network fast"),
        ({"family": "distgan"}, "gan"),
    ],
)
def test_settings_that_the_weights_cannot_fit_are_refused(settings, words):
    with pytest.raises(frugan.FruganError, match=words):
        Donor(untrained(), {}).adopted(configure("default", {"model": settings}))


def test_a_run_killed_before_its_first_step_resumes_exactly(trained_run, shapes, tmp_path, monkeypatch):
    def kill(*_):
        raise SystemExit

    whole = frugan.train(shapes, tmp_path / "whole", init=trained_run, **QUICK)
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(starting, "_train", kill)
        frugan.train(shapes, tmp_path / "killed", init=trained_run, **QUICK)
    frugan.resume(tmp_path / "killed", quiet=True)
    assert (tmp_path / "killed/model.safetensors").read_bytes() == (tmp_path / "whole/model.safetensors").read_bytes()
    assert whole.facts["fine_tuned"]["images"] == frugan.load(trained_run).facts["images"]


@pytest.mark.parametrize(("preset", "part"), [("cyclegan", "critics"), ("distgan", "encoder")])
def test_other_families_pass_on_all_their_networks(tmp_path, tuned, preset, part):
    images = np.random.default_rng(0).integers(0, 255, (16, 16, 16), dtype=np.uint8)
    np.savez(tmp_path / "two.npz", images=images, labels=np.arange(16) % 2)
    frugan.train(tmp_path / "two.npz", tmp_path / "run", preset=preset, model={"width": 4}, **QUICK | {"steps": 1})
    said = tuned(Donor.open(tmp_path / "run"), ["0", "1"], 3, preset).said
    assert "Reused all of the generator" in said and f"Reused all of the {part}" in said


def test_a_fine_tuned_model_says_what_its_filter_cannot_see(trained_run, shapes, tmp_path, capsys):
    run, file = str(tmp_path / "run"), str(trained_run / "model.safetensors")
    main(["train", str(shapes), "--out", run, "--init", file, "--steps", "1", "--no-scoring"])
    capsys.readouterr()
    main(["sample", run, "--count", "1", "--out", str(tmp_path / "a.npz")])
    assert "the model that it started from" in capsys.readouterr().out
    main(["export", run, "--out", str(tmp_path / "hub")])
    assert "the model that it started from" in (tmp_path / "hub/README.md").read_text()
    shared = [*(tmp_path / "run").glob("*.*"), *(tmp_path / "hub").iterdir()]
    assert not any(str(trained_run).encode() in path.read_bytes() for path in shared)
    assert not (tmp_path / "hub/samples.png").exists()
