"""Encodings of dependency graphs: brackets in planes, and a list-based transition system.

They encode unlabelled edges. `graph_codec.GraphCodec` adds relations and repair.
"""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from arcmill.arrays import Flags, Ids, Offsets, Scores, kernel, offsets_of, ranges
from arcmill.encodings.labels import BracketLabels, Labels
from arcmill.encodings.transitions.system import (
    FIRST_FREE_COLUMN,
    LENGTH,
    READ,
    Tables,
    Transition,
    TransitionSystem,
)
from arcmill.encodings.viterbi import Balance, Effect


class Links(NamedTuple):
    """Edges without relations: each dependent's row, and its head from 1, or 0 for the root.

    No word is its own head. Two words that several relations join are linked as many times.
    """

    rows: Offsets
    heads: Ids


class GraphEncoding(Protocol):
    """Sequences of labels hold one item for each of `parts`."""

    parts: tuple[str, ...]

    def encode(self, offsets: Offsets, links: Links) -> tuple[Sequence[Labels], Flags]:
        """The labels of any graphs, and which of the links they express."""

    def decode(self, offsets: Offsets, labels: Sequence[Labels]) -> Links:
        """Links in any order, from any labels."""

    def search(self, offsets: Offsets, scores: Scores, vocabulary: Sequence[str]) -> Ids:
        """The best well-formed labels of one part."""


_LABELS = BracketLabels("^\\></", r"\^*\\*>*<*/*")
_ROOT, _CLOSES_LEFT, _CLOSES_RIGHT, _OPENS_LEFT, _OPENS_RIGHT = range(5)


def _effect(name: str) -> Effect | None:
    if (counts := _LABELS.parse(name)) is None:
        return None
    _, closes_left, closes_right, opens_left, opens_right = counts
    changes = opens_left - closes_left, opens_right - closes_right
    return Effect((closes_left, closes_right), changes)


class GraphBrackets(GraphEncoding):
    r"""The bracketing encoding of Ezquerro, Vilares and Gómez-Rodríguez (2024).

    An edge to an earlier word puts `<` on its dependent and `\` on its head. An edge to a later
    word puts `/` on its head and `>` on its dependent. In one plane, no two edges of one direction
    cross. An edge from the root is a `^` in the first plane, so it crosses nothing.
    """

    balance = Balance(_effect, caps=(20, 20), start=(0, 0), end=(0, 0))

    def __init__(self, planes: int) -> None:
        self.parts = tuple(f"graph_plane{plane}" for plane in range(1, planes + 1))

    def encode(self, offsets: Offsets, links: Links) -> tuple[Sequence[Labels], Flags]:
        rows, heads = links
        firsts = np.repeat(offsets[:-1], np.diff(offsets))
        # An edge from the root starts and ends at its dependent.
        head_rows = np.where(heads > 0, firsts[rows] + heads - 1, rows)
        order = np.lexsort((np.abs(head_rows - rows), np.maximum(head_rows, rows)))
        counts = np.zeros((len(self.parts), len(firsts), len(_LABELS.brackets)), np.int32)
        kept = _place(rows, head_rows, order, counts)
        return [Labels.from_table(plane, _LABELS.spell) for plane in counts], kept

    def decode(self, offsets: Offsets, labels: Sequence[Labels]) -> Links:
        planes = [_LABELS.counts(plane.names)[plane.ids] for plane in labels]
        found = np.concatenate([_match(offsets, counts, counts.sum()) for counts in planes])
        return Links(found[:, 0], found[:, 1].astype(np.int32))

    def search(self, offsets: Offsets, scores: Scores, vocabulary: Sequence[str]) -> Ids:
        return self.balance.search(offsets, scores, vocabulary)


