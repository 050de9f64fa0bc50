import numpy as np
import pytest
import torch
from PIL import Image

from frugan.build.networks import build_generator
from frugan.cli import main
from frugan.config import Config
from frugan.config.model import ModelConfig
from frugan.data import Intensity
from frugan.model import Model
from frugan.run.folder import RunFolder, Source

SETTINGS = ModelConfig(family="cyclegan", network="cyclegan", width=2)


def saved_model(folder, channels=3, intensity=Intensity(), settings=SETTINGS):
    torch.manual_seed(0)
    shape = (channels, 16, 16)
    model = Model(build_generator(settings, shape, 0).eval(), settings, shape, intensity)
    model.save(folder / "model.safetensors")
    return model


def picture(path, shape=(16, 16, 3), dtype=np.uint8):
    pixels = np.random.default_rng(len(path.name)).integers(0, 256, shape).astype(dtype)
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)
    return pixels


def translate(folder, images, *options):
    main(["translate", str(folder), str(folder / images), "--out", str(folder / "out"), "--device", "cpu", *options])
    files = sorted(path for path in (folder / "out").rglob("*") if path.is_file())
    return {path.relative_to(folder / "out").as_posix(): np.array(Image.open(path)) for path in files}


def assert_translated(result, model, pixels, domain, low=0, high=255):
    unit = torch.tensor((np.atleast_3d(pixels) - float(low)) / (high - low) * 2 - 1).float().permute(2, 0, 1)[None]
    expected = (model.generate(unit, torch.tensor([domain]))[0].permute(1, 2, 0).numpy() + 1) / 2 * (high - low) + low
    np.testing.assert_allclose(np.atleast_3d(result), expected, atol=0.51)


def test_folders_choose_the_direction_and_images_keep_size_and_name(tmp_path):
    model = saved_model(tmp_path)
    a, b = picture(tmp_path / "in/testA/v1.2.bmp", (37, 22, 3)), picture(tmp_path / "in/testB/é.png", (3, 5, 3))
    results = translate(tmp_path, "in")
    assert list(results) == ["testA/v1.2.png", "testB/é.png"]
    assert_translated(results["testA/v1.2.png"], model, a, 0)
    assert_translated(results["testB/é.png"], model, b, 1)


@pytest.mark.parametrize(
    ("images", "options", "name", "domain"),
    [
        ("in/trainB", [], "b.png", 1),
        ("in/trainB/b.png", [], "b.png", 1),
        ("in", ["--to", "a"], "trainB/b.png", 1),
        ("in/trainB", ["--to", "B"], "b.png", 0),
    ],
)
def test_one_direction(tmp_path, images, options, name, domain):
    model = saved_model(tmp_path)
    picture(tmp_path / "in/trainA/other.png")
    pixels = picture(tmp_path / "in/trainB/b.png")
    results = translate(tmp_path, images, *options)
    assert list(results) == [name]
    assert_translated(results[name], model, pixels, domain)


def test_a_subfolder_named_by_a_letter_does_not_turn_the_direction(tmp_path):
    model = saved_model(tmp_path)
    pixels = picture(tmp_path / "testB/a/x.png")
    assert_translated(translate(tmp_path, "testB")["a/x.png"], model, pixels, 1)


def test_a_model_is_taken_by_its_hub_name(tmp_path, monkeypatch):
    model, pixels, asked = saved_model(tmp_path), picture(tmp_path / "testA/x.png"), []

    def download(name, file, revision):
        asked.append((name, revision))
        return tmp_path / file

    monkeypatch.setattr("frugan.run.opening.hub_download", download)
    main(["translate", "hf://owner/name@v1", str(tmp_path / "testA"), "--out", str(tmp_path / "out"), "--device=cpu"])
    assert asked == [("owner/name", "v1")]
    assert_translated(np.array(Image.open(tmp_path / "out/x.png")), model, pixels, 0)


def test_translations_are_not_written_among_the_training_images(tmp_path, capsys):
    run, data = RunFolder(tmp_path / "run"), tmp_path / "data"
    run.private.mkdir(parents=True)
    run.describe(Config(), Source(str(data), ""))
    saved_model(run.path)
    picture(data / "testA/x.png")
    with pytest.raises(SystemExit):
        main(["translate", str(run.path), str(data / "testA"), "--out", str(data / "trainB/more")])
    assert "would be read as real" in capsys.readouterr().err
    assert not (data / "trainB").exists()


def test_deep_images_stay_in_their_units(tmp_path):
    model = saved_model(tmp_path, 1, Intensity(0, 4000, "uint16"))
    pixels = picture(tmp_path / "in/scan.png", (20, 18), np.uint16)
    result = translate(tmp_path, "in", "--to", "B")["scan.png"]
    assert result.dtype == np.uint16
    assert_translated(result, model, pixels, 0, high=4000)


def test_grey_and_opaque_files_equal_plain_colour_and_shared_stems_stay_apart(tmp_path):
    saved_model(tmp_path)
    grey = Image.fromarray(picture(tmp_path / "in/x.bmp", (9, 12)))
    grey.convert("RGB").save(tmp_path / "in/X.png")
    grey.convert("RGBA").save(tmp_path / "in/y.png")
    results = translate(tmp_path, "in", "--to", "A")
    assert sorted(results) == ["X.png.png", "x.bmp.png", "y.png"]
    assert all(np.array_equal(result, results["y.png"]) for result in results.values())


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ({}, [], "give --to A or --to B"),
        ({}, ["--to", "C"], "--to must be A or B"),
        ({"channels": 1}, ["--to", "A"], "has 3 channels"),
        ({"intensity": Intensity(0, 4000, "uint16")}, ["--to", "A"], "different units"),
        ({"settings": ModelConfig(network="tiny")}, ["--to", "A"], "not a CycleGAN"),
    ],
)
def test_refusals_write_nothing(tmp_path, capsys, model, options, message):
    saved_model(tmp_path, **model)
    picture(tmp_path / "in/x.png")
    with pytest.raises(SystemExit):
        translate(tmp_path, "in", *options)
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_earlier_results_are_never_overwritten(tmp_path, capsys):
    saved_model(tmp_path)
    picture(tmp_path / "testA/x.png")
    translate(tmp_path, "testA")
    with pytest.raises(SystemExit):
        translate(tmp_path, "testA")
    assert "never overwritten" in capsys.readouterr().err
