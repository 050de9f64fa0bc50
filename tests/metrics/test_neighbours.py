import pytest
import torch
from garments import noise
from torch_fidelity.metric_prc import calculate_precision_recall_full

from frugan.errors import FruganError
from frugan.metrics import distances, overlap


@pytest.mark.parametrize("block", [37, 1024])
def test_precision_and_recall_agree_with_torch_fidelity(monkeypatch, block):
    monkeypatch.setattr(distances, "BLOCK", block)
    real, fake = noise(200, 8), noise(150, 8, seed=1) * 0.8 + 0.6
    wanted = calculate_precision_recall_full(fake, real, neighborhood=5)
    assert overlap(real, fake)[:2] == pytest.approx(wanted)
    assert overlap(real + 1000, fake + 1000)[:2] == pytest.approx(wanted)


def test_all_four_on_a_line():
    # The real balls are (-1, 1), (0, 2), (1, 5) and (3, 17); the fake ones end at 0.25 and at 39.25.
    real, fake = torch.tensor([[0.0], [1], [3], [10]]), torch.tensor([[0.5], [0.75], [20]])
    assert overlap(real, fake, neighbours=1) == pytest.approx((2 / 3, 3 / 4, 4 / 3, 2 / 4))


def test_too_few_for_the_neighbours():
    with pytest.raises(FruganError, match="at least 6"):
        overlap(noise(5, 4), noise(50, 4))
