import pytest
from garments import IMAGES, blurred, noise

from frugan.metrics import COLLAPSED, relative_variety

REAL, FRESH = IMAGES[:500], IMAGES[500:]


def test_fresh_and_blurry_samples_vary():
    assert relative_variety(REAL, FRESH) == pytest.approx(1, abs=0.15)
    assert relative_variety(REAL, blurred(FRESH, 2)) > 1.5 * COLLAPSED


@pytest.mark.parametrize("pictures", [1, 10])
def test_a_few_pictures_with_a_little_noise_are_a_collapse(pictures):
    samples = FRESH[:pictures].repeat(200 // pictures, 1, 1, 1) + 0.03 * noise(200, 1, 28, 28)
    assert relative_variety(REAL, samples) < COLLAPSED
