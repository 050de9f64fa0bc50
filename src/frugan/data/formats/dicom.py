"""DICOM files, through pydicom: slices are gathered into series, put in spatial order and given their units."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any

import numpy as np
import pydicom
from pydicom.pixels import apply_color_lut, apply_modality_lut

from frugan.data import limits
from frugan.data.faults import Faults
from frugan.data.files import File
from frugan.data.formats.volumes import Axis, Slicing, occupied, rescale, rescaled_type
from frugan.data.parts import Frame, Marks, Part, Size, as_pixels
from frugan.errors import FruganError

AIR = -1024
LEFT_BACK_TO_RIGHT_FRONT = np.diag([-1.0, -1.0, 1.0])


@dataclass(frozen=True)
class Series:
    """What the slices of one volume have in common."""

    folder: str
    uid: str
    patient: str
    study: str
    shape: Size
    channels: int
    directions: tuple[float, ...]
    """Along a row, then down a column; empty where the file has no place in the body, as with an X-ray."""
    spacing: tuple[float, ...]
    burned_in: bool


@dataclass(frozen=True)
class Slice:
    file: File
    frame: int
    series: Series
    depth: float | None
    number: int
    dtype: np.dtype


def probe(file: File) -> list[Slice]:
    """The file's frames; none for a report, an index, a scout view or a segmentation."""
    with file.open() as stream:
        header = pydicom.dcmread(stream, stop_before_pixels=True, force=True)
    kind = getattr(header.get("SOPClassUID") or header.file_meta.get("MediaStorageSOPClassUID"), "name", "")
    if "Rows" not in header and (not kind or "Image" in kind):
        raise FruganError("it is empty, cut short, or not a DICOM image")
    if "Rows" not in header or header.get("Modality") in ("SEG", "RTDOSE") or "LOCALIZER" in _tag(header, "ImageType"):
        return []
    count = int(header.get("NumberOfFrames") or 1)
    limits.require_pixels(header.Rows, header.Columns)
    unpacked = count * header.Rows * header.Columns * header.get("SamplesPerPixel", 1) * header.BitsAllocated // 8
    limits.require_bytes(unpacked, limits.FILE_BYTES, "it")
    limits.require_count(count)
    return [_slice(file, header, frame) for frame in range(count)]


def _tag(header: pydicom.Dataset, keyword: str, sequence: str = "", frame: int = 0) -> Any:
    """A tag's value or (), from an enhanced file's ``sequence`` for this frame or for all, or from the top level."""
    groups = [
        *itertools.islice(header.get("SharedFunctionalGroupsSequence", ()), 1),
        *([header.PerFrameFunctionalGroupsSequence[frame]] if header.get("PerFrameFunctionalGroupsSequence") else ()),
    ]
    holders = [group.get(sequence)[0] for group in reversed(groups) if sequence and group.get(sequence)]
    return next((value for holder in (*holders, header) if (value := holder.get(keyword)) not in (None, "")), ())


def _rescaling(header: pydicom.Dataset, frame: int) -> tuple[float, float]:
    tag = partial(_tag, header, sequence="PixelValueTransformationSequence", frame=frame)
    return float(tag("RescaleSlope") or 1), float(tag("RescaleIntercept") or 0)


def _slice(file: File, header: pydicom.Dataset, frame: int) -> Slice:
    position = _tag(header, "ImagePositionPatient", "PlanePositionSequence", frame)
    directions = np.array(_tag(header, "ImageOrientationPatient", "PlaneOrientationSequence", frame), float)
    spacing = _tag(header, "PixelSpacing", "PixelMeasuresSequence", frame) or _tag(header, "ImagerPixelSpacing")
    spacing = spacing or _tag(header, "PixelAspectRatio")
    depth = float(header.SliceLocation) if _tag(header, "SliceLocation") != () else None
    if position:
        normal = np.cross(directions[:3], directions[3:]) if directions.size else (0, 0, 1)
        depth = round(float(np.dot(np.array(position, float), normal)), 3)
    palette = header.get("PhotometricInterpretation") == "PALETTE COLOR"
    series = Series(
        folder=file.folder,
        uid=str(header.get("SeriesInstanceUID") or ""),
        patient=str(header.get("PatientID") or header.get("PatientName") or "").strip(),
        study=str(header.get("StudyInstanceUID") or ""),
        shape=(header.Rows, header.Columns),
        channels=3 if palette else header.get("SamplesPerPixel", 1),
        directions=tuple(directions.round(2).tolist()) if position else (),
        spacing=tuple(round(float(step), 4) for step in spacing) if spacing and all(spacing) else (1.0, 1.0),
        burned_in=header.get("BurnedInAnnotation") == "YES",
    )
    dtype = np.dtype(np.uint8) if palette else _value_type(header, frame)
    return Slice(file, frame, series, depth, int(header.get("InstanceNumber") or 0), dtype)


def _value_type(header: pydicom.Dataset, frame: int) -> np.dtype:
    if header.get("ModalityLUTSequence"):
        return np.dtype(np.uint16)
    kind = {0: "u", 1: "i", None: "f"}[header.get("PixelRepresentation")]
    stored = np.dtype(f"{kind}{max(1, header.BitsAllocated // 8)}")
    return rescaled_type(stored, header.get("BitsStored", header.BitsAllocated), *_rescaling(header, frame))


