"""Finds the images among a source's files, by format."""

import importlib.util
import re
from collections.abc import Sequence
from typing import Any

from frugan.data.faults import Faults
from frugan.data.files import File, natural_order
from frugan.data.formats import arrays, pictures, tiff
from frugan.data.formats.volumes import Axis
from frugan.data.parallel import in_parallel
from frugan.data.parts import Part
from frugan.errors import FruganError

PROBES = {
    **dict.fromkeys(pictures.SUFFIXES, pictures.probe),
    **dict.fromkeys((".tif", ".tiff"), tiff.probe),
    ".npy": arrays.probe_npy,
}
NIFTI = (".nii", ".nii.gz")
DICOM = (".dcm", ".dicom", ".ima")
UNSUPPORTED = (
    *(".heic", ".heif", ".jxl", ".cr2", ".cr3", ".nef", ".arw", ".dng", ".psd", ".exr", ".svs", ".czi"),
    *(".mha", ".mhd", ".nrrd", ".mgz", ".mnc", ".hdr", ".h5", ".mat", ".zip", ".tar", ".mp4"),
)
MASK_WORDS = r"seg|segs|segmentations?|masks?|brainmask|labels?(tr|ts)?|gt|aseg|dseg"


def find_parts(
    files: Sequence[File], axis: Axis, labelled: bool, faults: Faults
) -> tuple[list[Part], list[str], list[str]]:
    """The parts in order of name, the names of the files that gave none, and notes on those."""
    masks = _masks(files)
    wanted = [file for file in files if file.name not in masks]
    kinds = in_parallel(lambda file: _kind(file, faults), wanted)
    if {*NIFTI, *DICOM} & set(kinds) and not all(map(importlib.util.find_spec, ("nibabel", "pydicom"))):
        raise FruganError("DICOM and NIfTI need the extra `medical`: pip install nibabel pydicom python-gdcm")

    def probe(job: tuple[File, str]) -> list[Any]:
        with faults.of(job[0].name):
            return _probe(*job, axis, labelled)
        return []

    found = in_parallel(probe, list(zip(wanted, kinds, strict=True)))
    parts = [item for items in found for item in items if isinstance(item, Part)]
    if slices := [item for items in found for item in items if not isinstance(item, Part)]:
        from frugan.data.formats import dicom

        parts = sorted(parts + dicom.gather(slices, axis, faults), key=lambda part: natural_order(part.name))
    unused = [file for file, items in zip(wanted, found, strict=True) if not items and file.name not in faults.by_name]
    notes = [f"Files named as segmentation masks ({len(masks):,}) were left out."] if masks else []
    if others := [file.suffix for file in unused if file.suffix in UNSUPPORTED]:
        notes.append(f"Files of type {', '.join(sorted(set(others)))} ({len(others):,}) are not read; convert them.")
    return parts, [*sorted(masks), *(file.name for file in unused)], notes


def _masks(files: Sequence[File]) -> set[str]:
    """Volumes named as masks among other volumes, and pictures that mask another: a_mask.png, or masks/a.png."""
    volumes = [file.name for file in files if file.suffix in NIFTI]
    masks = {name for name in volumes if re.search(rf"(^|[-_./+])({MASK_WORDS})[-_./]", name.lower())}
    if len(masks) == len(volumes):
        masks = set()
    stems = {file.name: file.name.rpartition(".")[0].lower() for file in files if file.suffix in PROBES}
    known = set(stems.values())
    for name, stem in stems.items():
        bare = re.sub(rf"[-_.]({MASK_WORDS})(_\d)?$", "", stem)
        twins = {bare, *(re.sub(rf"(^|/)({MASK_WORDS})/", rf"\1{folder}/", bare) for folder in ("images", "imgs"))}
        if (twins - {stem}) & known:
            masks.add(name)
    return masks


def _kind(file: File, faults: Faults) -> str:
    """The suffix to read a file by. Scanners write DICOM under any name, and downloads lose their suffixes."""
    if file.suffix in PROBES or file.suffix in (".npz", *NIFTI, *DICOM, *UNSUPPORTED):
        return file.suffix
    head = b""
    with faults.of(file.name), file.open() as stream:
        head = stream.read(132)
    if head[128:] == b"DICM" or head.startswith((b"\x08\x00\x05\x00", b"\x08\x00\x08\x00", b"\x08\x00\x00\x00\x04")):
        return ".dcm"
    return ".png" if not file.suffix and head.startswith((b"\x89PNG", b"\xff\xd8\xff")) else file.suffix


def _probe(file: File, kind: str, axis: Axis, labelled: bool) -> list[Any]:
    if kind in NIFTI:
        from frugan.data.formats import nifti

        return nifti.probe(file, axis)
    if kind in DICOM:
        from frugan.data.formats import dicom

        return dicom.probe(file)
    if kind == ".npz":
        return arrays.probe_npz(file, labelled)
    return PROBES[kind](file) if kind in PROBES else []
