"""A hash table from strings to integers that numba kernels can read.

Kernels in any folder may call into this file, so `compiling` counts it in every cache key.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray

from arcmill.arrays import Ids, Offsets, kernel, offsets_of
from arcmill.compiling import jitable

Codes = NDArray[np.uint32]
# The hash of the empty string.
EMPTY = np.uint64(0xCBF29CE484222325)
_MIX = np.uint64(0x9E3779B97F4A7C15)


class StringTable(NamedTuple):
    """Open addressing by a 64-bit hash. The strings themselves are not kept.

    Build it and query it with strings in one form: `code_points` or `utf8_bytes`.
    """

    keys: NDArray[np.uint64]
    values: Ids

    @classmethod
    def of(
        cls,
        codes: NDArray[Any],
        offsets: Offsets,
        values: ArrayLike,
        default: int,
        load: float = 0.5,
    ) -> "StringTable":
        """At most `load` of the slots are taken. A fuller table is smaller, and slower to miss."""
        size = 1 << int((len(offsets) - 1) / load).bit_length()
        table = cls(np.zeros(size, np.uint64), np.full(size, default, np.int32))
        table.values[_slots(codes, offsets, table.keys, True)] = values
        return table

    def get(self, codes: NDArray[Any], offsets: Offsets) -> Ids:
        found: Ids = self.values[_slots(codes, offsets, self.keys, False)]
        return found


def utf8_bytes(strings: pa.Array) -> tuple[NDArray[np.uint8], Offsets]:
    """The strings' bytes, concatenated, and the offsets of each string."""
    strings = strings.cast(pa.large_string())
    _, offsets, data = strings.buffers()
    edges = np.frombuffer(offsets, np.int64)[strings.offset :][: len(strings) + 1]
    # Copies, since numba would compile a kernel again for read-only arrays.
    return np.frombuffer(data or b"", np.uint8).copy(), edges.copy()


def code_points(strings: Sequence[str]) -> tuple[Codes, Offsets]:
    """The strings' code points, concatenated, and the offsets of each string."""
    encoded = bytearray("".join(strings), "utf-32-le", "surrogatepass")
    lengths = np.fromiter(map(len, strings), np.int64, len(strings))
    return np.frombuffer(encoded, np.uint32), offsets_of(lengths)


@jitable(forceinline=True)
def extended(key: Any, code: Any) -> Any:
    """The hash of a string that is one character longer."""
    return (key ^ key >> np.uint64(32) ^ np.uint64(code)) * _MIX


@jitable(forceinline=True, _nrt=False)
def hashed(key: Any, codes: Codes, start: int, end: int) -> Any:
    for place in range(start, end):
        key = extended(key, codes[np.uint64(place)])
    return key


@jitable(forceinline=True, _nrt=False)
def slot_of(key: Any, keys: NDArray[np.uint64]) -> Any:
    """Where the key is, or the free slot where it would be."""
    mask = np.uint64(len(keys) - 1)
    slot = key >> np.uint64(32) & mask
    while keys[slot] != 0 and keys[slot] != key:
        slot = (slot + np.uint64(1)) & mask
    return slot


@kernel
def _slots(codes: NDArray[Any], offsets: Offsets, keys: NDArray[np.uint64], add: bool) -> Ids:
    slots = np.empty(len(offsets) - 1, np.int32)
    for index in range(len(slots)):
        key = hashed(EMPTY, codes, offsets[index], offsets[index + 1])
        slots[index] = slot = slot_of(key, keys)
        if add:
            keys[slot] = key
    return slots
