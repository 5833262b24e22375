"""The graphs of a batch of sentences, as columns with a row for each edge."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from arcmill.arrays import Flags, Ids, Offsets
from arcmill.trees.sentences import Sentences


@dataclass(frozen=True)
class Edges:
    """The word at row `rows[i]` of a batch has the head `heads[i]`, by relation `deprels[i]`.

    Heads count from 1 in the sentence, and 0 is the root. Edges are distinct, and sorted by row,
    head and relation, as DEPS wants them; `Edges.of` sees to that. Relations are
    dictionary-encoded.
    """

    rows: Offsets
    heads: Ids
    deprels: pa.DictionaryArray

    @classmethod
    def of(cls, rows: NDArray[Any], heads: NDArray[Any], deprels: pa.Array) -> Self:
        """From edges in any order, some of them perhaps repeated."""
        encoded = deprels.dictionary_encode()
        spelled = encoded.dictionary.cast(pa.string())
        names = pc.unique(spelled).drop_null().sort()
        ids = pc.index_in(spelled, names).take(encoded.indices).to_numpy()
        rows, heads = rows.astype(np.int64), heads.astype(np.int32)
        keys = (rows * (int(heads.max(initial=0)) + 1) + heads) * len(names) + ids
        _, kept = np.unique(keys, return_index=True)
        return cls(rows[kept], heads[kept], pa.DictionaryArray.from_arrays(ids[kept], names))

    @classmethod
    def of_trees(cls, sentences: Sentences) -> Self:
        """Each word's one arc."""
        return cls.of(np.arange(sentences.word_count), sentences.heads, sentences.words["deprel"])

    def __len__(self) -> int:
        return len(self.rows)

    def __or__(self, other: Self) -> Self:
        """The edges of either, for the same batch."""
        return self.of(
            np.concatenate([self.rows, other.rows]),
            np.concatenate([self.heads, other.heads]),
            pa.concat_arrays([self.deprels, other.deprels]),
        )

    def filter(self, kept: Flags) -> Self:
        return type(self)(self.rows[kept], self.heads[kept], self.deprels.filter(kept))

    def head_rows(self, offsets: Offsets) -> Offsets:
        """The row of each head, or -1 for the root. `offsets` are the batch's."""
        firsts = np.repeat(offsets[:-1], np.diff(offsets))[self.rows]
        return np.where(self.heads > 0, firsts + self.heads - 1, -1)
