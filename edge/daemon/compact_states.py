"""Saved states as black boxes keep them in memory, two for each of thousands of monitors.

Names are half of a small state, and like monitors have the same. So one state is the dictionary for others.
"""

import zlib

import msgspec

from edge.core.state import SMALL_STATE_BYTES

_STATES_PER_DICTIONARY = 250
"""A state gains names as its monitor learns."""
_RAW_WINDOW_BITS = -14


class CompactState(msgspec.Struct, frozen=True, gc=False):
    data: bytes
    dictionary: bytes = b""

    def saved(self) -> bytes:
        if not self.dictionary:
            return self.data
        return zlib.compress(zlib.decompressobj(_RAW_WINDOW_BITS, self.dictionary).decompress(self.data))


class Compactor:
    """For the monitors of one profile."""

    def __init__(self) -> None:
        self._dictionary, self._count = b"", 0

    def compact(self, saved: bytes) -> CompactState:
        if len(saved) > SMALL_STATE_BYTES:
            return CompactState(saved)
        content = zlib.decompress(saved)
        if self._count % _STATES_PER_DICTIONARY == 0:
            self._dictionary = content
        self._count += 1
        stream = zlib.compressobj(3, wbits=_RAW_WINDOW_BITS, memLevel=5, zdict=self._dictionary)
        return CompactState(stream.compress(content) + stream.flush(), self._dictionary)