@kernel
def _place(rows: Offsets, head_rows: Offsets, order: Offsets, counts: Ids) -> Flags:
    """Give each edge the first plane where it crosses nothing, and say which edges got one.

    They come by their right ends, the shortest first. So an edge crosses an earlier one just where
    its left end lies under that one.
    """
    planes, words, _ = counts.shape
    covered, kept = np.zeros((planes, 2, words), np.bool_), np.zeros(len(rows), np.bool_)
    for edge in order:
        row, head = rows[edge], head_rows[edge]
        if head == row:
            counts[0, row, _ROOT] += 1
            kept[edge] = True
            continue
        left, right, rightwards = min(row, head), max(row, head), int(head < row)
        for plane in range(planes):
            if not covered[plane, rightwards, left]:
                for between in range(left + 1, right):
                    covered[plane, rightwards, between] = True
                counts[plane, left, _OPENS_LEFT + rightwards] += 1
                counts[plane, right, _CLOSES_LEFT + rightwards] += 1
                kept[edge] = True
                break
    return kept


@kernel
def _match(offsets: Offsets, counts: Ids, brackets: int) -> Offsets:
    """[edges, 2]: each dependent's row and its head. Unmatched brackets are dropped."""
    edges, stack = np.empty((brackets, 2), np.int64), np.empty(brackets, np.int64)
    size = 0
    for sentence in range(len(offsets) - 1):
        before = offsets[sentence] - 1
        for rightwards in range(2):
            depth = 0
            for row in range(before + 1, offsets[sentence + 1]):
                for _ in range(counts[row, _ROOT] * rightwards):
                    edges[size, 0], edges[size, 1] = row, 0
                    size += 1
                for _ in range(min(counts[row, _CLOSES_LEFT + rightwards], depth)):
                    depth -= 1
                    dependent, head = (row, stack[depth]) if rightwards else (stack[depth], row)
                    edges[size, 0], edges[size, 1] = dependent, head - before
                    size += 1
                for _ in range(counts[row, _OPENS_LEFT + rightwards]):
                    stack[depth] = row
                    depth += 1
    return edges[:size]


SHIFT, LEFT_ARC, RIGHT_ARC, REDUCE, PASS, TOP = range(6)
_TRANSITIONS = (
    Transition("SH", reads=True, change=1),
    Transition("LA", need=1, looks_ahead=True),
    Transition("RA", need=1, looks_ahead=True),
    Transition("RE", need=1, change=-1),
    Transition("PASS", need=1, change=-1, looks_ahead=True, until_read=True),
    Transition("TOP"),
)
# A configuration's columns. Row `e` holds edge `e`, from 0, and item `e` of the stack, from 1,
# where the passed words lie on the others. Row 0 counts the edges, the items, and those not passed.
_HEAD, _DEPENDENT, _STACK, _EDGES, _ITEMS, _DEPTH = range(FIRST_FREE_COLUMN, FIRST_FREE_COLUMN + 6)
# A gold graph's columns: its edges in the order of their making, and how many of them are made
# when word `w` has its last edge with a later word.
_GOLD_HEAD, _GOLD_DEPENDENT, _GOLD_DONE_AT = range(3)


@kernel
def _allowed(state: Ids, transition: int, argument: int) -> bool:
    if transition in (SHIFT, TOP):
        return True
    return bool(
        state[0, _DEPTH] > 0 and (transition == REDUCE or state[0, READ] < state[0, LENGTH])
    )


@kernel
def _apply(state: Ids, transition: int, argument: int) -> None:
    read, depth = state[0, READ], state[0, _DEPTH]
    if transition == SHIFT:
        state[0, _ITEMS] += 1
        state[0, _DEPTH] = state[0, _ITEMS]
        state[state[0, _ITEMS], _STACK] = read + 1
    elif transition == PASS:
        state[0, _DEPTH] -= 1
    elif transition == REDUCE:
        for level in range(depth, state[0, _ITEMS]):
            state[level, _STACK] = state[level + 1, _STACK]
        state[0, _ITEMS] -= 1
        state[0, _DEPTH] -= 1
    else:
        edge, top = state[0, _EDGES], state[depth, _STACK]
        if transition == TOP:
            state[edge, _HEAD], state[edge, _DEPENDENT] = 0, read
        elif transition == LEFT_ARC:
            state[edge, _HEAD], state[edge, _DEPENDENT] = read + 1, top
        else:
            state[edge, _HEAD], state[edge, _DEPENDENT] = top, read + 1
        state[0, _EDGES] += 1


