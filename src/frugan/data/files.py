"""A folder, a zip or one file, as a list of files in a fixed order."""

import io
import os
import re
import unicodedata
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO

from frugan.data import limits
from frugan.errors import FruganError


@dataclass(frozen=True, slots=True)
class File:
    name: str
    """The path within the source, with forward slashes."""
    open: Callable[[], IO[bytes]]

    @property
    def base(self) -> str:
        return self.name.rpartition("/")[2]

    @property
    def folder(self) -> str:
        return self.name.rpartition("/")[0]

    @property
    def suffix(self) -> str:
        """In lower case, with the dot; ``.nii.gz`` is one suffix."""
        match = re.search(r"\.nii\.gz$|\.[^./]*$", self.name.lower())
        return match[0] if match else ""


def natural_order(name: str) -> tuple[list[str], str]:
    """A sort key under which 2 comes before 10."""
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), name).split("/"), name


@contextmanager
def listing(path: Path) -> Iterator[tuple[list[File], list[str]]]:
    """The source's files, and the names of the hidden files and folders that systems and editors leave in it."""
    if not path.exists():
        raise FruganError(f"{path} does not exist; give a folder, a zip or an npz of images")
    if _is_run(path):
        raise FruganError(f"{path} is a run, not a set of images; `frugan sample` draws images from its model")
    if path.is_dir():
        yield _sorted(_walk(path), path)
    elif path.suffix.lower() != ".zip":
        yield [File(path.name, partial(_open_file, path))], []
    else:
        try:
            archive = zipfile.ZipFile(path, metadata_encoding="utf-8")
        except UnicodeDecodeError as error:
            raise FruganError(f"the file names in {path} are not UTF-8; unpack it and give the folder") from error
        except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
            raise FruganError(f"{path} is not a whole zip file ({error}); copy or download it again") from error
        with archive:
            yield _sorted(_members(archive, path), path)


def _hidden(name: str) -> bool:
    return name.startswith(".") or name.lower() in ("__macosx", "@eadir", "$recycle.bin")


def _sorted(found: Iterator[File], path: Path) -> tuple[list[File], list[str]]:
    files, hidden = [], []
    for count, file in enumerate(found):
        if count == limits.FILES:
            raise FruganError(f"{path} holds more than the limit of {limits.FILES:,} files; use a part of it")
        name = unicodedata.normalize("NFC", file.name.encode(errors="backslashreplace").decode())
        if any(map(_hidden, name.split("/"))):
            hidden.append(name)
        else:
            files.append(File(name, file.open))
    return sorted(files, key=lambda file: natural_order(file.name)), sorted(hidden)


def _walk(root: Path) -> Iterator[File]:
    """Follows links, except those back to a folder above. A hidden folder is listed and not entered."""
    pending = [(root, "", [root.resolve()])]
    while pending:
        folder, prefix, above = pending.pop()
        with os.scandir(folder) as entries:
            for entry in entries:
                if entry.is_dir() and not _hidden(entry.name):
                    target = Path(entry.path).resolve()
                    if not any(ancestor.is_relative_to(target) for ancestor in above) and not _is_run(target):
                        pending.append((Path(entry.path), f"{prefix}{entry.name}/", [*above, target]))
                elif entry.is_file() or entry.is_dir() or entry.is_symlink():
                    yield File(prefix + entry.name, partial(_open_file, entry.path))


def _open_file(path: str | Path) -> IO[bytes]:
    return Path(path).open("rb")


def _is_run(folder: Path) -> bool:
    """A run kept inside the data's folder must not add its own samples to the data."""
    return (folder / "config.toml").exists() and (folder / "private").is_dir()


def _members(archive: zipfile.ZipFile, path: Path) -> Iterator[File]:
    members = [member for member in archive.infolist() if not member.filename.endswith(("/", "\\"))]
    limits.require_bytes(sum(member.file_size for member in members), limits.SET_BYTES, str(path))
    if any(member.flag_bits & 1 for member in members):
        raise FruganError(f"{path} has a password; unpack it and give the folder")
    for member in members:
        parts = [part for part in re.split(r"[/\\]", member.filename) if part not in ("", ".", "..")]
        yield File("/".join(parts), partial(_open_member, archive, member))


def _open_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> IO[bytes]:
    limits.require_bytes(member.file_size, limits.FILE_BYTES, "it")
    # Decoders seek, and each seek backwards in a compressed member unpacks it again from the start.
    return io.BytesIO(archive.read(member)) if member.file_size <= 2**25 else archive.open(member)