def gather(slices: Sequence[Slice], axis: Axis, faults: Faults) -> list[Part]:
    """One part for each volume. A series that passes each place several times, in time or by echo, is several."""
    by_series = defaultdict(list)
    for one in sorted(slices, key=lambda one: (one.number, one.frame)):
        by_series[one.series].append(one)
    parts = []
    for series, members in by_series.items():
        passes: dict[int, list[Slice]] = defaultdict(list)
        seen: Counter[float | None] = Counter()
        for one in members:
            passes[0 if one.depth is None else seen[one.depth]].append(one)
            seen[one.depth] += 1
        for volume in passes.values():
            with faults.of(volume[0].file.name):
                parts.append(_part(series, sorted(volume, key=lambda one: one.depth or 0), axis, faults))
    return parts


def _part(series: Series, slices: list[Slice], axis: Axis, faults: Faults) -> Part:
    dtypes = {one.dtype for one in slices}
    dtype = np.dtype(np.float32) if any(dtype.kind == "f" for dtype in dtypes) else np.result_type(*dtypes)
    notes = ["Some DICOM files say that text is burned into their pixels; a model can learn it."] * series.burned_in
    count, shape, aspect = len(slices), series.shape, series.spacing[0] / series.spacing[1]
    frames: Callable[[Size], Iterator[Frame]] = partial(_flat_frames, slices, dtype, faults)
    if series.directions:
        size = count * shape[0] * shape[1] * series.channels * dtype.itemsize
        limits.require_bytes(size, limits.FILE_BYTES, "its series")
        gaps = np.diff([one.depth for one in slices]) if count > 1 else np.ones(1)
        across, down = np.reshape(series.directions, (2, 3))
        steps = np.cross(across, down) * np.median(gaps), down * series.spacing[0], across * series.spacing[1]
        slicing = Slicing.of((count, *shape), LEFT_BACK_TO_RIGHT_FRONT @ np.stack(steps, 1), axis)
        notes += slicing.notes if count > 1 else ()
        if slicing.order[0] != 0 and np.ptp(gaps) > 0.1 * np.median(gaps):
            notes.append("Some series have missing or unevenly spaced slices, which distorts them in this plane.")
        count, shape, aspect = slicing.count, slicing.shape, slicing.aspect
        frames = partial(_volume_frames, slices, slicing, dtype, faults)
    about: dict[str, Any] = {"aspect": aspect, "scan": True, "patient": series.patient, "study": series.study}
    return Part(slices[0].file.name, "DICOM", count, shape, dtype, series.channels, frames, notes=tuple(notes), **about)


def _flat_frames(slices: list[Slice], dtype: np.dtype, faults: Faults, _: Size | None = None) -> Iterator[Frame]:
    load = lru_cache(1)(_load)
    for one in slices:
        pixels = None
        with faults.of(one.file.name):
            pixels = _values(load(one.file), one.frame, dtype)
        if pixels is not None:
            yield Frame(as_pixels(pixels), Marks(file=one.file.name))


def _volume_frames(slices: list[Slice], slicing: Slicing, dtype: np.dtype, faults: Faults, _: Size) -> Iterator[Frame]:
    stored = list(_flat_frames(slices, dtype, faults))
    if not stored:
        return
    cut = slicing.cut(np.stack([frame.pixels for frame in stored]))
    marks = [frame.marks for frame in stored][:: -1 if 0 in slicing.reversed_axes else 1]
    for index in occupied(cut):
        yield Frame(cut[index], marks[index] if slicing.order[0] == 0 else Marks())


def _load(file: File) -> pydicom.Dataset:
    with file.open() as stream:
        dataset = pydicom.dcmread(stream, force=True)
    if "TransferSyntaxUID" not in dataset.file_meta:
        dataset.file_meta.TransferSyntaxUID = pydicom.uid.ImplicitVRLittleEndian
    return dataset


def _values(dataset: pydicom.Dataset, frame: int, dtype: np.dtype) -> np.ndarray:
    """One frame in the modality's units, with high values bright. The viewing window is not applied."""
    stored = dataset.pixel_array[frame] if int(dataset.get("NumberOfFrames") or 1) > 1 else dataset.pixel_array
    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        colour = apply_color_lut(stored, dataset)[..., :3]
        return (colour >> 8 if colour.max() > 255 else colour).astype(dtype)
    inverted = dataset.PhotometricInterpretation == "MONOCHROME1"
    if dataset.get("ModalityLUTSequence"):
        values = apply_modality_lut(stored, dataset).astype(dtype)
        return 2 ** dataset.ModalityLUTSequence[0].LUTDescriptor[2] - 1 - values if inverted else values
    if inverted:
        stored = ~stored if stored.dtype.kind == "i" else 2**dataset.BitsStored - 1 - stored
    values = rescale(stored, *_rescaling(dataset, frame), dtype)
    padding = dataset.get("PixelPaddingValue")
    if dataset.get("Modality") == "CT" and isinstance(padding, int) and dtype.kind != "u":
        # The corners outside the scanner's circle would otherwise take half of the intensity window.
        return np.where(stored == padding, dtype.type(AIR), values)
    return values
