import pytest
import torch
import torch.nn.functional as F
from garments import IMAGES, blurred, noise

from frugan.metrics import find_leaks
from frugan.metrics.orientation import views

REAL, FRESH = IMAGES[:600], IMAGES[600:]


def flagged(leaks):
    return [kind for kind, leak in leaks.items() if leak.verdict == "leaks"]


def test_views_are_those_of_the_turned_images():
    images = noise(2, 3, 32, 32)
    turned = [side.rot90(turn, (2, 3)) for side in (images, images.flip(3)) for turn in range(4)]
    torch.testing.assert_close(views(images), torch.stack([views(x)[:, 0] for x in turned], 1), atol=1e-4, rtol=0)


@pytest.mark.parametrize(
    ("kind", "plant"),
    [
        ("rotated", lambda x: torch.cat([part.rot90(1 + turn, (2, 3)) for turn, part in enumerate(x.chunk(3))])),
        ("shifted", lambda x: F.pad(x, (3, 0, 0, 0))[..., :-3]),
        ("cut out", lambda x: x * F.pad(torch.zeros(14, 14), (10, 4, 3, 11), value=1)),
    ],
)
def test_a_planted_share_is_read_back(kind, plant):
    leaks = find_leaks(REAL, torch.cat([plant(FRESH[:120]), FRESH[120:]]))
    assert flagged(leaks) == [kind]
    assert 0.2 <= leaks[kind].rate <= 0.4


def test_mirrored_shoes_are_flipped():
    shoes = IMAGES[torch.isin(torch.arange(1000) % 10, torch.tensor([5, 7, 9]))]
    leaks = find_leaks(shoes[:200], torch.cat([shoes[200:230].flip(3), shoes[230:]]))
    assert flagged(leaks) == ["flipped"]
    assert 0.2 <= leaks["flipped"].rate <= 0.4


@pytest.mark.parametrize("samples", [FRESH, blurred(FRESH, 1.5), noise(400, 1, 28, 28).tanh()])
def test_fresh_blurry_and_formless_samples_raise_no_alarm(samples):
    assert flagged(find_leaks(REAL, samples)) == []


def test_data_without_an_orientation_cannot_tell():
    leaks = find_leaks(noise(300, 4, 24, 40).tanh(), noise(100, 4, 24, 40, seed=1).tanh())
    assert [(leaks[kind].verdict, leaks[kind].rate) for kind in ("rotated", "flipped")] == [("cannot tell", None)] * 2


def test_objects_that_are_centred_a_little_loosely_are_not_shifted():
    centred = F.pad(F.avg_pool2d(noise(400, 1, 20, 20), 5, 1).mul(2).add(0.5).tanh(), (8,) * 4, value=-1)
    assert "shifted" not in flagged(find_leaks(centred[:200], centred[200:].roll(2, 3)))
    assert "shifted" in flagged(find_leaks(centred[:200], centred[200:].roll(4, 3)))
