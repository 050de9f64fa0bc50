import json
from pathlib import Path

import pytest
import torch


@pytest.fixture
def golden():
    """A case's inputs and expected values, as float64 tensors."""
    cases = {case["id"]: case for case in json.loads((Path(__file__).parents[1] / "golden.json").read_text())["cases"]}

    def case(name):
        return [
            {key: torch.tensor(value, dtype=torch.float64) for key, value in cases[name][side].items()}
            for side in ("inputs", "expected")
        ]

    return case
