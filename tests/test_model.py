import numpy as np
import pytest
import safetensors.torch
import torch
from model_tools import flagging, untrained

import frugan
from frugan import stored
from frugan.data import Intensity
from frugan.errors import FruganError
from frugan.model import FRAMES


@pytest.fixture
def file(tmp_path):
    untrained("ab").save(tmp_path / "model.safetensors")
    return tmp_path / "model.safetensors"


def test_a_saved_model_draws_the_same_images(file):
    loaded = frugan.load(file, "cpu")
    assert loaded.classes == ("a", "b")
    assert np.abs(loaded.sample(9).astype(int) - untrained("ab").sample(9)).max() <= 1
    assert isinstance(loaded.generator, torch.nn.Module)


@pytest.mark.parametrize("kept", [0, 0.001, 0.02, 0.5, 0.9999])
def test_a_cut_file_is_refused(file, kept):
    whole = file.read_bytes()
    file.write_bytes(whole[: int(len(whole) * kept)])
    with pytest.raises(FruganError, match="cut short"):
        frugan.load(file)


@pytest.mark.parametrize("save", [safetensors.torch.save_file, torch.save])
def test_a_foreign_file_is_refused(file, save):
    save({"weight": torch.zeros(3)}, file)
    with pytest.raises(FruganError, match="another program"):
        frugan.load(file)


def test_a_later_format_asks_for_an_upgrade(file, monkeypatch):
    with monkeypatch.context() as later:
        later.setattr(stored, "FORMAT_VERSION", stored.FORMAT_VERSION + 1)
        untrained().save(file)
    with pytest.raises(FruganError, match="upgrade frugan"):
        frugan.load(file)


def test_weights_must_match_their_description(file):
    tensors, facts = stored.fetch(file, "model")
    stored.store(file, "model", tensors, facts | {"shape": [3, 16, 16]})
    with pytest.raises(FruganError, match="damaged"):
        frugan.load(file)


@pytest.mark.parametrize("copies", [None, flagging(0.3)])
def test_a_seeds_image_does_not_depend_on_the_count(copies):
    model = untrained("abc", intensity=Intensity(-1, 1, "float32"))
    model.copies = copies
    many = model.sample(150, seed=3)
    for count in (1, 7, 65):
        assert np.array_equal(model.sample(count, seed=3), many[:count])
    assert len(np.unique(np.concatenate([many, model.sample(150, seed=4)]), axis=0)) == 300


def test_classes_come_in_the_training_proportions():
    model = untrained("abc", (700, 200, 100))
    for count in (10, 100, 2500):
        assert np.bincount(model.labels(count)).tolist() == [count * 7 // 10, count // 5, count // 10]
    assert torch.cat([part.labels for part in model.draw(100)]).tolist() == model.labels(100).tolist()


def test_a_label_picks_its_class_however_its_accent_is_typed():
    model = untrained(["plain", "cafe\N{COMBINING ACUTE ACCENT}"])
    mixed = model.sample(8)
    chosen = model.sample(8, label="caf\N{LATIN SMALL LETTER E WITH ACUTE}")
    assert (mixed == chosen).all((1, 2, 3)).tolist() == (model.labels(8) == 1).tolist()
    with pytest.raises(FruganError, match="did you mean 'plain'"):
        model.sample(1, label="Plian")
    with pytest.raises(FruganError, match="without classes"):
        untrained().sample(1, label="plain")


def test_16_bit_samples_have_far_more_than_256_levels():
    images = untrained(intensity=Intensity(0, 4095, "uint16")).sample(64)
    assert images.dtype == np.uint16 and images.max() <= 4095
    assert len(np.unique(images)) > 1000


def test_truncation_narrows_the_samples():
    spreads = [untrained().sample(64, truncation=scale).std(0).mean() for scale in (0, 0.5, 1)]
    assert 0 == spreads[0] < spreads[1] < spreads[2]


def test_only_copies_are_redrawn():
    model = untrained()
    model.copies = flagging(0.3)
    (raw,), (filtered,) = model.draw(64, keep_copies=True), model.draw(64)
    copied = model.copies(raw.images)
    assert filtered.redrawn == copied.sum() > 5
    assert torch.equal(filtered.images[~copied], raw.images[~copied])
    assert not model.copies(filtered.images).any()
    model.copies = flagging(1)
    with pytest.raises(FruganError, match="only 0 of 5"):
        model.sample(5)


def test_a_walk_is_a_smooth_loop_with_no_copy():
    model = untrained("ab")
    model.copies = flagging(0.01)
    loops = list(model.walk(12))
    assert sum(loop.redrawn for loop in loops) > 0
    for loop in loops:
        assert len(loop.images) == FRAMES and not model.copies(loop.images).any()
        step, across = ((loop.images - loop.images.roll(n, 0)).abs().mean((1, 2, 3)) for n in (1, FRAMES // 2))
        assert 0 < step.max() < across.min() / 4
