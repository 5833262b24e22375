"""Each distinct word's quantised vector: its rows of each embedding table, summed, side by side."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from arcmill.arrays import Offsets, Scores, kernel
from arcmill.caches import cache_of
from arcmill.network.batching import DistinctWords, WordTypes
from arcmill.network.config import NetworkConfig
from arcmill.network.int8.encoder import Weights
from arcmill.network.int8.kernels import round_rows
from arcmill.network.int8.matrices import TILE, Rows, padded, rounded_up
from arcmill.network.lookups import LOOKUPS, Lookup
from arcmill.network.subwords import SubwordLookup
from arcmill.network.vocabularies import Vocabularies
from arcmill.string_table import utf8_bytes
from arcmill.trees.distinct_spans import DistinctSpans

# The cache is emptied past this size.
_CACHE_BYTES = 16 << 20


class _Known:
    def __init__(self, size: int) -> None:
        self.words, self.vectors, self._size = DistinctSpans(np.uint8), Rows.blank(0, size), size

    @property
    def nbytes(self) -> int:
        return self.words.nbytes + self.vectors.bytes.nbytes + self.vectors.scales.nbytes

    def make_room(self, count: int) -> None:
        most, old = _CACHE_BYTES // self._size, self.vectors
        if len(self.words) + count > most:
            self.words = DistinctSpans(np.uint8)
        if (needed := len(self.words) + count) > len(old.scales):
            self.vectors = Rows.blank(max(needed, min(2 * len(old.scales), most)), self._size)
            kept = slice(len(self.words))
            self.vectors.bytes[kept], self.vectors.scales[kept] = old.bytes[kept], old.scales[kept]


class WordVectors:
    """Computes a word's vector once, and caches it from one batch to the next."""

    def __init__(
        self, config: NetworkConfig, vocabularies: Vocabularies, weights: Weights, folder: Path
    ) -> None:
        lookups: dict[str, Lookup] = {
            name: lookup(getattr(config, name), vocabularies.inputs[name])
            for name, lookup in LOOKUPS.items()
            if getattr(config, name)
        }
        if config.subwords:
            lookups["subwords"] = SubwordLookup(folder)
        self._tables = [
            (lookup, *_table(weights, f"lexers.{name}.table")) for name, lookup in lookups.items()
        ]
        if any(
            not len(table) == len(scales) == lookup.rows for lookup, table, scales in self._tables
        ):
            raise ValueError("a table has another number of rows than its vocabulary")
        self.size = sum(table.shape[1] for _, table, _ in self._tables)

    def __call__(self, words: DistinctWords) -> Rows:
        """A row for each type, then padding up to a whole tile."""
        with cache_of(self, lambda: _Known(self.size)) as cache:
            return self._rows(words, cache)

    def _rows(self, words: DistinctWords, cache: _Known) -> Rows:
        count = len(words.forms)
        cache.make_room(count + TILE)
        keys, seen, vectors = words.forms, cache.words, cache.vectors
        if words.tags is not None:
            # A tag holds neither a tab nor a line break.
            tab = pa.scalar("\t", pa.large_string())
            keys = pc.binary_join_element_wise(words.tags.fill_null("\n"), keys, tab)
        (content, edges), known = utf8_bytes(keys), len(seen)
        numbers = seen.add(content, edges[:-1], edges[1:])
        if new := len(seen) - known:
            # Two long forms may have been cut to the same one.
            firsts = np.unique(numbers, return_index=True)[1][-new:]
            free = vectors.bytes[known:], vectors.scales[known:]
            round_rows(self._embed(words.types_at(firsts)), new, 1.0, 0, *free)
        rows = np.resize(numbers, rounded_up(count, TILE))
        return Rows(vectors.bytes.take(rows, axis=0), vectors.scales.take(rows))

    def _embed(self, types: WordTypes) -> Scores:
        vectors, start = padded(len(types.forms), self.size), 0
        for lookup, table, scales in self._tables:
            mean = isinstance(lookup, SubwordLookup)
            _sum_bags(table, scales, *lookup(types), mean, vectors, start)
            lookup.forget()
            start += table.shape[1]
        return vectors


def _table(weights: Weights, name: str) -> tuple[NDArray[Any], Scores]:
    """With a scale for each row. One stored in 8 bits stays so, in a quarter of the room."""
    if (scales := weights.get(f"{name}/scales")) is not None:
        return weights[name], scales.ravel()
    return weights[name].astype(np.float32), np.ones(len(weights[name]), np.float32)


@kernel
def _sum_bags(
    table: NDArray[Any],
    scales: Scores,
    ids: Offsets,
    offsets: Offsets,
    mean: bool,
    vectors: Scores,
    start: int,
) -> None:
    for bag in range(len(offsets) - 1):
        total, count = vectors[bag, start : start + table.shape[1]], offsets[bag + 1] - offsets[bag]
        for place in range(offsets[bag], offsets[bag + 1]):
            row, scale = table[ids[place]], scales[ids[place]]
            for i in range(len(total)):
                total[i] += np.float32(row[i]) * scale
        if mean and count > 1:
            for i in range(len(total)):
                total[i] /= np.float32(count)
