"""Files that appear whole or not at all, and never in the place of a user's."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from frugan.errors import FruganError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that becomes ``path`` once the block ends well.

    A kill or a full disk leaves the earlier file as it was.
    """
    scratch = path.with_name(f".partial-{path.name}")
    try:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def require_free(path: Path, *, folder: bool = False) -> None:
    """Refuse a name that is taken. For a ``folder``, an empty one will do."""
    if os.path.lexists(path) and not (folder and path.is_dir() and not any(path.iterdir())):
        raise FruganError(f"{path} already exists, and is never overwritten; choose another name or remove it")


def require_outside(path: Path | None, images: Path) -> None:
    """Refuse a place for output where it would later be read as one of the real ``images``."""
    if path is not None and (folder := images.expanduser().resolve()) in path.expanduser().resolve().parents:
        raise FruganError(
            f"{path} is inside the folder of training images, where what is written would be read as real; "
            f"choose a place outside {folder}"
        )
