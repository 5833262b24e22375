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


def has_deps(sentences: Sentences) -> bool:
    return "deps" in sentences.words and sentences.words["deps"].null_count < sentences.word_count


def read_deps(sentences: Sentences, *, reattach: bool = False) -> Edges:
    """Edges from empty nodes are left out, as UD's scorer leaves them out.

    With `reattach`, a word that hangs from an empty node gets its arc of the basic tree instead.
    """
    column = sentences.words.get("deps", pa.nulls(sentences.word_count))
    lists = pc.split_pattern(column.cast(pa.string()), "|")
    rows, written = pc.list_parent_indices(lists).to_numpy(), lists.flatten()
    parts = pc.extract_regex(written, _EDGE)
    _refuse(sentences, rows, written, np.array(parts.is_null(), np.bool_), "is not head:relation")
    heads = parts.field("head").cast(pa.int32()).to_numpy()
    beyond = heads > np.repeat(sentences.lengths, sentences.lengths)[rows]
    _refuse(sentences, rows, written, beyond, "names a word that the sentence lacks")
    from_word = np.array(pc.equal(parts.field("empty_node"), ""), np.bool_)
    loops = from_word & (heads == sentences.positions[rows])
    _refuse(sentences, rows, written, loops, "makes the word its own head")
    edges = Edges.of(rows[from_word], heads[from_word], parts.field("deprel").filter(from_word))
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


def _refuse(sentences: Sentences, rows: Offsets, written: pa.Array, bad: Flags, fault: str) -> None:
    if not bad.any():
        return
    first = int(bad.argmax())
    sentence = int(sentences.sentence_of_word[rows[first]])
    lines = sentences.info.get("line")
    place = f"sentence {sentence + 1}" if lines is None else f"sentence at line {lines[sentence]}"
    word, edge = sentences.positions[rows[first]], written[first].as_py()[:40]
    raise ArcmillError(f"{place}, word {word}: the edge {edge!r} in DEPS {fault}")
