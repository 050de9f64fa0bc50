"""TIFF files and stacks: through tifffile, which keeps every depth, and Pillow for the rest, such as LZW and CMYK."""

import math
import struct
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import tifffile
from tifffile import EXTRASAMPLE, PHOTOMETRIC

from frugan.data import limits
from frugan.data.files import File
from frugan.data.formats import pictures
from frugan.data.parts import Frame, Part, Size, as_pixels, stored_type
from frugan.errors import FruganError

# For each orientation tag: whether rows and columns swap, and which axes are then reversed.
TURNS = {2: (0, (1,)), 3: (0, (0, 1)), 4: (0, (0,)), 5: (1, ()), 6: (1, (1,)), 7: (1, (0, 1)), 8: (1, (0,))}


def probe(file: File) -> list[Part]:
    with file.open() as stream:
        tiff = stream.read(2) in (b"II", b"MM")
    if not tiff:
        return pictures.probe(file)
    with file.open() as stream, tifffile.TiffFile(stream) as opened:
        images = _images(opened)
        kinds = {(*_describe(pages[0].keyframe), len(pages)) for pages in images}
        if len(kinds) != 1:
            raise FruganError("its pages differ in depth or channels; save them as separate files")
        first = images[0][0].keyframe
        shape = first.imagelength, first.imagewidth
        swapped, _ = _turn(first)
    dtype, channels, alpha, pages = kinds.pop()
    frames = partial(_frames, file)
    return [
        Part(file.name, "TIFF", len(images), shape[::-1] if swapped else shape, dtype, channels * pages, frames, alpha)
    ]


def _images(opened: tifffile.TiffFile) -> list[list[Any]]:
    """The pages of each image: one, or one for each channel of a microscope's stack. Thumbnails are left out."""
    if not len(opened.pages) or _next_page(opened):
        raise FruganError("it is cut short")
    images = []
    for series in [one for one in opened.series if not one.keyframe.is_reduced] or opened.series:
        if series.is_truncated:
            raise FruganError("it lists only its first page; save it again as an ordinary or OME TIFF")
        pages = list(series)
        axes = series.axes.partition("Y")[0]
        rows = np.arange(len(pages))[:, None]
        if "C" in axes and series.keyframe.samplesperpixel == 1 and math.prod(series.shape[: len(axes)]) == len(pages):
            grid = np.moveaxis(rows.reshape(series.shape[: len(axes)]), axes.index("C"), -1)
            rows = grid.reshape(-1, grid.shape[-1])
        images += [[pages[index] for index in row] for row in rows]
    return images


def _next_page(opened: tifffile.TiffFile) -> int:
    """Where the last page that could be read says another is. tifffile only logs such a break."""
    opened.filehandle.seek(opened.pages.next_page_offset or 0)
    return struct.unpack(opened.tiff.offsetformat, opened.filehandle.read(opened.tiff.offsetsize))[0]


def _turn(page: Any) -> tuple[int, tuple[int, ...]]:
    return TURNS.get(page.tags.valueof("Orientation"), (0, ()))


def _is_plain(page: Any) -> bool:
    """Whether tifffile can decode the page with the codecs installed, and its values need no colour conversion."""
    return (
        page.photometric in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.RGB)
        and page.compression in tifffile.TIFF.DECOMPRESSORS
        and page.predictor in (1, 2)
        and page.bitspersample in (1, 8, 16, 32, 64)
        and not (page.dtype == np.uint8 and EXTRASAMPLE.ASSOCALPHA in page.extrasamples)
    ) or (page.samplesperpixel > 1 and page.dtype != np.uint8 and page.photometric == PHOTOMETRIC.RGB)


def _describe(page: Any) -> tuple[np.dtype, int, bool]:
    limits.require_pixels(page.imagelength, page.imagewidth)
    limits.require_bytes(page.nbytes, limits.FILE_BYTES, "a page")
    dtype = stored_type(page.dtype)
    alpha = dtype in (np.uint8, np.uint16) and tuple(page.extrasamples) in ((1,), (2,))
    if _is_plain(page):
        return dtype, page.samplesperpixel - alpha, alpha
    grey = page.photometric in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE)
    if page.photometric == PHOTOMETRIC.PALETTE:
        return np.dtype(np.uint8), 1 if (page.colormap == page.colormap[0]).all() else 3, alpha
    return dtype if grey else np.dtype(np.uint8), 1 if grey else 3, alpha


def _frames(file: File, _: Size) -> Iterator[Frame]:
    with file.open() as stream, tifffile.TiffFile(stream) as opened:
        images = _images(opened)
        if all(_is_plain(pages[0].keyframe) for pages in images):
            yield from (Frame(np.dstack([_decode(page) for page in pages])) for pages in images)
            return
        with file.open() as again, pictures.open_picture(again) as picture:
            yield from (Frame(np.dstack([_decode_picture(picture, page) for page in pages])) for pages in images)


def _decode(page: Any) -> np.ndarray:
    key = page.keyframe
    values = page.asarray(maxworkers=1).reshape(key.shape)
    pixels = as_pixels(np.moveaxis(values, 0, 2) if key.axes == "SYX" else values)
    swapped, reversed_axes = _turn(key)
    pixels = np.flip(pixels.swapaxes(0, 1) if swapped else pixels, reversed_axes)
    return ~pixels if key.photometric == PHOTOMETRIC.MINISWHITE and pixels.dtype.kind != "f" else pixels


def _decode_picture(picture: Any, page: Any) -> np.ndarray:
    dtype, _, _ = _describe(page.keyframe)
    picture.seek(page.index)
    pixels = pictures.decode(picture).astype(dtype, copy=False)
    # Pillow turns white-is-zero over for 8 bits and fewer only.
    return ~pixels if page.keyframe.photometric == PHOTOMETRIC.MINISWHITE and dtype == np.uint16 else pixels
