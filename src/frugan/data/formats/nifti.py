"""NIfTI volumes, through nibabel."""

import gzip
import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import nibabel
import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from frugan.data import limits
from frugan.data.files import File
from frugan.data.formats.volumes import Axis, Slicing, occupied, rescale, rescaled_type
from frugan.data.parts import Frame, Part, Size, as_pixels, stored_type
from frugan.errors import FruganError


def probe(file: File, axis: Axis) -> list[Part]:
    with _opened(file) as image:
        stored, proxy = image.get_data_dtype(), image.dataobj
        limits.require_bytes(math.prod(image.shape) * stored.itemsize, limits.FILE_BYTES, "it")
    slicing = Slicing.of((*image.shape, 1, 1)[:3], image.affine[:3, :3], axis)
    value = stored_type(stored[0] if stored.names else stored)
    dtype = rescaled_type(value, 8 * value.itemsize, proxy.slope, proxy.inter)
    volumes = math.prod(image.shape[3:])
    notes = list(slicing.notes)
    if volumes > 1:
        notes.append("Every volume of a 4-D file is used, as more slices of the same subject.")
    if not (image.header["sform_code"] or image.header["qform_code"]):
        notes.append("Some volumes state no orientation, so look at the contact sheet to see that they are upright.")
    frames = partial(_frames, file, slicing, dtype)
    count, channels = slicing.count * volumes, len(stored.names or "1")
    about: dict[str, Any] = {"aspect": slicing.aspect, "scan": True, "notes": tuple(notes)}
    return [Part(file.name, "NIfTI", count, slicing.shape, dtype, channels, frames, **about)]


@contextmanager
def _opened(file: File) -> Iterator[Any]:
    with file.open() as raw:
        stream: Any = gzip.GzipFile(fileobj=raw) if file.suffix == ".nii.gz" else raw
        head = stream.read(540)
        stream.seek(0)
        for kind in (nibabel.Nifti1Image, nibabel.Nifti2Image):
            if kind.header_class.may_contain_header(head):
                yield kind.from_file_map(kind.make_file_map({"image": stream}), mmap=False)
                return
    raise FruganError("it is empty, or not a NIfTI file")


def _frames(file: File, slicing: Slicing, dtype: np.dtype, _: Size) -> Iterator[Frame]:
    with _opened(file) as image:
        stored = np.asarray(image.dataobj.get_unscaled())
    stored = stored.reshape((*(*stored.shape, 1, 1)[:3], -1), order="F")
    for volume in np.moveaxis(stored, 3, 0):
        plain = structured_to_unstructured(volume) if volume.dtype.names else volume
        values = rescale(plain, image.dataobj.slope, image.dataobj.inter, dtype)
        if dtype.kind == "f" and not (finite := np.isfinite(values)).all():
            # Analysis tools write NaN for what lies outside their mask.
            values = np.where(finite, values, values.min(initial=0, where=finite))
        if values.min() == values.max():
            continue
        slices = slicing.cut(values)
        for index in occupied(slices):
            yield Frame(as_pixels(slices[index]))
