import math

import pytest
import torch
from garments import noise
from torch_fidelity.metric_isc import isc_features_to_metric

from frugan.metrics import count_modes, fcn_scores, inception_score


def test_inception_score_agrees_with_torch_fidelity():
    logits = 3 * noise(5000, 10)
    for splits, tolerance in ((1, 1e-9), (10, 2e-3)):
        wanted = isc_features_to_metric(logits, splits)["inception_score_mean"]
        assert inception_score(logits, splits) == pytest.approx(wanted, rel=tolerance)


def test_modes():
    every = torch.cartesian_prod(*[torch.arange(10)] * 3)
    assert count_modes(every) == pytest.approx((1000, 0))
    assert count_modes(every[:250].repeat(3, 1)) == pytest.approx((250, math.log(4)))


def test_fcn_scores_skip_unlabelled_pixels_and_absent_classes():
    true, predicted = torch.tensor([[[0, 0, 0, 1, -100]]]), torch.tensor([[[0, 0, 1, 1, 2]]])
    assert fcn_scores(true, predicted, 3) == pytest.approx((3 / 4, (2 / 3 + 1) / 2, (2 / 3 + 1 / 2) / 2))
