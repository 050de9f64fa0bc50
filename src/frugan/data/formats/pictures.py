"""Ordinary image files, through Pillow."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np
from PIL import ExifTags, Image, ImageOps

from frugan.data import limits
from frugan.data.files import File
from frugan.data.parts import Frame, Part, Size, as_pixels

SUFFIXES = (".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".webp", ".bmp", ".gif", ".avif", ".jp2", ".pgm", ".ppm", ".pbm")
# A file is read by its content, whatever its suffix, but only as one of these: Pillow runs other programs for some.
FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF", "JPEG2000", "PPM", "AVIF")


def open_picture(stream: object) -> Image.Image:
    Image.init()
    return Image.open(stream, formats=[name for name in FORMATS if name in Image.OPEN])  # type: ignore[arg-type]


def probe(file: File) -> list[Part]:
    with file.open() as stream, open_picture(stream) as image:
        limits.require_pixels(image.height, image.width)
        # A PNG's own getexif decodes the whole image to look for late chunks.
        turned = Image.Image.getexif(image).get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
        shape = image.size if turned else (image.height, image.width)
        dtype, channels, alpha = describe(image)
        return [Part(file.name, image.format or "", 1, shape, dtype, channels, partial(_frames, file), alpha)]


def describe(image: Image.Image) -> tuple[np.dtype, int, bool]:
    """The type, channels and alpha of what `decode` will give."""
    if layout := _deep_colour(image):
        return np.dtype(np.uint16), 1 if layout == "LA" else 3, layout != "RGB"
    if image.mode.startswith("I;16") or (image.mode == "I" and image.format == "PPM"):
        return np.dtype(np.uint16), 1, False
    if image.mode in ("I", "F"):
        return np.dtype(np.int32 if image.mode == "I" else np.float32), 1, False
    grey = image.mode in ("1", "L", "LA")
    if image.mode == "P":
        palette = np.reshape(image.getpalette() or [], (-1, 3))
        used = palette[np.flatnonzero(image.histogram()[: len(palette)])]
        grey = bool((used == used[:, :1]).all())
    return np.dtype(np.uint8), 1 if grey else 3, image.has_transparency_data


def decode(image: Image.Image) -> np.ndarray:
    """The current frame, upright, ``[H, W, C]``."""
    dtype, channels, alpha = describe(image)
    ImageOps.exif_transpose(image, in_place=True)
    if dtype != np.uint8:
        return as_pixels(np.asarray(image).astype(dtype, copy=False))
    mode = ("L" if channels == 1 else "RGB") + "A" * alpha
    return as_pixels(np.asarray(image if image.mode == mode else image.convert(mode)))


def _deep_colour(image: Image.Image) -> str | None:
    """The channels of a 16-bit PNG that Pillow would cut to 8 bits."""
    layout = image.tile[0].args if image.format == "PNG" and image.tile else None  # type: ignore[attr-defined]
    return layout.removesuffix(";16B") if layout in ("RGB;16B", "RGBA;16B", "LA;16B") else None


def _unpack(file: File, layout: str) -> np.ndarray:
    with file.open() as stream, open_picture(stream) as image:
        image.tile = [tile._replace(args=layout) for tile in image.tile]  # type: ignore[attr-defined]
        return np.asarray(ImageOps.exif_transpose(image)).astype(np.uint16)


def _frames(file: File, size: Size) -> Iterator[Frame]:
    with file.open() as stream, open_picture(stream) as image:
        layout = _deep_colour(image)
        if layout is None:
            # JPEG can decode at 1/2 to 1/8 scale. Three times the target leaves the filter its work.
            shrink = min(image.size) / (3 * max(size))
            if shrink >= 2:
                image.draft(None, (math.ceil(image.width / shrink), math.ceil(image.height / shrink)))
            pixels = decode(image)
        elif layout == "LA":
            octets = _unpack(file, "RGBA")
            pixels = octets[..., ::2] << 8 | octets[..., 1::2]
        else:
            # Pillow keeps the high byte of each value; told the other byte order, it keeps the low one.
            pixels = _unpack(file, f"{layout};16B") << 8 | _unpack(file, f"{layout};16L")
    yield Frame(pixels)
