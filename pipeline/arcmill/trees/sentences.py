"""A batch of sentences, held as columns with offsets.

Word columns, each present once a stage has made it:

    form                          string
    lemma, upos, xpos, feats      string; null where CoNLL-U has `_`
    head                          int32, from 1 in the sentence; 0 is the root
    deprel                        string
    deps                          string: the word's edges in a graph, as CoNLL-U's DEPS has them
    start_char, end_char          int64 code points into the document, end exclusive
    token                         string: the surface form on each word of a multiword token,
                                  whose words also share its span; null elsewhere
    entity                        string: `B-PER`, `I-PER` or `O`; null where it is not annotated
    confidence                    float32
    repaired                      bool
    label...                      string: the parts of an encoding's label

Sentence columns:

    document                      int64: the index of its document in the batch of texts
    start_char, end_char, text    its span and the document's characters there
    split                         bool: it is a piece of a sentence that passed the word limit
    language                      string: the ISO 639 code of its passage
    prose                         bool: it is running text
    tree                          string: its bracketed constituency tree

Any string column may be dictionary-encoded. Stages pass on the columns they do not know.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from arcmill.arrays import Flags, Ids, Offsets, offsets_of, ranges

TAG_COLUMNS = ("upos", "xpos", "feats", "lemma")


@dataclass(frozen=True)
class Sentences:
    """Sentence `i` is row `i` of `info`, and rows `offsets[i]:offsets[i + 1]` of `words`."""

    offsets: Offsets
    words: Mapping[str, pa.Array]
    info: Mapping[str, pa.Array] = field(default_factory=dict)

    @classmethod
    def from_lists(cls, **columns: Sequence[Sequence[Any]]) -> Self:
        """Build word columns from a list per sentence: `from_lists(form=[["Bees", "hum"]])`."""
        lengths = np.array([len(row) for row in next(iter(columns.values()))], np.int64)
        types = {"head": pa.int32(), "form": pa.string()}
        words = {
            name: pa.array([value for row in rows for value in row], types.get(name))
            for name, rows in columns.items()
        }
        return cls(offsets_of(lengths), words)

    @classmethod
    def from_arrow(cls, batch: pa.RecordBatch) -> Self:
        """The inverse of `to_arrow`."""
        nested = batch.column("words")
        offsets = nested.offsets.to_numpy().astype(np.int64)
        flat = nested.flatten()
        words = {item.name: flat.field(item.name) for item in flat.type}
        info = {name: batch.column(name) for name in batch.schema.names if name != "words"}
        return cls(offsets - offsets[0], words, info)

    @classmethod
    def concat(cls, batches: Sequence[Self]) -> Self:
        """Join one or more batches that have the same columns."""
        first = batches[0]
        return cls(
            offsets_of(np.concatenate([batch.lengths for batch in batches])),
            {name: pa.concat_arrays([b.words[name] for b in batches]) for name in first.words},
            {name: pa.concat_arrays([b.info[name] for b in batches]) for name in first.info},
        )

    def to_arrow(self) -> pa.RecordBatch:
        """A row per sentence, its words in a list of structs named `words`. Copies nothing."""
        flat = pa.StructArray.from_arrays(list(self.words.values()), list(self.words))
        nested = pa.LargeListArray.from_arrays(pa.array(self.offsets), flat)
        return pa.RecordBatch.from_arrays([*self.info.values(), nested], [*self.info, "words"])

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def word_count(self) -> int:
        return int(self.offsets[-1])

    @property
    def lengths(self) -> Offsets:
        return np.diff(self.offsets)

    @property
    def heads(self) -> Ids:
        return np.array(self.words["head"], np.int32)

    @property
    def head_rows(self) -> Offsets:
        """The row of each word's head, or -1 for the root."""
        heads = self.heads
        return np.where(heads > 0, np.repeat(self.offsets[:-1] - 1, self.lengths) + heads, -1)

    @property
    def sentence_of_word(self) -> Offsets:
        return np.repeat(np.arange(len(self)), self.lengths)

    @property
    def positions(self) -> Offsets:
        """Each word's number in its sentence, from 1."""
        return ranges(np.ones(len(self), np.int64), self.lengths)

    def strings(self, column: str) -> pa.Array:
        """A word column as plain strings, or nulls if there is no such column."""
        return self.words.get(column, pa.nulls(self.word_count)).cast(pa.string())

    def has_values(self, column: str) -> bool:
        """Whether the word column exists and is not null throughout."""
        return column in self.words and self.words[column].null_count < self.word_count

    def lists(self, column: str) -> list[list[Any]]:
        """A word column as one Python list per sentence."""
        values, offsets = self.words[column].to_pylist(), self.offsets.tolist()
        return [values[offsets[i] : offsets[i + 1]] for i in range(len(self))]

    def with_words(self, **columns: pa.Array | NDArray[Any]) -> Self:
        return replace(self, words={**self.words, **_as_arrow(columns)})

    def without_words(self, *columns: str) -> Self:
        return replace(self, words={n: c for n, c in self.words.items() if n not in columns})

    def worded(self) -> Self:
        """Without the sentences that have no words."""
        return self if self.lengths.all() else self.take(np.flatnonzero(self.lengths))

    def select(self, words: Sequence[str], info: Sequence[str] = ()) -> Self:
        """Keep only these word columns and sentence columns."""
        return type(self)(
            self.offsets, {n: self.words[n] for n in words}, {n: self.info[n] for n in info}
        )

    def with_info(self, **columns: pa.Array | NDArray[Any]) -> Self:
        return replace(self, info={**self.info, **_as_arrow(columns)})

    def word_rows(self, indices: NDArray[Any]) -> Offsets:
        """The rows of `words` that belong to the sentences at `indices`, in that order."""
        starts = self.offsets[indices]
        return ranges(starts, self.offsets[indices + 1] - starts)

    def take(self, indices: Sequence[int] | NDArray[Any]) -> Self:
        chosen = np.asarray(indices, np.int64)
        rows, sentences = pa.array(self.word_rows(chosen)), pa.array(chosen)
        return type(self)(
            offsets_of(self.lengths[chosen]),
            {name: column.take(rows) for name, column in self.words.items()},
            {name: column.take(sentences) for name, column in self.info.items()},
        )


