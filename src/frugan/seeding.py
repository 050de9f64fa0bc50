"""Seeds as functions of where a run is, so that no random state needs saving."""

import hashlib


def derived_seed(*parts: int | str) -> int:
    """A seed for one use, such as ``(seed, "step", 12)``, unrelated to that of any other."""
    return int.from_bytes(hashlib.blake2b(repr(parts).encode(), digest_size=7).digest())
