"""Collects the files that cannot be read, so that the user hears of them all at once."""

from collections.abc import Iterator
from contextlib import contextmanager

from PIL import Image, UnidentifiedImageError

from frugan.data import limits
from frugan.errors import FruganError

LISTED = 50


class Faults:
    def __init__(self) -> None:
        self.by_name: dict[str, str] = {}

    @contextmanager
    def of(self, name: str) -> Iterator[None]:
        """Record a failure in the block against ``name``, and carry on after the block."""
        try:
            yield
        except UnidentifiedImageError:
            self.by_name[name] = "it is empty, or not an image"
        except Image.DecompressionBombError:
            self.by_name[name] = f"it is past the limit of {limits.PIXELS:,} pixels an image; cut it into tiles"
        except Exception as error:  # Decoders raise every kind of error on damaged files.
            reason = getattr(error, "strerror", None) or str(error)
            self.by_name[name] = " ".join(reason.split()) or type(error).__name__

    def raise_any(self, skippable: bool) -> None:
        if not self.by_name:
            return
        lines = [f"{name}: {reason}" for name, reason in sorted(self.by_name.items())]
        if len(lines) == 1 and not skippable:
            raise FruganError(f"cannot read {lines[0]}")
        advice = "; repair or remove them, or skip them with --data.skip-unreadable" if skippable else ""
        more = [f"and {len(lines) - LISTED:,} more"] if len(lines) > LISTED else []
        raise FruganError("\n  ".join([f"some files cannot be read ({len(lines):,}){advice}", *lines[:LISTED], *more]))
