"""Text as an array of code points, and per-character tables to index with it."""

import mmap
import sys
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray

from arcmill.arrays import Flags, Offsets

Codes = NDArray[np.uint32]

_ASCII = 128


def to_codes(text: str) -> Codes:
    return np.frombuffer(text.encode("utf-32-le"), np.uint32)


def to_text(codes: Codes) -> str:
    return codes.tobytes().decode("utf-32-le")


def runs(flags: Flags) -> tuple[Offsets, Offsets]:
    """The start and the end of each run of true flags."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False))
    return edges[::2], edges[1::2]


def slices(buffer: pa.Buffer, starts: Offsets, ends: Offsets) -> pa.Array:
    """The bytes between each pair of positions, which ascend."""
    if not len(starts):
        return pa.array([], pa.large_binary())
    edges = pa.py_buffer(np.stack([starts, ends], axis=1))
    with_gaps = pa.Array.from_buffers(pa.large_binary(), 2 * len(starts) - 1, [None, edges, buffer])
    return with_gaps.take(np.arange(0, 2 * len(starts), 2))


def distinct_runs(codes: Codes, offsets: Offsets) -> tuple[list[bytes], NDArray[np.int32]]:
    """The bytes of the distinct `codes[offsets[i]:offsets[i + 1]]`, and which of them each is."""
    buffers = [None, pa.py_buffer(offsets * codes.itemsize), pa.py_buffer(codes)]
    encoded = pa.Array.from_buffers(
        pa.large_binary(), len(offsets) - 1, buffers
    ).dictionary_encode()
    return encoded.dictionary.to_numpy(zero_copy_only=False).tolist(), encoded.indices.to_numpy()


class CharacterTable:
    """`describe(character)` for whole arrays, worked out when a character is first met."""

    def __init__(self, describe: Callable[[str], Any], dtype: DTypeLike) -> None:
        self._describe = describe
        self._values = _sparse_rows(np.dtype(dtype))
        self._met = _sparse_rows(np.dtype(np.bool_))

    def covering(self, codes: Codes) -> NDArray[Any]:
        """A row for every code point, of which those in `codes` are filled in."""
        others = codes[codes >= _ASCII]
        new = set(others[~self._met[others]].tolist())
        for code in new if self._met[_ASCII - 1] else (*new, *range(_ASCII)):
            self._values[code] = self._describe(chr(code))
            self._met[code] = True
        return self._values

    def __getitem__(self, codes: Codes) -> NDArray[Any]:
        return self.covering(codes).take(codes, axis=0)


def _sparse_rows(dtype: np.dtype[Any]) -> NDArray[Any]:
    """Zeros for every code point. Unlike in `np.zeros`, only the pages written to take memory."""
    size = (sys.maxunicode + 1) * dtype.itemsize
    return np.frombuffer(mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE), dtype)