@kernel
def _oracle(state: Ids, gold: Ids) -> tuple[int, int]:
    """It pops a word as soon as it can, so the stack holds only words with edges to come."""
    read, made, top = state[0, READ], state[0, _EDGES], state[state[0, _DEPTH], _STACK]
    head, dependent = gold[made, _GOLD_HEAD], gold[made, _GOLD_DEPENDENT]
    if read and head == 0 and dependent == read:
        return TOP, 0
    if top and gold[top, _GOLD_DONE_AT] <= made:
        return REDUCE, 0
    if head == 0 or max(head, dependent) > read + 1:
        return SHIFT, 0
    return LEFT_ARC if dependent == top else RIGHT_ARC if head == top else PASS, 0


class ListBased(GraphEncoding):
    """A list-based transition system, as in Che et al. (2019). It can build any graph.

    SH        put the passed words back on the stack, and push the next word
    LA, RA    an edge from the next word to the top of the stack, or the other way
    RE        pop the top for good
    PASS      pop the top until the next shift
    TOP       an edge from the root to the word just read, so no dummy root is needed
    """

    parts = ("graph_moves",)
    system = TransitionSystem(_TRANSITIONS, _allowed, _apply, _oracle, depth_cap=32)

    def encode(self, offsets: Offsets, links: Links) -> tuple[Sequence[Labels], Flags]:
        golds = _gold_graphs(offsets, links)
        states = Tables.blank(np.diff(golds.offsets), _DEPTH + 1)
        return [self.system.label(offsets, states, golds)], np.ones(len(links.rows), np.bool_)

    def decode(self, offsets: Offsets, labels: Sequence[Labels]) -> Links:
        # Room for each word on the stack, and for an edge from each transition.
        steps = np.array([name.count("-") + 1 for name in labels[0].names], np.int64)
        states = Tables.blank(np.diff(offsets_of(steps[labels[0].ids])[offsets]) + 1, _DEPTH + 1)
        self.system.run(offsets, states, labels[0])
        counts = states.rows[states.offsets[:-1], _EDGES]
        edges = states.rows[ranges(states.offsets[:-1], counts)]
        return Links(np.repeat(offsets[:-1] - 1, counts) + edges[:, _DEPENDENT], edges[:, _HEAD])

    def search(self, offsets: Offsets, scores: Scores, vocabulary: Sequence[str]) -> Ids:
        return self.system.search(offsets, scores, vocabulary)


def _gold_graphs(offsets: Offsets, links: Links) -> Tables:
    sentence = np.searchsorted(offsets, links.rows, "right") - 1
    heads, dependents = links.heads, links.rows - offsets[sentence] + 1
    # An edge is made when its later word is next, the shortest first. One from the root comes
    # as soon as its word is read.
    earlier, later = np.minimum(heads, dependents), np.maximum(heads, dependents)
    order = np.lexsort((np.where(heads, later - earlier, 0), later + (heads == 0), sentence))
    counts = np.bincount(sentence, minlength=len(offsets) - 1)
    golds = Tables.blank(np.maximum(counts, np.diff(offsets)) + 1, _GOLD_DONE_AT + 1)
    starts, numbers = golds.offsets[sentence[order]], ranges(np.zeros_like(counts), counts)
    golds.rows[starts + numbers, _GOLD_HEAD] = heads[order]
    golds.rows[starts + numbers, _GOLD_DEPENDENT] = dependents[order]
    made = (numbers + 1).astype(np.int32)
    np.maximum.at(golds.rows[:, _GOLD_DONE_AT], starts + earlier[order], made)
    return golds
