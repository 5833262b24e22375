"""Exact decoding: the best label sequence that keeps an encoding's stacks balanced."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from arcmill.arrays import Ids, Offsets, Scores
from arcmill.encodings.base import best_labels
from arcmill.encodings.viterbi import ALONE, FIRST, INSIDE, LAST, Table, best_paths

# Where in a sentence a label may stand.
ANYWHERE = FIRST | INSIDE | LAST | ALONE
NOT_FIRST = INSIDE | LAST
NOT_LAST = FIRST | INSIDE
AT_END = LAST | ALONE

Depths = tuple[int, ...]


class Effect(NamedTuple):
    """The depth that a label needs on each stack, and the change it makes there."""

    needs: Depths
    changes: Depths
    places: int = ANYWHERE
    # What it needs on a sentence's last word, if that differs.
    last_needs: Depths | None = None


def both(first: Effect | None, second: Effect | None) -> Effect | None:
    """The effect of one label on the stacks of two planes."""
    if first is None or second is None:
        return None
    needs, changes = first.needs + second.needs, first.changes + second.changes
    last_needs = (first.last_needs or first.needs) + (second.last_needs or second.needs)
    return Effect(needs, changes, first.places & second.places, last_needs)


@dataclass(frozen=True)
class Balance:
    """A sequence is well formed when its labels lead from the depths `start` to `end`."""

    # Gives None for a label that no well-formed sequence holds.
    effect: Callable[[str], Effect | None]
    # The greatest depths between two words that the search considers. The search is fastest when
    # the stacks that are seldom used come last.
    caps: Depths
    start: Depths
    end: Depths

    def search(self, offsets: Offsets, scores: Scores, vocabulary: Sequence[str]) -> Ids:
        """The best well-formed labels of each sentence; its best labels where there are none."""
        depths, moves, barred, start_state = _tables(self, tuple(vocabulary))
        ends = np.array([self.start, self.end], np.int64)
        regrets = np.empty(np.diff(offsets).max(initial=0) * barred.shape[1], np.float32)
        ids = best_labels(scores)
        best_paths(offsets, scores, depths, ends, moves, barred, start_state, regrets, ids)
        return ids


@lru_cache(maxsize=8)
def _tables(balance: Balance, vocabulary: tuple[str, ...]) -> tuple[Table, Table, Scores, int]:
    """`barred[label, state]` is 0 where the label may leave that state, and infinite elsewhere."""
    caps = np.array(balance.caps)
    strides = np.cumprod([1, *(caps + 1)])
    states = np.arange(strides[-1])[:, None] // strides[:-1] % (caps + 1)
    depths = np.zeros((len(vocabulary), 3, len(caps)), np.int64)
    moves = np.zeros((len(vocabulary), 5), np.int64)
    barred = np.full((len(vocabulary), len(states)), np.inf, np.float32)
    for label, effect in enumerate(map(balance.effect, vocabulary)):
        if effect is None:
            continue
        changes = np.array(effect.changes)
        needs, last_needs = np.maximum([effect.needs, effect.last_needs or effect.needs], -changes)
        depths[label] = needs, last_needs, changes
        after = states + changes
        sources = np.flatnonzero(((states >= needs) & (after <= caps)).all(axis=1))
        barred[label, sources] = 0
        low, high = (sources[0], sources[-1] + 1) if len(sources) else (0, 0)
        ending = np.flatnonzero(((states >= last_needs) & (after == balance.end)).all(axis=1))
        moves[label] = effect.places, strides[:-1] @ changes, low, high, ending.max(initial=-1)
    return depths, moves, barred, int(strides[:-1] @ balance.start)
