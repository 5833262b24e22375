"""Finds the rows of the embeddings that a network's feature keys stand for."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from arcmill.arrays import Ids, kernel, offsets_of
from arcmill.text.learned.features import Keys


class KeyIndex:
    """Keys are hashes already, so their leading bits tell within a step or two where they sort."""

    def __init__(self, known_keys: NDArray[np.int32]) -> None:
        known = known_keys.view(np.uint32)
        order = np.argsort(known)
        self._shift = 32 - (2 * len(known)).bit_length()
        counts = np.bincount(known >> self._shift, minlength=1 << 32 - self._shift)
        # Small tables matter most here, since the time goes in waiting for memory.
        kind = np.uint16 if len(known) <= np.iinfo(np.uint16).max else np.uint32
        self._firsts = offsets_of(counts).astype(kind)
        # The last entry stops every search, and has no number.
        self._entries = np.full((len(known) + 1, 2), 0xFFFFFFFF, np.uint32)
        self._entries[:-1] = np.stack([known[order], order], axis=1)

    def rows(self, keys: Keys) -> Ids:
        """[rows, features] -> [rows, features]. A feature's own row stands for its unknown keys."""
        rows = np.empty(keys.shape, np.int32)
        _find(keys.view(np.uint32), np.uint32(self._shift), self._firsts, self._entries, rows)
        return rows


@kernel
def _find(keys: NDArray[np.uint32], shift: np.uint32, firsts: Any, entries: Any, rows: Ids) -> None:
    count, features = keys.shape
    for row in range(count):
        for feature in range(features):
            key = keys[row, feature]
            place = np.uint64(firsts[np.uint64(key >> shift)])
            # The first step takes no branch, and few searches need a second.
            place += np.uint64(entries[place, 0] < key)
            while entries[place, 0] < key:
                place += np.uint64(1)
            number = np.int32(entries[place, 1])
            known = (entries[place, 0] == key) & (number >= 0)
            rows[row, feature] = feature + ((features + number - feature) & -np.int64(known))
