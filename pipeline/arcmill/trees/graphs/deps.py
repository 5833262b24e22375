"""Edges to and from the word column `deps`, which is CoNLL-U's DEPS: `2:nsubj|4:nsubj:xsubj`.

An empty node is no word, so it has no edges here, to it or from it.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arcmill.arrays import Flags, Offsets, offsets_of
from arcmill.errors import ArcmillError
from arcmill.trees.graphs.edges import Edges
from arcmill.trees.sentences import Sentences

_EDGE = r"^(?P<head>\d{1,9})(?P<empty_node>(?:\.\d+)?):(?P<deprel>.+)$"
_TREE = {"head", "deprel"}


class _Written:
    """Each edge as the column has it."""

    def __init__(self, sentences: Sentences) -> None:
        column = sentences.words.get("deps", pa.nulls(sentences.word_count))
        lists = pc.split_pattern(column.cast(pa.string()), "|")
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
    """With no graph in each sentence that `read_deps` would refuse, and the number of those."""
    written, sentence = _Written(sentences), sentences.sentence_of_word
    bad = np.unique(sentence[written.rows[np.any(list(written.faults.values()), axis=0)]])
    if not len(bad):
        return sentences, 0
    deps = pc.if_else(np.isin(sentence, bad), None, sentences.words["deps"])
    return sentences.with_words(deps=deps), len(bad)


def has_deps(sentences: Sentences) -> bool:
    return "deps" in sentences.words and sentences.words["deps"].null_count < sentences.word_count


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
    """For words that are written without the empty nodes that their DEPS may name."""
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
