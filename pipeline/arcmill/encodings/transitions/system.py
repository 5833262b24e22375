"""Turns any left-to-right transition system into an encoding, and runs it over a batch.

A label is one read transition and the other transitions after it, as in `SH-LA-RA`.

A configuration is a table of integers with as many rows and columns as its system wants. This
module owns two cells: `state[0, LENGTH]` and `state[0, READ]`, the read transitions so far. A
gold parse is a table too.

A system's functions arrive as function pointers of a fixed type. So these loops compile once for
all systems and stay in numba's disk cache, which they would not if they were specialised to each.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np

from arcmill.arrays import Flags, Ids, Offsets, Scores, kernel, offsets_of, ranges
from arcmill.encodings.base import best_labels
from arcmill.encodings.labels import Labels, Symbols, symbol_runs
from arcmill.encodings.viterbi import ANYWHERE, NOT_LAST, Balance, Effect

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


_STEP = re.compile(r"(\w+)(?:\[([1-9][0-9]{0,8})\])?")


class Transition(NamedTuple):
    # Letters, digits and underscores.
    name: str
    reads: bool = False
    # It takes a number from 1, written `LA[2]`. Other transitions get the argument 0.
    takes_argument: bool = False
    # For exact decoding: the stack depth that it needs, the change it makes, and whether it needs
    # a word that is not yet read.
    need: int = 0
    change: int = 0
    looks_ahead: bool = False
    # The depth that it needs once every word is read, if that differs.
    last_need: int | None = None
    # Its change lasts only until the next read transition.
    until_read: bool = False


class Tables(NamedTuple):
    """A configuration or a gold parse for each sentence: `rows[offsets[i]:offsets[i + 1]]`."""

    rows: Ids
    offsets: Offsets

    @classmethod
    def blank(cls, heights: Offsets, columns: int) -> "Tables":
        offsets = offsets_of(heights)
        return cls(np.zeros((offsets[-1], columns), np.int32), offsets)

    def word_rows(self, offsets: Offsets) -> Offsets:
        """Row `w` of its sentence's table, for each word `w` of a batch with these `offsets`."""
        return ranges(self.offsets[:-1] + 1, np.diff(offsets))


@dataclass(frozen=True, eq=False)
class TransitionSystem:
    """The three functions are numba kernels, and know a transition by its place in the tuple."""

    transitions: tuple[Transition, ...]
    allowed: Allowed
    apply: Apply
    oracle: Oracle
    # Set where the stack's depth alone decides the preconditions, and a complete computation ends
    # at the depth it began with. Exact decoding then searches up to this depth.
    depth_cap: int | None = None

    def label(self, offsets: Offsets, states: Tables, golds: Tables) -> Labels:
        """The labels of the oracle's computations, which take `states` to their ends."""
        starts = np.zeros(offsets[-1] + 1, np.int64)
        symbols = compiled(run_oracle)(
            self.allowed, self.apply, self._reads, offsets, *states, self.oracle, *golds, starts
        )
        return Labels.from_runs(starts, symbols, self._spell)

    def run(self, offsets: Offsets, states: Tables, labels: Labels) -> None:
        """Take `states` through the transitions of any labels."""
        runs = symbol_runs(labels.names, self.parse)
        compiled(run_labels)(
            self.allowed, self.apply, self._reads, offsets, *states, labels.ids, *runs
        )

    def search(self, offsets: Offsets, scores: Scores, vocabulary: Sequence[str]) -> Ids:
        if self.depth_cap is None:
            return best_labels(scores)
        balance = Balance(self._effect, caps=(self.depth_cap,), start=(0,), end=(0,))
        return balance.search(offsets, scores, vocabulary)

    def parse(self, name: str) -> Symbols | None:
        """Each transition's number and argument, or None for a string that is no label."""
        symbols: list[int] = []
        for step in map(_STEP.fullmatch, name.split("-")):
            if not step or step[1] not in self._numbers:
                return None
            number = self._numbers[step[1]]
            transition = self.transitions[number]
            if transition.reads == bool(symbols) or transition.takes_argument != bool(step[2]):
                return None
            symbols += number, int(step[2] or 0)
        return tuple(symbols)

    def _spell(self, symbols: Sequence[int]) -> str:
        steps = zip(symbols[::2], symbols[1::2], strict=True)
        names = [self.transitions[t].name + (f"[{k}]" if k else "") for t, k in steps]
        return "-".join(names) or self.transitions[self._reads.argmax()].name

    def _effect(self, name: str) -> Effect | None:
        if (symbols := self.parse(name)) is None:
            return None
        need, last_need, change, undone, places = 0, 0, 0, 0, ANYWHERE
        for number in symbols[::2]:
            transition = self.transitions[number]
            need = max(need, transition.need - change)
            at_end = transition.need if transition.last_need is None else transition.last_need
            last_need = max(last_need, at_end - change)
            change += transition.change
            undone += transition.change * transition.until_read
            places = NOT_LAST if transition.looks_ahead else places
        return Effect((need,), (change - undone,), places, (last_need,))

    @cached_property
    def _reads(self) -> Flags:
        return np.array([transition.reads for transition in self.transitions], np.bool_)

    @cached_property
    def _numbers(self) -> dict[str, int]:
        return {transition.name: number for number, transition in enumerate(self.transitions)}
