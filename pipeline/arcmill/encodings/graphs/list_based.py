"""A list-based system for graphs, as in Che et al. (2019), through the general mapping.

    SH        put the passed words back on the stack, and push the next word
    LA, RA    an edge from the next word to the top of the stack, and from the top to the next word
    RE        pop the top for good
    PASS      pop the top until the next shift
    TOP       an edge from the root to the word that was just read

Edges remove nothing, so it builds any graph. With TOP in the place of a dummy root, no word has to
be passed to reach the root.
"""

from collections.abc import Sequence

import numpy as np

from arcmill.arrays import Flags, Ids, Offsets, Scores, kernel, offsets_of, ranges
from arcmill.encodings.graphs.base import GraphEncoding, Links
from arcmill.encodings.labels import Labels
from arcmill.encodings.transitions.machine import FIRST_FREE_COLUMN, LENGTH, READ
from arcmill.encodings.transitions.system import Tables, Transition, TransitionSystem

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
