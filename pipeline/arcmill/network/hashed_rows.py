"""A table from strings to row numbers that compiled code can look into."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable
from numpy.typing import NDArray

from arcmill.arrays import Ids, Offsets, kernel, offsets_of

Codes = NDArray[np.uint32]
# The hash of the empty string.
EMPTY = np.uint64(0xCBF29CE484222325)
ABSENT = -1
_MIX = np.uint64(0x9E3779B97F4A7C15)


class HashedRows(NamedTuple):
    """Open addressing by a 64-bit hash. The strings themselves are not kept."""

    keys: NDArray[np.uint64]
    rows: Ids


def hash_rows(entries: Sequence[str]) -> HashedRows:
    size = 1 << (2 * len(entries)).bit_length()
    table = HashedRows(np.zeros(size, np.uint64), np.full(size, ABSENT, np.int32))
    _insert(*code_points(entries), *table)
    return table


def code_points(strings: Sequence[str]) -> tuple[Codes, Offsets]:
    """All in a row, and the offsets of each string's."""
    encoded = bytearray("".join(strings), "utf-32-le", "surrogatepass")
    lengths = np.fromiter(map(len, strings), np.int64, len(strings))
    return np.frombuffer(encoded, np.uint32), offsets_of(lengths)


@register_jitable(forceinline=True)  # type: ignore[untyped-decorator]
def extended(key: Any, code: Any) -> Any:
    """The hash of a string that is one character longer."""
    return (key ^ key >> np.uint64(32) ^ np.uint64(code)) * _MIX


@register_jitable(forceinline=True, _nrt=False)  # type: ignore[untyped-decorator]
def hashed(key: Any, codes: Codes, start: int, end: int) -> Any:
    for place in range(start, end):
        key = extended(key, codes[np.uint64(place)])
    return key


@register_jitable(forceinline=True, _nrt=False)  # type: ignore[untyped-decorator]
def slot_of(key: Any, keys: NDArray[np.uint64]) -> Any:
    """Where the key is, or the free slot where it would be."""
    mask = np.uint64(len(keys) - 1)
    slot = key >> np.uint64(32) & mask
    while keys[slot] != 0 and keys[slot] != key:
        slot = (slot + np.uint64(1)) & mask
    return slot


@kernel
def _insert(codes: Codes, offsets: Offsets, keys: NDArray[np.uint64], rows: Ids) -> None:
    for row in range(len(offsets) - 1):
        key = hashed(EMPTY, codes, offsets[row], offsets[row + 1])
        slot = slot_of(key, keys)
        keys[slot], rows[slot] = key, row
