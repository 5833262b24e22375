"""Constituency trees as three labels a word. The encodings differ in the first, the tree's shape.

    const_depth    in `relative-depth`: the change in the ancestors shared with the next word
    const_moves    in `in-order`: the word's transitions
    const_label    the lowest ancestor that the word shares with the next
    const_unary    the phrases that hold this word alone

A unary chain counts as one phrase, and is spelled top down with spaces. `_` stands for no phrase.
"""

from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arcmill.encodings.config import ConstituencyEncoding
from arcmill.encodings.constituency.depth import RelativeDepth
from arcmill.encodings.constituency.in_order import InOrder
from arcmill.encodings.constituency.shape import PhraseShape, Spans
from arcmill.encodings.constituency.writing import NO_PHRASE, write_trees
from arcmill.encodings.labels import Labels
from arcmill.trees.bracketed import ROOT, Tree, parse_tree
from arcmill.trees.sentences import Sentences

SHAPES: dict[ConstituencyEncoding, PhraseShape] = {
    "relative-depth": RelativeDepth(),
    "in-order": InOrder(),
}
_NAMES = ("const_label", "const_unary")


def parts(encoding: ConstituencyEncoding) -> tuple[str, ...]:
    return SHAPES[encoding].column, *_NAMES


PARTS = parts("relative-depth")


def encoding_of(columns: Collection[str]) -> ConstituencyEncoding:
    """The encoding whose labels these word columns hold."""
    return next(name for name, shape in SHAPES.items() if shape.column in columns)


def encode(
    trees: Sentences, encoding: ConstituencyEncoding = "relative-depth"
) -> dict[str, pa.Array]:
    """A column for each part, from the sentence column `tree`. A null tree gives null labels."""
    lowest, unary = [NO_PHRASE] * trees.word_count, [NO_PHRASE] * trees.word_count
    spans = []
    for text, first in zip(trees.info["tree"].to_pylist(), trees.offsets.tolist(), strict=False):
        for (start, end), name in _chains(parse_tree(text).simplified()).items() if text else ():
            if end - start == 1:
                unary[first + start] = name
            else:
                spans.append((first + start, first + end - 1))
                lowest[first + start : first + end - 1] = [name] * (end - start - 1)
    offsets = np.require(trees.offsets, np.int64, ["C", "W"])
    shape = SHAPES[encoding].label(offsets, Spans(*np.array(spans, np.int64).reshape(-1, 2).T))
    has_tree = trees.info["tree"].is_valid().take(trees.sentence_of_word)
    return {
        part: pc.if_else(has_tree, pa.array(labels, pa.string()), None)
        for part, labels in zip(parts(encoding), (shape, lowest, unary), strict=True)
    }


def _chains(tree: Tree) -> dict[tuple[int, int], str]:
    chains: dict[tuple[int, int], list[str]] = {}
    for label, start, end in tree.phrases:
        chains.setdefault((start, end), []).append(label)
    return {
        span: " ".join(label for label in chain if label != ROOT) or NO_PHRASE
        for span, chain in chains.items()
    }


def decode(sentences: Sentences) -> pa.Array:
    """One bracketed string a sentence, under ROOT, from any labels of either encoding."""
    encoding = encoding_of(sentences.words)
    shape, label, unary = (Labels.from_arrow(sentences.words[part]) for part in parts(encoding))
    offsets = np.require(sentences.offsets, np.int64, ["C", "W"])
    return write_trees(sentences, SHAPES[encoding].steps(offsets, shape), label, unary)
