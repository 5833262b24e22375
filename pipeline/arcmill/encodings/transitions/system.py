"""The general mapping: what a transition system states, and the labels that follow from it.

A label is one read transition and the other transitions after it, as in `SH-LA-RA`.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from arcmill.arrays import Flags, Ids, Offsets, Scores, offsets_of, ranges
from arcmill.encodings.base import best_labels
from arcmill.encodings.labels import Labels, Symbols, symbol_runs
from arcmill.encodings.search import ANYWHERE, NOT_LAST, Balance, Effect
from arcmill.encodings.transitions.machine import (
    Allowed,
    Apply,
    Oracle,
    compiled,
    run_labels,
    run_oracle,
)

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
