"""What an exported model says about itself, as plain data."""

from dataclasses import asdict
from typing import Any

from frugan.data.writer import SYNTHETIC
from frugan.model import Model


def description(model: Model) -> dict[str, Any]:
    """All that a program without frugan needs to use the generator and to read its output."""
    intensity, translates = model.intensity, model.settings.family == "cyclegan"
    rounded = "" if intensity.dtype.startswith("float") else ", rounded"
    return {
        "family": model.settings.family,
        "shape": model.shape,
        "latent": None if translates else model.settings.latent,
        "classes": model.classes,
        "class_counts": model.class_counts,
        "intensity": asdict(intensity),
        "to_source": f"{intensity.low!r} + (output + 1) / 2 * {intensity.high - intensity.low!r}{rounded}",
        "copy_rate": model.facts.get("copy_rate"),
        "fine_tuned": bool(model.facts.get("fine_tuned")),
        "cautions": model.cautions(),
        "synthetic": SYNTHETIC,
    }
