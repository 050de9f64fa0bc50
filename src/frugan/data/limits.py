"""What the reader refuses. Each limit is checked from listings and headers, before anything is unpacked."""

from frugan.errors import FruganError

GIB = 2**30

FILES = 1_000_000
"""Files in a folder or zip."""
IMAGES = 5_000_000
"""Images in a set, each slice or page counted."""
PIXELS = 150_000_000
"""Pixels in one image."""
FILE_BYTES = 4 * GIB
"""Unpacked size of what must be decoded in one piece: a zip's member, a volume, a table."""
SET_BYTES = 256 * GIB
"""Unpacked size of a zip or an array file, and the size of a set once resized."""
MEMORY_BYTES = 2 * GIB
"""A larger set is mapped from a temporary file."""


def require_pixels(height: int, width: int) -> None:
    if min(height, width) < 1:
        raise FruganError(f"an image of {height}x{width} has no pixels")
    if height * width > PIXELS:
        raise FruganError(f"{height}x{width} is past the limit of {PIXELS:,} pixels an image; cut it into tiles")


def require_count(images: int) -> None:
    if images > IMAGES:
        raise FruganError(f"{images:,} images are past the limit of {IMAGES:,}; use a part of them")


def require_bytes(size: int, limit: int, what: str) -> None:
    if size > limit:
        raise FruganError(
            f"{what} unpacks to {size / GIB:,.1f} GiB, past the limit of {limit / GIB:g} GiB; use a part of it"
        )
