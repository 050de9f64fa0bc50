"""A model's samples on disk: as files, as an npz, as one grid or as an animation."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from PIL import Image, PngImagePlugin
from torch import Tensor

from frugan.atomic import replacing, require_free
from frugan.data import contact_sheet, require_unused, write
from frugan.data.sheet import SMALLEST_TILE
from frugan.data.writer import SYNTHETIC
from frugan.errors import FruganError
from frugan.model import FRAMES, Drawn, Model

ANIMATIONS = (".gif", ".webp")
MOST_PIXELS = 2**26
"""In a grid, or in all the frames of an animation. Both are put together in memory."""
FRAME_MILLISECONDS = 80
_EXIF_DESCRIPTION = 0x010E


@dataclass
class Tally:
    """What became of the images, or in an animation of the loops."""

    requested: int
    written: int = 0
    redrawn: int = 0
    """How many were drawn again because the first draw was a copy."""


def save_samples(
    model: Model,
    out: Path,
    count: int | None = None,
    *,
    progress: Callable[[int, int], object] = lambda done, total: None,
    **options: Any,
) -> Tally:
    """Write ``count`` samples, or as many as are no copies, in the form that the suffix of ``out`` names.

    ``options`` are those of `Model.draw`. ``progress`` is called with the number written and ``count``.
    """
    suffix = out.suffix.lower()
    animated = suffix in ANIMATIONS
    pictured = animated or suffix == ".png"
    most = MOST_PIXELS // (max(*model.shape[1:], SMALLEST_TILE) ** 2 * (FRAMES if animated else 1))
    tally = Tally(min(16 if animated else 64, most) if count is None else count)
    if pictured:
        require_free(out)
        if tally.requested > most:
            raise FruganError(f"one {suffix} holds at most {most:,} of this model's images; for more, name a folder")
    elif suffix in (".jpg", ".jpeg", ".tif", ".tiff", ".mp4", ".pdf", ".svg"):
        raise FruganError(f"--out must be a folder, a .npz, a .png grid, or a .gif or .webp animation, not {out.name}")
    else:
        require_unused(out)

    def counted(parts: Iterable[Drawn]) -> Iterator[Drawn]:
        for part in parts:
            tally.redrawn += part.redrawn
            if len(part.images):
                tally.written += 1 if animated else len(part.images)
                yield part
            progress(tally.written, tally.requested)

    drawn = counted((model.walk if animated else model.draw)(tally.requested, **options))
    if pictured:
        if parts := list(drawn):
            _save_picture(_frames(parts) if animated else [_grid(parts)], out)
    elif (first := next(drawn, None)) is not None:
        batches = (
            (model.to_source(part.images), None if part.labels is None else part.labels.numpy())
            for parts in ([first], drawn)
            for part in parts
        )
        write(batches, out, count=tally.requested, classes=model.classes, synthetic=True)
    return tally


def _by_class(labels: list[Tensor | None], count: int) -> Tensor:
    present = [label for label in labels if label is not None]
    return torch.cat(present).argsort(stable=True) if present else torch.arange(count)


def _grid(parts: list[Drawn]) -> Image.Image:
    images = torch.cat([part.images for part in parts])
    return contact_sheet(images[_by_class([part.labels for part in parts], len(images))])


def _frames(loops: list[Drawn]) -> list[Image.Image]:
    order = _by_class([None if loop.labels is None else loop.labels[:1] for loop in loops], len(loops)).tolist()
    return [contact_sheet(torch.stack([loops[index].images[frame] for index in order])) for frame in range(FRAMES)]


def _save_picture(frames: list[Image.Image], out: Path) -> None:
    text, exif = PngImagePlugin.PngInfo(), Image.Exif()
    text.add_text("Description", SYNTHETIC)
    exif[_EXIF_DESCRIPTION] = SYNTHETIC
    looping = {"save_all": True, "append_images": frames[1:], "duration": FRAME_MILLISECONDS, "loop": 0}
    options: dict[str, dict[str, Any]] = {
        ".png": {"pnginfo": text},
        ".gif": {"comment": SYNTHETIC, **looping},
        ".webp": {"exif": exif, "quality": 90, **looping},
    }
    out.parent.mkdir(parents=True, exist_ok=True)
    with replacing(out) as scratch:
        frames[0].save(scratch, **options[out.suffix.lower()])
        require_free(out)
