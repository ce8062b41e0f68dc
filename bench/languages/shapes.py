"""What a run sends. managed.c and Managed.java have the same constants, and read a Shape as its numbers."""

import struct
from typing import NamedTuple

KEY_COUNT = 10_000
RETRY_EVERY = 100
HEADERS = dict.fromkeys(("a", "b", "c", "d"), "v" * 32)


class Shape(NamedTuple):
    size: int = 128
    """0, or at least 16: a payload starts with its number, and ends with the complement."""
    long_keys: int = 0
    """1: keys of 200 bytes instead of 8, and HEADERS."""
    threads: int = 1
    """That send on one client, and the concurrency. It divides KEY_COUNT, so that a key has one sender."""
    retries: int = 0
    """1: one in RETRY_EVERY is retried once, after 1 ms."""
    wait: int = 0
    """The level that each send blocks for."""

    def keys(self) -> list[str]:
        return [str(key).zfill(200 if self.long_keys else 8) for key in range(KEY_COUNT)]

    def stamp(self) -> struct.Struct:
        return struct.Struct(f"q{max(self.size - 16, 0)}xq")
