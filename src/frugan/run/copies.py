"""A run's copy filter. It is stored as thumbnails, so that sampling does not need the training data."""

from collections.abc import Callable
from dataclasses import asdict
from functools import cache
from pathlib import Path

import torch
from torch import Tensor

from frugan.metrics import Calibration, CopyDetector
from frugan.metrics.copies import FEWEST
from frugan.metrics.images import thumbnails
from frugan.metrics.matching import SIDE
from frugan.run.material import Material
from frugan.stored import fetch, store


def prepared_detector(path: Path, material: Material) -> CopyDetector | None:
    """The detector stored at ``path``, which is first calibrated if need be. Too few images have none."""
    if len(material.train) < FEWEST:
        return None
    if path.exists():
        return _stored_detector(path)
    greys = thumbnails(material.unit(material.train), SIDE).mean(1, keepdim=True)
    groups = torch.tensor(material.train.groups)
    detector = CopyDetector(greys, material.unit(material.held), groups.numpy())
    store(path, "copy filter", {"greys": greys, "groups": groups}, {"calibration": asdict(detector.calibration)})
    return detector


def stored_filter(path: Path) -> Callable[[Tensor], Tensor] | None:
    """Flags copies by the detector at ``path``, which is opened on first use."""
    detector = cache(lambda: _stored_detector(path))
    return (lambda images: detector().flags(images)) if path.exists() else None


def _stored_detector(path: Path) -> CopyDetector:
    tensors, facts = fetch(path, "copy filter")
    calibration = Calibration(**facts["calibration"])
    return CopyDetector(tensors["greys"], groups=tensors["groups"].numpy(), calibration=calibration)
