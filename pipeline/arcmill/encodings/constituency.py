"""Constituency trees as three labels a word. The encodings differ in the first, the tree's shape.

    const_depth    in `relative-depth`: the change in the ancestors shared with the next word
    const_moves    in `in-order`: the word's transitions
    const_label    the lowest ancestor that the word shares with the next
    const_unary    the phrases that hold this word alone

A unary chain counts as one phrase, and is spelled top down with spaces. `_` stands for no phrase.
"""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arcmill.arrays import Ids, Offsets, Scores, kernel
from arcmill.encodings.base import best_labels
from arcmill.encodings.config import ConstituencyEncoding
from arcmill.encodings.labels import Labels
from arcmill.encodings.transitions.system import (
    FIRST_FREE_COLUMN,
    LENGTH,
    READ,
    Tables,
    Transition,
    TransitionSystem,
)
from arcmill.trees.bracketed import ROOT, Tree, escape, parse_tree
from arcmill.trees.sentences import Sentences


class Spans(NamedTuple):
    """The rows of the first and last word of each phrase that has two words or more.

    They are distinct, and stand in the order of their opening brackets.
    """

    firsts: Offsets
    lasts: Offsets

    def steps(self, words: int) -> Ids:
        """For each word, the phrases that it opens less those that it closes."""
        opened, closed = (np.bincount(rows, minlength=words) for rows in self)
        return (opened - closed).astype(np.int32)


class PhraseShape(Protocol):
    """What a constituency encoding provides: the part of a label that gives the tree's shape."""

    column: str

    def label(self, offsets: Offsets, spans: Spans) -> list[str]: ...

    def steps(self, offsets: Offsets, labels: Labels) -> Ids:
        """From any labels, each word's change in the ancestors that it shares with the next."""

    def search(self, offsets: Offsets, scores: Scores, vocabulary: Sequence[str]) -> Ids:
        """The best well-formed labels; without a search for them, each word's best label."""
        return best_labels(scores)


_END = "END"
_STEP = re.compile(r"[+-]?[0-9]{1,6}")


class RelativeDepth(PhraseShape):
    """The encoding of Gómez-Rodríguez and Vilares (2018).

    A label is the change in the number of ancestors that a word shares with the next word. The
    last word has END.
    """

    column = "const_depth"

    def label(self, offsets: Offsets, spans: Spans) -> list[str]:
        labels = spans.steps(offsets[-1]).astype(str)
        labels[offsets[1:] - 1] = _END
        return list(labels.tolist())

    def steps(self, offsets: Offsets, labels: Labels) -> Ids:
        """A label that is no number changes nothing."""
        steps = [int(name) if _STEP.fullmatch(name) else 0 for name in labels.names]
        return np.array(steps, np.int32)[labels.ids]


SHIFT, PROJECT, REDUCE = range(3)
# For exact decoding, the depth is the number of open phrases.
_TRANSITIONS = (
    Transition("SH", reads=True),
    Transition("PJ", change=1, looks_ahead=True),
    Transition("RE", need=1, change=-1),
)
# A configuration's columns: a phrase's first and last word, or 0 while it has none; the stack of
# open phrases; and in row 0, their number and the first word of the item on top.
_FIRST, _LAST, _OPEN, _DEPTH, _ITEM = range(FIRST_FREE_COLUMN, FIRST_FREE_COLUMN + 5)
# A gold tree's one column.
_GOLD_LAST = 0


@kernel
def _allowed(state: Ids, transition: int, argument: int) -> bool:
    word = state[0, READ]
    if transition == SHIFT or state[word, _FIRST]:
        return transition == SHIFT
    return bool(word < state[0, LENGTH] if transition == PROJECT else state[0, _DEPTH] > 0)


@kernel
def _apply(state: Ids, transition: int, argument: int) -> None:
    word = state[0, READ]
    if transition == SHIFT:
        state[0, _ITEM] = word + 1
    elif transition == PROJECT:
        state[0, _DEPTH] += 1
        state[state[0, _DEPTH], _OPEN] = word
        # A phrase that is never reduced ends with the sentence.
        state[word, _FIRST], state[word, _LAST] = state[0, _ITEM], state[0, LENGTH]
    else:
        phrase = state[state[0, _DEPTH], _OPEN]
        state[0, _DEPTH] -= 1
        state[phrase, _LAST], state[0, _ITEM] = word, state[phrase, _FIRST]


@kernel
def _oracle(state: Ids, gold: Ids) -> tuple[int, int]:
    word, depth = state[0, READ], state[0, _DEPTH]
    if depth and gold[state[depth, _OPEN], _GOLD_LAST] == word:
        return REDUCE, 0
    return PROJECT if gold[word, _GOLD_LAST] and not state[word, _FIRST] else SHIFT, 0


