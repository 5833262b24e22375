"""The trees of a batch as one forest, with what the rules ask about its words."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa

from arcmill.arrays import Flags, Offsets
from arcmill.trees.sentences import Sentences


class Forest:
    """Words go by their row in the batch, and -1 is none."""

    def __init__(self, trees: Sentences) -> None:
        self._words = trees.words
        # The row of the word before each word's sentence.
        self.before = np.repeat(trees.offsets[:-1] - 1, trees.lengths)
        heads = trees.heads
        self.heads: Offsets = np.where(heads > 0, self.before + heads, -1)
        self.deprels = trees.words["deprel"].dictionary_encode()
        self._relation_ids = self.deprels.indices.to_numpy().astype(np.intp)
        self._relations: list[str] = self.deprels.dictionary.to_pylist()

    def by_relation(self, value: Callable[[str], int]) -> Offsets:
        values = np.array(list(map(value, self._relations)), np.int64)
        return np.asarray(values[self._relation_ids])

    def has(self, *relations: str) -> Flags:
        """Whether each word has a head, by one of these relations with any subtype."""
        known = np.array([name.partition(":")[0] in relations for name in self._relations], bool)
        found: Flags = known[self._relation_ids] & (self.heads >= 0)
        return found

    def has_exactly(self, relation: str) -> Flags:
        found: Flags = (self.by_relation(relation.__eq__) > 0) & (self.heads >= 0)
        return found

    def dependent(self, among: Flags, *, first: bool = False) -> Offsets:
        """Each word's last dependent among these, or its first."""
        rows = np.flatnonzero(among)
        found = np.full(len(self.heads), -1)
        np.maximum.at(found, self.heads[rows], rows)
        if first:
            np.minimum.at(found, self.heads[rows], rows)
        return found

    def strings(self, column: str, rows: Offsets) -> pa.Array:
        """Null for no word, and for a column that the batch lacks."""
        if column not in self._words:
            return pa.nulls(len(rows), pa.string())
        return self._words[column].take(pa.array(rows, mask=rows < 0))

    def passes(self, column: str, test: Callable[[str], bool], among: Flags | None = None) -> Flags:
        """Whether each word has a value that passes. A large vocabulary wants `among`."""
        found = np.zeros(len(self.heads), np.bool_)
        rows = np.arange(len(found)) if among is None else np.flatnonzero(among)
        values = self.strings(column, rows).dictionary_encode()
        names = values.dictionary
        ids = values.indices.cast(pa.int64()).fill_null(len(names)).to_numpy()
        used = np.flatnonzero(np.bincount(ids, minlength=len(names))[: len(names)])
        passing = np.zeros(len(names) + 1, np.bool_)
        passing[used] = [bool(name and test(name)) for name in names.take(used).to_pylist()]
        found[rows] = passing[ids]
        return found

    def heads_of(self, dependents: Flags) -> Flags:
        """Whether each word is the head of one of these."""
        found = np.zeros(len(self.heads) + 1, np.bool_)
        found[self.heads[dependents]] = True
        return found[:-1]
