"""Dependency graphs, in which a word has any number of heads.

`Edges` holds a batch's graphs with one row per edge. The word column `deps` holds them as CoNLL-U's
DEPS does: `2:nsubj|4:nsubj:xsubj`. Edges to and from empty nodes are left out.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from arcmill.arrays import Flags, Ids, Offsets, offsets_of
from arcmill.errors import ArcmillError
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


_EDGE = r"^(?P<head>\d{1,9})(?P<empty_node>(?:\.\d+)?):(?P<deprel>.+)$"
_TREE = {"head", "deprel"}


class _Written:
    """Each edge as the column has it."""

    def __init__(self, sentences: Sentences) -> None:
        lists = pc.split_pattern(sentences.strings("deps"), "|")
        self.rows, self.texts = pc.list_parent_indices(lists).to_numpy(), lists.flatten()
        parts = pc.extract_regex(self.texts, _EDGE)
        heads, empty_nodes, self.deprels = parts.flatten()
        self.heads = heads.cast(pa.int32()).fill_null(0).to_numpy()
        self.from_word = np.array(pc.equal(empty_nodes, "").fill_null(False), np.bool_)
        lengths = np.repeat(sentences.lengths, sentences.lengths)[self.rows]
        own = sentences.positions[self.rows]
        self.faults: dict[str, Flags] = {
            "is not head:relation": np.array(parts.is_null(), np.bool_),
            "names a word that the sentence lacks": self.heads > lengths,
            "makes the word its own head": self.from_word & (self.heads == own),
        }


def without_unreadable_deps(sentences: Sentences) -> tuple[Sentences, int]:
    """Clear DEPS in the sentences that `read_deps` would refuse. Also returns their count."""
    written, sentence = _Written(sentences), sentences.sentence_of_word
    bad = np.unique(sentence[written.rows[np.any(list(written.faults.values()), axis=0)]])
    if not len(bad):
        return sentences, 0
    deps = pc.if_else(np.isin(sentence, bad), None, sentences.words["deps"])
    return sentences.with_words(deps=deps), len(bad)


def has_deps(sentences: Sentences) -> bool:
    return sentences.has_values("deps")


def read_deps(sentences: Sentences, *, reattach: bool = False) -> Edges:
    """Edges from empty nodes are left out, as UD's scorer leaves them out.

    With `reattach`, a word that hangs from an empty node gets its arc of the basic tree instead.
    """
    written = _Written(sentences)
    rows, from_word = written.rows, written.from_word
    for fault, bad in written.faults.items():
        _refuse(sentences, rows, written.texts, bad, fault)
    edges = Edges.of(rows[from_word], written.heads[from_word], written.deprels.filter(from_word))
    if reattach and not from_word.all():
        orphans = rows[~from_word]
        basic_heads, deprels = (sentences.words[name].take(orphans) for name in ("head", "deprel"))
        known = np.array(basic_heads.is_valid(), np.bool_)
        edges |= Edges.of(orphans[known], basic_heads.drop_null().to_numpy(), deprels.filter(known))
    return edges


def with_deps(sentences: Sentences, edges: Edges) -> Sentences:
    """The inverse of `read_deps`. A word without a head has a null."""
    written = pc.binary_join_element_wise(
        pa.array(edges.heads).cast(pa.string()), edges.deprels.cast(pa.string()), ":"
    )
    counts = np.bincount(edges.rows, minlength=sentences.word_count)
    lists = pa.LargeListArray.from_arrays(offsets_of(counts), written, mask=pa.array(counts == 0))
    return sentences.with_words(deps=pc.binary_join(lists, "|"))


def without_empty_nodes(sentences: Sentences) -> Sentences:
    """Remove edges from empty nodes, for output that leaves those nodes out."""
    if not has_deps(sentences) or _Written(sentences).from_word.all():
        return sentences
    return with_deps(sentences, read_deps(sentences, reattach=sentences.words.keys() >= _TREE))


def _refuse(sentences: Sentences, rows: Offsets, written: pa.Array, bad: Flags, fault: str) -> None:
    if not bad.any():
        return
    first = int(bad.argmax())
    sentence = int(sentences.sentence_of_word[rows[first]])
    lines = sentences.info.get("line")
    place = f"sentence {sentence + 1}" if lines is None else f"sentence at line {lines[sentence]}"
    word, edge = sentences.positions[rows[first]], written[first].as_py()[:40]
    raise ArcmillError(f"{place}, word {word}: the edge {edge!r} in DEPS {fault}")