def _as_arrow(columns: Mapping[str, pa.Array | NDArray[Any]]) -> dict[str, pa.Array]:
    return {
        name: pa.array(column) if isinstance(column, np.ndarray) else column
        for name, column in columns.items()
    }


def in_multiword_token(sentences: Sentences) -> Flags:
    if "token" not in sentences.words or "start_char" not in sentences.words:
        return np.zeros(sentences.word_count, np.bool_)
    return np.array(sentences.words["token"].is_valid(), np.bool_)


def token_starts(sentences: Sentences) -> Flags:
    """Whether each word is the first of its token."""
    multiword = in_multiword_token(sentences)
    starts = np.ones(sentences.word_count, np.bool_)
    if multiword.any():
        same_span = np.diff(np.asarray(sentences.words["start_char"])) == 0
        starts[1:] = ~(multiword[1:] & multiword[:-1] & same_span)
        starts[sentences.offsets[:-1]] = True
    return starts


def word_edges(sentences: Sentences, starts: Offsets, ends: Offsets) -> tuple[Offsets, Offsets]:
    """Narrow each word's span from its token's to its own, where the words spell the token."""
    rows = np.flatnonzero(in_multiword_token(sentences))
    if not len(rows):
        return starts, ends
    lengths = pc.utf8_length(sentences.words["form"].take(rows).cast(pa.string())).to_numpy()
    opens, before = token_starts(sentences)[rows], offsets_of(lengths)
    token, edges = np.cumsum(opens) - 1, before[np.append(np.flatnonzero(opens), len(rows))]
    fits = np.diff(edges)[token] == ends[rows] - starts[rows]
    rows, starts, ends = rows[fits], starts.copy(), ends.copy()
    starts[rows] += (before[:-1] - edges[token])[fits]
    ends[rows] = starts[rows] + lengths[fits]
    return starts, ends


def has_trees(sentences: Sentences) -> bool:
    """Whether every word has a head."""
    return not sentences.words["head"].null_count
