"""Text as an array of code points, and per-character tables to index with it."""

import sys
import unicodedata
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import regex
from numpy.typing import DTypeLike, NDArray

from arcmill.arrays import Flags, Offsets

Codes = NDArray[np.uint32]

# Normalising is quadratic in a run of combining marks, and no word is this long.
_LONGEST_COMPOSED = 200


def to_codes(text: str) -> Codes:
    return np.frombuffer(text.encode("utf-32-le"), np.uint32)


def to_text(codes: Codes) -> str:
    return codes.tobytes().decode("utf-32-le")


def compose(text: str) -> tuple[str, list[int]] | None:
    """`text` with accents joined to their letters, and where in it each new character began.

    None if there is nothing to join.
    """
    if len(text) > _LONGEST_COMPOSED or unicodedata.is_normalized("NFC", text):
        return None
    composed, places = "", list[int]()
    for cluster in regex.finditer(r"\X", text):
        shorter = min(cluster[0], unicodedata.normalize("NFC", cluster[0]), key=len)
        composed += shorter
        places += range(cluster.start(), cluster.start() + len(shorter))
    return composed, places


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
    """`describe(character)` for whole arrays, worked out when a character is first met.

    `describe` never returns 0, which marks the characters not met yet.
    """

    def __init__(self, describe: Callable[[str], int], dtype: DTypeLike) -> None:
        self._describe = describe
        self._values = np.zeros(sys.maxunicode + 1, dtype)

    def __getitem__(self, codes: Codes) -> NDArray[Any]:
        values = self._values.take(codes)
        if np.count_nonzero(values) < len(values):
            for code in set(codes[values == 0].tolist()):
                self._values[code] = self._describe(chr(code))
            values = self._values.take(codes)
        return values
