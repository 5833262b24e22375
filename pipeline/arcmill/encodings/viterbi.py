"""Exact decoding by Viterbi search: the best labels that keep an encoding's stacks balanced,
and the best well-formed entity tags.

A state is the depths of all stacks, as one number. So a label moves every state by the same step,
and its whole update is one loop that vectorises.

A label's regret is how far it scores below its word's best label, and a path's regret only grows.
So a pass may leave out whatever lies past a bound on regret: if it ends within the bound it has the
optimum, and otherwise the next pass widens the bound.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from arcmill.arrays import Ids, Offsets, Scores, kernel
from arcmill.encodings.base import Batch, Encoding, best_labels

# The places in a sentence where a label may stand, as bits.
FIRST, INSIDE, LAST, ALONE = 1, 2, 4, 8
_AT_END = LAST | ALONE

# In nats. They decide only how soon the optimum is found.
_FIRST_BOUND, _BOUND_GROWTH, _LAST_BOUND = 4.0, 2.5, 60.0

Table = NDArray[np.int64]
# What `depths` holds for each label and stack.
_NEED, _LAST_NEED, _CHANGE = range(3)
# What `moves` holds for each label: its places, its step, the range of states that it may leave,
# and the state from which it ends a sentence, or -1.
_PLACES, _STEP, _LOW, _HIGH, _ENDS_FROM = range(5)


@kernel
def _place(word: int, length: int) -> int:
    if word == length - 1:
        return LAST if word else ALONE
    return INSIDE if word else FIRST


@kernel
def _is_balanced(ids: Ids, depths: Table, ends: Table, moves: Table) -> bool:
    for word in range(len(ids)):
        if not moves[ids[word], _PLACES] & _place(word, len(ids)):
            return False
    for stack in range(ends.shape[1]):
        depth = ends[0, stack]
        for word in range(len(ids)):
            if depth < depths[ids[word], _LAST_NEED if word == len(ids) - 1 else _NEED, stack]:
                return False
            depth += depths[ids[word], _CHANGE, stack]
        if depth != ends[1, stack]:
            return False
    return True


@kernel
def _forward(
    scores: Scores,
    ids: Ids,
    moves: Table,
    barred: Scores,
    start: int,
    bound: float,
    regrets: Scores,
) -> bool:
    """Fill in the least regret of each state before each word. False if every path ran out."""
    count, flat_barred = barred.shape[1], barred.reshape(-1)
    low, high = start, start + 1
    for at in range(count):
        regrets[at] = np.inf
    regrets[start] = 0
    for word in range(len(ids) - 1):
        old, new = word * count, (word + 1) * count
        # Unsigned indices cannot wrap around, which is what lets these loops vectorise.
        for at in range(np.uint64(new), np.uint64(new + count)):
            regrets[at] = np.inf
        place, top = _place(word, len(ids)), scores[word, ids[word]]
        new_low, new_high = count, 0
        for label in range(len(moves)):
            regret, step = top - scores[word, label], moves[label, _STEP]
            first, end = max(low, moves[label, _LOW]), min(high, moves[label, _HIGH])
            # Written so that an infinite or undefined regret never passes.
            if not (regret < bound and first < end and moves[label, _PLACES] & place):
                continue
            new_low, new_high = min(new_low, first + step), max(new_high, end + step)
            source, target = np.uint64(old + first), np.uint64(new + first + step)
            bar = np.uint64(label * count + first)
            for at in range(np.uint64(end - first)):
                total = regrets[source + at] + flat_barred[bar + at] + regret
                known = regrets[target + at]
                regrets[target + at] = total if total < known else known
        low, high = new_low, new_high
        while low < high and not regrets[new + low] < bound:
            low += 1
        while low < high and not regrets[new + high - 1] < bound:
            high -= 1
        if low >= high:
            return False
    return True


@kernel
def _backward(
    scores: Scores, ids: Ids, moves: Table, barred: Scores, bound: float, regrets: Scores
) -> float:
    """The best path's regret. Its labels go in `ids` if that is within the bound."""
    count, state, found = barred.shape[1], 0, np.inf
    for word in range(len(ids) - 1, -1, -1):
        place, top = _place(word, len(ids)), scores[word, ids[word]]
        least, best, best_source = np.inf, 0, 0
        for label in range(len(moves)):
            if not (place & _AT_END or top - scores[word, label] < bound):
                continue
            source = moves[label, _ENDS_FROM] if place & _AT_END else state - moves[label, _STEP]
            if not (moves[label, _PLACES] & place and 0 <= source < count):
                continue
            total = regrets[word * count + source] + (top - scores[word, label])
            if total < least and (place & _AT_END or barred[label, source] == 0):
                least, best, best_source = total, label, source
        if place & _AT_END:
            found = least
            if not found < bound:
                break
        ids[word], state = best, best_source
    return found


