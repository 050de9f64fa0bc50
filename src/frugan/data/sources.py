"""Finds the images among a source's files, by format."""

from collections.abc import Callable, Sequence

from frugan.data.faults import Faults
from frugan.data.files import File
from frugan.data.formats import arrays, pictures
from frugan.data.parallel import in_parallel
from frugan.data.parts import Part

PROBES: dict[str, Callable[[File], list[Part]]] = {
    **dict.fromkeys(pictures.SUFFIXES, pictures.probe),
    ".npy": arrays.probe_npy,
    ".npz": arrays.probe_npz,
}


def find_parts(files: Sequence[File], axis: str, faults: Faults) -> tuple[list[Part], list[str]]:
    def probe(file: File) -> list[Part]:
        with faults.of(file.name):
            return PROBES[file.suffix](file)
        return []

    found = in_parallel(probe, [file for file in files if file.suffix in PROBES])
    return [part for parts in found for part in parts], [file.name for file in files if file.suffix not in PROBES]
