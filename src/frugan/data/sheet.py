"""Many images as one picture."""

import math
from pathlib import Path

import torch
from PIL import Image
from torch import Tensor

from frugan.errors import FruganError

GAP = 2
SMALLEST_TILE = 64


def contact_sheet(unit_images: Tensor, columns: int | None = None) -> Image.Image:
    """An RGB grid of ``[N, C, H, W]`` images in [-1, 1], row by row. Tiny images are enlarged by a whole factor."""
    shares = (unit_images.detach().cpu().float().nan_to_num().clamp(-1, 1) + 1) / 2
    count, channels, height, width = shares.shape
    if channels == 4:
        shares = torch.lerp(torch.ones(()), shares[:, :3], shares[:, 3:])
    tiles = (shares * 255).round().to(torch.uint8).expand(-1, 3, -1, -1).permute(0, 2, 3, 1).contiguous().numpy()
    columns = columns or max(1, math.ceil(math.sqrt(count)))
    zoom = math.ceil(SMALLEST_TILE / max(height, width))
    across, down = width * zoom + GAP, height * zoom + GAP
    sheet = Image.new("RGB", (columns * across + GAP, math.ceil(count / columns) * down + GAP), "white")
    for index, tile in enumerate(tiles):
        row, column = divmod(index, columns)
        enlarged = Image.fromarray(tile).resize((width * zoom, height * zoom), Image.Resampling.NEAREST)
        sheet.paste(enlarged, (column * across + GAP, row * down + GAP))
    return sheet


def require_sheet_name(path: Path) -> None:
    """Refuse a name that `save_sheet` could not use, so that a command can do so before its work."""
    if path.exists() or path.suffix.lower() != ".png":
        raise FruganError(f"--sheet needs the name of a .png file that does not exist yet, not {path}")


def save_sheet(sheet: Image.Image, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("xb") as file:
        sheet.save(file, "PNG")
