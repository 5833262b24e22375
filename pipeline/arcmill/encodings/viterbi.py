"""Viterbi search over (word, stack depths).

The depths of all stacks make one state number, so a label moves every state by the same step, and
its whole update is one loop that vectorises.

A label's regret is how far it scores below its word's best label, and a path's regret only grows.
So a pass may leave out whatever lies past a bound on regret: if it ends within the bound it has the
optimum, and otherwise the next pass widens the bound.
"""

import numpy as np
from numpy.typing import NDArray

from arcmill.arrays import Ids, Offsets, Scores, kernel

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