class InOrder(PhraseShape):
    """The in-order transition system of Liu and Zhang (2017).

        SH    shift the next word
        PJ    project: open a phrase whose first child is the item on top of the stack
        RE    reduce: close the innermost open phrase

    With unary chains collapsed, a phrase has two children or more. So at most one is projected
    after each word `w`, and row `w` of a table describes it.
    """

    column = "const_moves"
    system = TransitionSystem(_TRANSITIONS, _allowed, _apply, _oracle, depth_cap=64)

    def label(self, offsets: Offsets, spans: Spans) -> list[str]:
        firsts, lasts = spans
        # A first child is the next phrase if that starts at the same word, and else the word.
        projected_at = np.where(np.diff(firsts, append=-1) == 0, np.roll(lasts, -1), firsts)
        golds = Tables.blank(np.diff(offsets) + 1, 1)
        before = offsets[np.searchsorted(offsets, firsts, "right") - 1] - 1
        golds.rows[golds.word_rows(offsets)[projected_at], _GOLD_LAST] = lasts - before
        labels = self.system.label(offsets, _initial_states(offsets), golds)
        return list(labels.to_arrow().to_pylist())

    def steps(self, offsets: Offsets, labels: Labels) -> Ids:
        states = _initial_states(offsets)
        self.system.run(offsets, states, labels)
        words = states.rows[states.word_rows(offsets)]
        projected = words[:, _FIRST] > 0
        before = np.repeat(offsets[:-1] - 1, np.diff(offsets))[projected]
        spans = Spans(before + words[projected, _FIRST], before + words[projected, _LAST])
        steps = spans.steps(len(words))
        # One more ancestor holds whatever items the transitions left side by side.
        steps[offsets[:-1]] += 1
        return steps

    def search(self, offsets: Offsets, scores: Scores, vocabulary: Sequence[str]) -> Ids:
        offsets = np.require(offsets, np.int64, ["C", "W"])
        return self.system.search(offsets, np.require(scores, np.float32, ["C", "W"]), vocabulary)


def _initial_states(offsets: Offsets) -> Tables:
    return Tables.blank(np.diff(offsets) + 1, _ITEM + 1)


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


NO_PHRASE = "_"
_CATEGORY = re.compile(r"[^()\s\ufeff]+")


def write_trees(sentences: Sentences, steps: Ids, label: Labels, unary: Labels) -> pa.Array:
    """One string a sentence, under ROOT, from any steps and labels at all.

    The repairs: a depth never falls below 1; of the labels given to one phrase, the first wins; a
    phrase that no label names is left out.
    """
    # Every tree is a run of pieces: openings, then as many closings, then the words.
    chains = [[ROOT], *map(_chain, label.names), *map(_chain, unary.names)]
    brackets = ["".join(f" ({name}" for name in chain) for chain in chains]
    brackets += [")" * len(chain) for chain in chains]
    brackets[0] = brackets[0].lstrip()
    named = np.array([bool(chain) for chain in chains])
    phrases = np.where(named[label.ids + 1], label.ids + 1, -1).astype(np.int32)
    unaries = unary.ids + np.int32(1 + len(label.names))
    order, edges = _arrange(steps, phrases, unaries, sentences.offsets, len(chains))
    pieces = pa.concat_arrays([pa.array(brackets, pa.string()), _leaves(sentences)]).take(order)
    return pc.binary_join(pa.LargeListArray.from_arrays(edges, pieces), "")


def _chain(name: str) -> list[str]:
    return [category for category in _CATEGORY.findall(name) if category not in (NO_PHRASE, ROOT)]


def _leaves(sentences: Sentences) -> pa.Array:
    words = sentences.words
    tags = [words[name].cast(pa.string()) for name in ("xpos", "upos") if name in words]
    tag = pc.coalesce(*tags, pa.repeat("X", sentences.word_count))
    form = words["form"].cast(pa.string())
    return pc.binary_join_element_wise(" (", escape(tag), " ", escape(form), ")", "")


@kernel
def _arrange(
    steps: Ids, phrases: Ids, unaries: Ids, offsets: Offsets, chains: int
) -> tuple[Offsets, Offsets]:
    """The pieces of every tree in order, and where each tree's pieces start.

    A phrase is known by the first word after which it is the lowest shared ancestor.
    """
    words = len(steps)
    chain, depth, start = phrases.copy(), np.zeros(words, np.int64), np.zeros(words, np.int64)
    # The phrases that open at a word, outermost first, as a linked list; and how many close at it.
    outermost, inner = np.full(words, -1), np.full(words, -1)
    closing, stack = np.zeros(words, np.int64), np.zeros(words, np.int64)
    order, edges = np.zeros(5 * words + 2 * len(offsets), np.int64), np.zeros_like(offsets)
    size = 0
    for sentence in range(len(offsets) - 1):
        first, last = offsets[sentence], offsets[sentence + 1] - 1
        level = height = 0
        for word in range(first, last + 1):
            level = 0 if word == last else max(level + steps[word], 1)
            start[word] = word
            while height and depth[stack[height - 1]] > level:
                height -= 1
                closing[word] += 1
                start[word] = start[stack[height]]
            if height and depth[stack[height - 1]] == level:
                if chain[stack[height - 1]] < 0:
                    chain[stack[height - 1]] = phrases[word]
            elif level:
                depth[word], stack[height] = level, word
                inner[word], outermost[start[word]] = outermost[start[word]], word
                height += 1
        order[size] = 0
        size += 1
        for word in range(first, last + 1):
            phrase = outermost[word]
            while phrase >= 0:
                stack[height] = chain[phrase]
                height += 1
                if chain[phrase] >= 0:
                    order[size] = chain[phrase]
                    size += 1
                phrase = inner[phrase]
            order[size], order[size + 1] = unaries[word], 2 * chains + word
            order[size + 2] = chains + unaries[word]
            size += 3
            for _ in range(closing[word]):
                height -= 1
                if stack[height] >= 0:
                    order[size] = chains + stack[height]
                    size += 1
        order[size] = chains
        size += 1
        edges[sentence + 1] = size
    return order[:size], edges
