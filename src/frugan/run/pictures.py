"""Grids of samples. Those outside ``private/`` never show a copy of a training image."""

from pathlib import Path

import torch
from PIL import Image, ImageDraw
from torch import Tensor

from frugan.atomic import replacing
from frugan.data import contact_sheet
from frugan.model import Model
from frugan.run.folder import RunFolder
from frugan.run.material import Material
from frugan.run.scoring import at_most, outputs

STRIP = 8
"""The samples that are kept from each scored checkpoint, to show progress."""
MOST_CLASSES = 20


def save_sheet(images: Tensor, path: Path, columns: int | None = None) -> None:
    with replacing(path) as scratch:
        contact_sheet(images, columns).save(scratch, "PNG", compress_level=1)


def filled(model: Model, count: int, label: str | None = None) -> Tensor:
    """``count`` tiles of filtered samples, blank where the generator would not stop copying."""
    images = torch.cat([part.images for part in model.draw(count, label=label)])
    return torch.cat([images, torch.zeros(count - len(images), *model.shape)])


def draw_grid(model: Model, material: Material, folder: RunFolder) -> Tensor | None:
    """Write ``samples.png``, with a row for each class, and return `STRIP` of its tiles if they may be shared."""
    if model.settings.family == "cyclegan":
        _draw_translations(model, material, folder)
        return None
    if 1 < len(model.classes) <= MOST_CLASSES:
        columns = STRIP * max(1, 4 // len(model.classes))
        tiles = torch.cat([filled(model, columns, name) for name in model.classes])
    else:
        tiles = filled(model, STRIP * (8 if max(model.shape) <= 128 else 2))
    if model.copies is None:
        _keep_private(tiles, folder, "samples.png", "With so few images, samples may be copies")
        return None
    save_sheet(tiles, folder.samples, STRIP)
    return tiles[torch.linspace(0, len(tiles) - 1, STRIP).long()]


def _draw_translations(model: Model, material: Material, folder: RunFolder) -> None:
    """A translation keeps its input's layout, such as a patient's anatomy."""
    inputs = at_most(material.train, 2 * STRIP, evenly=True)
    pairs = torch.stack([material.unit(inputs)[:], outputs(model, material, inputs, len(inputs), 0)], 1)
    _keep_private(pairs.flatten(0, 1), folder, "translations.png", "Translations show your images")


def _keep_private(tiles: Tensor, folder: RunFolder, name: str, reason: str) -> None:
    """Put the grid in ``private/``, and in ``samples.png`` only a card that points to it."""
    save_sheet(tiles, folder.private / name, STRIP)
    card = Image.new("RGB", (520, 70), "white")
    ImageDraw.Draw(card).text((12, 12), f"{reason},\nso they are in private/{name}", "black", font_size=18)
    with replacing(folder.samples) as scratch:
        card.save(scratch, "PNG")
