"""A vector for each distinct word: its rows of each table, summed, side by side."""

from pathlib import Path

import numpy as np

from arcmill.arrays import Offsets, Scores, kernel
from arcmill.network.config import NetworkConfig
from arcmill.network.cpu.weights import Weights
from arcmill.network.entries import LOOKUPS, Lookup, SubwordLookup
from arcmill.network.vocabularies import Vocabularies
from arcmill.network.word_types import WordTypes


class CpuLexers:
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
            (lookup, weights[f"lexers.{name}.table"].astype(np.float32))
            for name, lookup in lookups.items()
        ]
        if any(len(table) != lookup.rows for lookup, table in self._tables):
            raise ValueError("a table has another number of rows than its vocabulary")
        self.size = sum(table.shape[1] for _, table in self._tables)

    def fill(self, vectors: Scores, types: WordTypes) -> Scores:
        """`vectors` holds zeros, in at least a row for each type and `size` columns."""
        start = 0
        for lookup, table in self._tables:
            _sum_bags(table, *lookup(types), isinstance(lookup, SubwordLookup), vectors, start)
            start += table.shape[1]
        return vectors

    def forget(self) -> None:
        """For a caller that remembers the vectors themselves."""
        for lookup, _ in self._tables:
            lookup.forget()


@kernel
def _sum_bags(
    table: Scores, ids: Offsets, offsets: Offsets, mean: bool, vectors: Scores, start: int
) -> None:
    for bag in range(len(offsets) - 1):
        total, count = vectors[bag, start : start + table.shape[1]], offsets[bag + 1] - offsets[bag]
        for place in range(offsets[bag], offsets[bag + 1]):
            row = table[ids[place]]
            for i in range(len(total)):
                total[i] += row[i]
        if mean and count > 1:
            for i in range(len(total)):
                total[i] /= np.float32(count)
