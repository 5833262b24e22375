"""Transition systems that build dependency trees: their tables, and the encoding each one gives.

Row `w` of a configuration or a gold tree is about word `w`, and row 0 about the dummy root. One
more row follows the last word's, so that "the next word" can always be looked up.
"""

from collections.abc import Sequence

import numpy as np

from arcmill.arrays import Flags, Ids, Offsets, Scores, kernel, ranges
from arcmill.encodings.base import NO_HEAD, Batch, Encoding
from arcmill.encodings.labels import Labels
from arcmill.encodings.lifting import lift
from arcmill.encodings.transitions.system import (
    FIRST_FREE_COLUMN,
    LENGTH,
    READ,
    Tables,
    TransitionSystem,
)

# A configuration's columns: each word's head and number of dependents so far; the stack, which
# starts with the dummy root; in row 0, how many words lie on that; and one for a system's own use.
HEAD, DEPENDENTS, STACK, DEPTH, SPARE = range(FIRST_FREE_COLUMN, FIRST_FREE_COLUMN + 5)
# A gold tree's columns. The last is the leftmost among a word, its head and its dependents.
GOLD_HEAD, GOLD_DEPENDENTS, GOLD_LEFTMOST = range(3)


@kernel
def depth(state: Ids) -> int:
    """The number of words on the stack, without the dummy root."""
    return int(state[0, DEPTH])


@kernel
def peek(state: Ids, below_top: int) -> int:
    """An item of the stack, where `below_top` is at most `depth(state)`."""
    return int(state[state[0, DEPTH] - below_top, STACK])


@kernel
def next_word(state: Ids) -> int:
    return int(state[0, READ] + 1)


@kernel
def has_next(state: Ids) -> bool:
    return bool(state[0, READ] < state[0, LENGTH])


@kernel
def shift(state: Ids) -> None:
    """Push the next word. The machine counts it as read once `apply` returns."""
    state[0, DEPTH] += 1
    state[state[0, DEPTH], STACK] = state[0, READ] + 1


@kernel
def remove(state: Ids, below_top: int) -> None:
    for level in range(state[0, DEPTH] - below_top, state[0, DEPTH]):
        state[level, STACK] = state[level + 1, STACK]
    state[0, DEPTH] -= 1


@kernel
def attach(state: Ids, head: int, dependent: int) -> None:
    state[dependent, HEAD] = head
    state[head, DEPENDENTS] += 1


@kernel
def is_due(state: Ids, gold: Ids, head: int, dependent: int) -> bool:
    """Whether this is a gold arc whose dependent has all of its own dependents."""
    complete = state[dependent, DEPENDENTS] == gold[dependent, GOLD_DEPENDENTS]
    return bool(complete and gold[dependent, GOLD_HEAD] == head)


def word_rows(offsets: Offsets) -> Offsets:
    return ranges(_table_offsets(offsets)[:-1] + 1, np.diff(offsets))


def initial_states(offsets: Offsets) -> Tables:
    table_offsets = _table_offsets(offsets)
    rows = np.zeros((table_offsets[-1], SPARE + 1), np.int32)
    rows[:, HEAD] = NO_HEAD
    return Tables(rows, table_offsets)


def gold_trees(offsets: Offsets, heads: Ids) -> Tables:
    table_offsets, words = _table_offsets(offsets), word_rows(offsets)
    roots = np.repeat(table_offsets[:-1], np.diff(offsets))
    rows = np.full((table_offsets[-1], 3), NO_HEAD, np.int32)
    rows[words, GOLD_HEAD] = heads
    rows[:, GOLD_DEPENDENTS] = np.bincount(roots + heads, minlength=len(rows))
    rows[words, GOLD_LEFTMOST] = np.minimum(words - roots, heads)
    np.minimum.at(rows[:, GOLD_LEFTMOST], roots + heads, (words - roots).astype(np.int32))
    return Tables(rows, table_offsets)


def _table_offsets(offsets: Offsets) -> Offsets:
    return offsets + 2 * np.arange(len(offsets))


class TransitionEncoding(Encoding):
    """A subclass sets `system`, and needs nothing else."""

    system: TransitionSystem

    def encode(self, batch: Batch, heads: Ids) -> Sequence[Labels]:
        # An oracle that is stuck on one crossing arc would lose many more arcs than that one.
        heads = lift(batch.offsets, heads, self._derives)
        return [self._follow_oracle(batch.offsets, heads)[0]]

    def decode(self, batch: Batch, labels: Sequence[Labels]) -> Ids:
        states = initial_states(batch.offsets)
        self.system.run(batch.offsets, states, labels[0])
        return states.rows[:, HEAD][word_rows(batch.offsets)]

    def is_label(self, part: int, name: str) -> bool:
        return self.system.parse(name) is not None

    def search(
        self, batch: Batch, scores: Sequence[Scores], vocabularies: Sequence[Sequence[str]]
    ) -> Sequence[Ids]:
        return [self.system.search(batch.offsets, scores[0], vocabularies[0])]

    def _follow_oracle(self, offsets: Offsets, heads: Ids) -> tuple[Labels, Ids]:
        states = initial_states(offsets)
        labels = self.system.label(offsets, states, gold_trees(offsets, heads))
        return labels, states.rows[:, HEAD][word_rows(offsets)]

    def _derives(self, offsets: Offsets, heads: Ids) -> Flags:
        derived: Flags = self._follow_oracle(offsets, heads)[1] == heads
        return derived
