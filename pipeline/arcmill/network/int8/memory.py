"""Each distinct word's rounded vector, worked out once and kept from one batch to the next."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arcmill.arrays import Offsets
from arcmill.network.cpu.lexers import CpuLexers
from arcmill.network.int8.kernels import round_rows
from arcmill.network.int8.matrices import TILE, Bytes, Rows, padded, rounded_up
from arcmill.network.word_types import DistinctWords
from arcmill.trees.distinct_spans import DistinctSpans

# Past this size it starts afresh. Pages that no word has reached take no memory.
_BYTES = 24 << 20


class VectorMemory:
    def __init__(self, lexers: CpuLexers) -> None:
        self._lexers, self._words = lexers, DistinctSpans(np.uint8)
        self._vectors = Rows.blank(_BYTES // lexers.size, lexers.size)

    def vectors_of(self, words: DistinctWords) -> Rows:
        """A row for each, and then some that fill up the last tile."""
        # It is put back only with every vector in place, so an error leaves none that is wrong.
        count, seen, self._words = len(words.forms), self._words, DistinctSpans(np.uint8)
        if len(seen) + count + TILE > len(self._vectors.scales):
            seen = DistinctSpans(np.uint8)
        if count + TILE > len(self._vectors.scales):
            self._vectors = Rows.blank(count + TILE, self._lexers.size)
        known, numbers = len(seen), seen.add(*_keys(words))
        if new := len(seen) - known:
            # Two long forms may have been cut to the same one.
            firsts = np.unique(numbers, return_index=True)[1][-new:]
            vectors = self._lexers.fill(padded(new, self._lexers.size), words.types_at(firsts))
            round_rows(
                vectors, new, 1.0, 0, self._vectors.bytes[known:], self._vectors.scales[known:]
            )
            self._lexers.forget()
        self._words = seen
        rows = np.resize(numbers, rounded_up(count, TILE))
        return Rows(self._vectors.bytes.take(rows, axis=0), self._vectors.scales.take(rows))


def _keys(words: DistinctWords) -> tuple[Bytes, Offsets, Offsets]:
    """The bytes of each word's form and tag, and where they start and end."""
    keys = words.forms
    if words.tags is not None:
        # A tag holds neither a tab nor a line break.
        tab = pa.scalar("\t", pa.large_string())
        keys = pc.binary_join_element_wise(words.tags.fill_null("\n"), keys, tab)
    _, offsets, content = keys.buffers()
    edges = np.frombuffer(offsets, np.int64)[keys.offset :][: len(keys) + 1].copy()
    return np.frombuffer(content or b"", np.uint8), edges[:-1], edges[1:]