@kernel
def best_paths(
    offsets: Offsets,
    scores: Scores,
    depths: Table,
    ends: Table,
    moves: Table,
    barred: Scores,
    start: int,
    regrets: Scores,
    ids: Ids,
) -> None:
    """Mend `ids`, each word's best label. `ends` holds the first and last depths."""
    for sentence in range(len(offsets) - 1):
        rows = slice(offsets[sentence], offsets[sentence + 1])
        own_scores, own_ids = scores[rows], ids[rows]
        if len(own_ids) == 0 or _is_balanced(own_ids, depths, ends, moves):
            continue
        bound = _FIRST_BOUND
        while True:
            found = np.inf
            if _forward(own_scores, own_ids, moves, barred, start, bound, regrets):
                found = _backward(own_scores, own_ids, moves, barred, bound, regrets)
            if found < bound or bound == np.inf:
                break
            # A path that was found too late still says how wide the next pass must be.
            bound = min(found * 1.001, bound * _BOUND_GROWTH) if bound < _LAST_BOUND else np.inf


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


class BalancedEncoding(Encoding):
    """An encoding whose exact decoding is a `Balance` search over each part of the label."""

    balance: Balance

    def is_label(self, part: int, name: str) -> bool:
        return self.balance.effect(name) is not None

    def search(
        self, batch: Batch, scores: Sequence[Scores], vocabularies: Sequence[Sequence[str]]
    ) -> Sequence[Ids]:
        parts = zip(scores, vocabularies, strict=True)
        return [self.balance.search(batch.offsets, *part) for part in parts]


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


_FREE = -1


def search_entities(offsets: Offsets, scores: Scores, tags: Sequence[str]) -> Ids:
    """`scores` is [words, tags] log-probabilities. Each `I-X` among `tags` has its `B-X`."""
    openers = [tags.index(f"B{tag[1:]}") if tag.startswith("I-") else _FREE for tag in tags]
    offsets = np.require(offsets, np.int64, ["C", "W"])
    scores = np.require(scores, np.float32, ["C", "W"])
    _search_tags(offsets, scores, np.array(openers, np.int32), chosen := best_labels(scores))
    return chosen


@kernel
def _are_well_formed(ids: Ids, openers: Ids) -> bool:
    before = _FREE
    for tag in ids:
        if openers[tag] != _FREE and before != tag and before != openers[tag]:
            return False
        before = tag
    return True


@kernel
def _search_tags(offsets: Offsets, scores: Scores, openers: Ids, chosen: Ids) -> None:
    """`chosen` starts as each word's best tag, which most sentences can keep."""
    words, tags = scores.shape
    came_from = np.empty((words, tags), np.int32)
    totals = np.empty((2, tags), np.float32)
    for sentence in range(len(offsets) - 1):
        start, end = offsets[sentence], offsets[sentence + 1]
        if _are_well_formed(chosen[start:end], openers):
            continue
        best = 0
        for row in range(start, end):
            now, best_before = row & 1, best
            for tag in range(tags):
                source, opener = best_before, openers[tag]
                if row == start:
                    total = np.float32(0 if opener == _FREE else -np.inf)
                else:
                    if opener != _FREE:
                        source = tag if totals[1 - now, tag] > totals[1 - now, opener] else opener
                    total = totals[1 - now, source]
                totals[now, tag], came_from[row, tag] = total + scores[row, tag], source
                if tag == 0 or totals[now, tag] > totals[now, best]:
                    best = tag
        for row in range(end - 1, start - 1, -1):
            chosen[row] = best
            best = came_from[row, best]
