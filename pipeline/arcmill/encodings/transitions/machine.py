"""Run any transition system over a batch. Nothing here knows what a system builds.

A configuration is a table of integers with as many rows and columns as its system wants. The
machine owns two cells: `state[0, LENGTH]` and `state[0, READ]`, the read transitions so far. A
gold parse is a table too.

A system's functions arrive as function pointers of a fixed type. So these loops compile once for
all systems and stay in numba's disk cache, which they would not if they were specialised to each.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from arcmill.arrays import Flags, Ids, Offsets, kernel

LENGTH, READ, FIRST_FREE_COLUMN = 0, 1, 2
# What an oracle gives for the transition once it has nothing more to do.
DONE = -1

# Each takes a configuration, a transition's number and its argument.
Allowed = Callable[[Ids, int, int], bool]
Apply = Callable[[Ids, int, int], None]
# From a configuration and the gold parse, the next transition and its argument.
Oracle = Callable[[Ids, Ids], tuple[int, int]]


@cache
def compiled(loop: Callable[..., Any]) -> Callable[..., Any]:
    from numba import types

    table, offsets, ids = types.int32[:, ::1], types.int64[::1], types.int32[::1]
    step = (table, types.int64, types.int64)
    system = (
        types.FunctionType(types.boolean(*step)),
        types.FunctionType(types.none(*step)),
        types.boolean[::1],
    )
    oracle = types.FunctionType(types.UniTuple(types.int64, 2)(table, table))
    own = {run_labels: (ids, offsets, ids), run_oracle: (oracle, table, offsets, offsets)}[loop]
    signature = (*system, offsets, table, offsets, *own)
    result: Callable[..., Any] = kernel(loop, signature=signature)
    return result


def run_labels(
    allowed: Allowed,
    apply: Apply,
    reads: Flags,
    offsets: Offsets,
    states: Ids,
    state_offsets: Offsets,
    ids: Ids,
    starts: Offsets,
    symbols: Ids,
) -> None:
    """Apply each word's transitions to `states`, skipping those whose preconditions fail.

    Each label must read its word. Where its own read transition is missing or not allowed, the
    system's first allowed one stands in.
    """
    for sentence in range(len(offsets) - 1):
        state = states[state_offsets[sentence] : state_offsets[sentence + 1]]
        state[0, LENGTH] = offsets[sentence + 1] - offsets[sentence]
        for row in range(offsets[sentence], offsets[sentence + 1]):
            start, end = starts[ids[row]], starts[ids[row] + 1]
            if start < end and allowed(state, symbols[start], symbols[start + 1]):
                apply(state, symbols[start], symbols[start + 1])
            else:
                for transition in range(len(reads)):
                    if reads[transition] and allowed(state, transition, 0):
                        apply(state, transition, 0)
                        break
            state[0, READ] += 1
            for at in range(start + 2, end, 2):
                if allowed(state, symbols[at], symbols[at + 1]):
                    apply(state, symbols[at], symbols[at + 1])


def run_oracle(
    allowed: Allowed,
    apply: Apply,
    reads: Flags,
    offsets: Offsets,
    states: Ids,
    state_offsets: Offsets,
    oracle: Oracle,
    golds: Ids,
    gold_offsets: Offsets,
    starts: Offsets,
) -> Ids:
    """The oracle's (transition, argument) pairs; `starts` gets where each word's label begins.

    A computation ends early if the oracle asks for what is not allowed, and then the words that
    it has not read get no transitions.
    """
    symbols = np.empty(1024, np.int32)
    used = 0
    for sentence in range(len(offsets) - 1):
        state = states[state_offsets[sentence] : state_offsets[sentence + 1]]
        gold = golds[gold_offsets[sentence] : gold_offsets[sentence + 1]]
        row, end = offsets[sentence], offsets[sentence + 1]
        state[0, LENGTH] = end - row
        while True:
            transition, argument = oracle(state, gold)
            if not 0 <= transition < len(reads) or (reads[transition] and row == end):
                break
            if not allowed(state, transition, argument):
                break
            apply(state, transition, argument)
            if reads[transition]:
                starts[row] = used
                state[0, READ] += 1
                row += 1
            elif state[0, READ] == 0:
                raise ValueError("a left-to-right system starts with a read transition")
            if used == len(symbols):
                full, symbols = symbols, np.empty(2 * used, np.int32)
                for at in range(used):
                    symbols[at] = full[at]
            symbols[used], symbols[used + 1] = transition, argument
            used += 2
        for unread in range(row, end + 1):
            starts[unread] = used
    return symbols[:used]
