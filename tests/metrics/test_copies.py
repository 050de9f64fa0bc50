import json
from dataclasses import asdict

import pytest
import torch
import torch.nn.functional as F
from garments import IMAGES, blurred, noise

from frugan.errors import FruganError
from frugan.metrics import Calibration, CopyDetector

TRAIN, HELD, FRESH = IMAGES[:400], IMAGES[400:700], IMAGES[700:]


@pytest.fixture(scope="module")
def detector():
    return CopyDetector(TRAIN, HELD)


def shifted(images):
    return F.pad(images, (2, 0, 0, 1), value=-1)[:, :, 1:, :-2]


@pytest.mark.parametrize(
    "disguise",
    [
        lambda x: x,
        lambda x: x.flip(2),
        lambda x: x.rot90(1, (2, 3)),
        lambda x: blurred(x, 0.6),
        lambda x: F.interpolate(x, 96, mode="bicubic").expand(-1, 3, -1, -1),
        lambda x: shifted(x.flip(3)) * 0.8 + 0.1 + 0.05 * noise(*x.shape),
    ],
)
def test_disguised_copies_are_found_and_traced(detector, disguise):
    copies = disguise(TRAIN[:100])
    assert detector.flags(copies).sum() >= 95
    assert (detector.nearest(copies).indices == torch.arange(100)).sum() >= 95


def test_fresh_blurry_and_average_images_are_not_copies(detector):
    averages = torch.stack([TRAIN[label::10].mean(0) for label in range(10)])
    assert detector.flags(FRESH).float().mean() <= 0.02
    assert detector.flags(blurred(FRESH, 1.5)).float().mean() <= 0.02
    assert not detector.flags(torch.cat([averages, torch.zeros(1, 1, 28, 28)])).any()


def test_an_image_saved_many_times_is_still_found_and_spoils_no_calibration(detector):
    repeated = CopyDetector(torch.cat([TRAIN, TRAIN[:5].repeat(30, 1, 1, 1), TRAIN.flip(3)]))
    assert repeated.flags(TRAIN[:5] + 0.05 * noise(5, 1, 28, 28)).all()
    assert repeated.calibration.threshold > 0.8 * detector.calibration.threshold


def test_slices_of_one_subject_do_not_hide_each_other():
    slices = TRAIN[:40].repeat_interleave(10, 0) + 0.2 * noise(400, 1, 28, 28)
    grouped = CopyDetector(slices, groups=[f"subject {row // 10}" for row in range(400)])
    assert grouped.flags(TRAIN[:40]).sum() >= 36
    assert grouped.calibration.repeat_rate < 0.02


def test_a_stored_calibration_and_any_batching_give_the_same_flags(detector):
    stored = Calibration(**json.loads(json.dumps(asdict(detector.calibration))))
    again, images = CopyDetector(TRAIN, calibration=stored), IMAGES[380:420]
    assert torch.cat([again.flags(part) for part in (images[:0], *images.split(7))]).equal(detector.flags(images))
    assert (stored.held_out, stored.left_out) == (300, 0)


def test_the_smallest_sets():
    small = CopyDetector(TRAIN[:10], groups=[0] * 10)
    assert small.flags(TRAIN[:10]).all()
    with pytest.raises(FruganError, match="at least 10"):
        CopyDetector(TRAIN[:9])
