"""Small critics, and the worked cases, for tests of the objective."""

import json
from pathlib import Path

import pytest
import torch
from torch import nn

CASES = {case["id"]: case for case in json.loads(Path(__file__).with_name("golden.json").read_text("utf-8"))["cases"]}
LOSS_NAMES = {"standard_ns": "standard", "standard_sat": "saturating"}


def golden(prefix, *, without=()):
    """Run a test on each worked case whose id starts with ``prefix``, as (the id's parts, inputs, expected)."""
    chosen = [case for name, case in CASES.items() if name.startswith(prefix) and not name.endswith(without)]
    assert chosen
    values = [pytest.param(case["id"].split("/"), case["inputs"], case["expected"], id=case["id"]) for case in chosen]
    return pytest.mark.parametrize(("parts", "inputs", "expected"), values)


def close(found, expected, tolerance=1e-10):
    found = torch.as_tensor(found, dtype=torch.float64).detach().flatten()
    expected = torch.as_tensor(expected, dtype=torch.float64).detach().flatten()
    torch.testing.assert_close(found, expected, atol=tolerance, rtol=0)


def pixels(*batches):
    """Numbers as images of one pixel. Several batches are interleaved, which makes them each other's neighbours."""
    return torch.tensor(batches, dtype=torch.float64).T.reshape(-1, 1, 1, 1)


def scalar_critic(images, heads, labels=None):
    """A pixel is its own logit; a pair goes through the worked cases' comparator."""
    values = images.flatten(2)
    if values.shape[2] == 1:
        return values
    x, y = values.split(1, 2)
    return 0.8 * x - 0.5 * y + 0.3 * x * y + 0.1


def images(batch, channels=3, height=8, width=8, dtype=torch.float64):
    return (2 * torch.rand(batch, height, width, channels, dtype=dtype) - 1).permute(0, 3, 1, 2)


class SmallCritic(nn.Module):
    """A nonlinear patch critic that keeps a record of its calls."""

    def __init__(self, adversary, channels=3):
        super().__init__()
        self.trunk = nn.Conv2d(channels * adversary.arity, 4, 4, 4, dtype=torch.float64)
        self.heads = nn.Parameter(torch.randn(adversary.num_heads, 4, dtype=torch.float64))
        self.calls = []

    def forward(self, images, heads, labels=None):
        self.calls.append((images, heads, labels))
        features = self.trunk(images.flatten(0, 1)).tanh().flatten(2).unflatten(0, images.shape[:2])
        return (features * self.heads[heads][:, None, :, None]).sum(2)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)
