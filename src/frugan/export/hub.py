"""A folder that can be uploaded to the Hugging Face Hub as it is."""

import json
from pathlib import Path

from frugan.atomic import require_free
from frugan.export.card import GRID_FILE, model_card
from frugan.export.description import description
from frugan.model import MODEL_FILE, Model
from frugan.sampling import save_samples


def export_hub(model: Model, out: Path, licence: str | None = None) -> None:
    """Write the model file, its card and ``config.json`` to a new or empty folder.

    A grid of samples goes with them only if the model's filter can vouch that it shows no training image.
    """
    require_free(out, folder=True)
    out.mkdir(parents=True, exist_ok=True)
    if model.copies is not None and model.settings.family != "cyclegan" and not model.facts.get("fine_tuned"):
        save_samples(model, out / GRID_FILE, 64 if max(model.shape) <= 128 else 16)
    card = model_card(model, licence, pictured=(out / GRID_FILE).exists())
    (out / "README.md").write_text(card, "utf-8", errors="backslashreplace")
    (out / "config.json").write_text(json.dumps(description(model), indent=2) + "\n", "utf-8")
    model.save(out / MODEL_FILE)
