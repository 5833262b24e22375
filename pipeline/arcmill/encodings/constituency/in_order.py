"""The in-order system of Liu and Zhang (2017), through the general mapping.

    SH    shift the next word
    PJ    project: open a phrase whose first child is the item on top of the stack
    RE    reduce: close the innermost open phrase

With unary chains collapsed, a phrase has two children or more. So at most one is projected after
any word, and the phrase is known by that word: row `w` of a table is about it.
"""

from collections.abc import Sequence

import numpy as np

from arcmill.arrays import Ids, Offsets, Scores, kernel
from arcmill.encodings.constituency.shape import PhraseShape, Spans
from arcmill.encodings.labels import Labels
from arcmill.encodings.transitions.machine import FIRST_FREE_COLUMN, LENGTH, READ
from arcmill.encodings.transitions.system import Tables, Transition, TransitionSystem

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
