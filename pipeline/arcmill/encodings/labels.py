"""A column of labels, and conversion between label strings and the integers that kernels read.

Inside, a label is a tuple of small integers, its symbols. A string is parsed or spelled once for
each distinct label, never for each word.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from arcmill.arrays import Ids, Offsets, offsets_of

Symbols = tuple[int, ...]
# Gives None for a string that is no label.
Parse = Callable[[str], Symbols | None]
Spell = Callable[[Sequence[int]], str]


@lru_cache(maxsize=1 << 15)
def _parsed(parse: Parse, name: str) -> Symbols | None:
    return parse(name)


def symbol_table(names: Sequence[str], parse: Parse, malformed: Symbols) -> Ids:
    """[names, symbols], for labels that all have as many symbols as `malformed`."""
    rows = [_parsed(parse, name) or malformed for name in names]
    return np.array(rows, np.int32).reshape(len(names), len(malformed))


def symbol_runs(names: Sequence[str], parse: Parse) -> tuple[Offsets, Ids]:
    """Where each label's symbols start, and the symbols. A malformed label has none."""
    runs = [_parsed(parse, name) or () for name in names]
    starts = offsets_of(np.array([len(run) for run in runs], np.int64))
    return starts, np.fromiter(chain.from_iterable(runs), np.int32, starts[-1])


class BracketLabels:
    """Labels that are a run of brackets, or `.` for none. The symbols are each bracket's count."""

    def __init__(self, brackets: str, pattern: str) -> None:
        self.brackets, self._label = brackets, re.compile(rf"\.|(?=.){pattern}")

    def parse(self, name: str) -> Symbols | None:
        return tuple(map(name.count, self.brackets)) if self._label.fullmatch(name) else None

    def spell(self, counts: Sequence[int]) -> str:
        return "".join(b * count for b, count in zip(self.brackets, counts, strict=True)) or "."

    def counts(self, names: Sequence[str]) -> Ids:
        """[names, brackets]. A malformed label has no brackets."""
        return symbol_table(names, self.parse, (0,) * len(self.brackets))


@dataclass(frozen=True)
class Labels:
    """Word `i` has the label `names[ids[i]]`."""

    ids: Ids
    names: Sequence[str]

    @classmethod
    def from_arrow(cls, column: pa.Array) -> Self:
        """Read strings, plain or dictionary-encoded. A null reads as the empty string."""
        if not pa.types.is_dictionary(column.type):
            column = column.dictionary_encode()
        names = [name or "" for name in column.dictionary.to_pylist()]
        indices = column.indices
        if indices.null_count:
            indices = indices.cast(pa.int32()).fill_null(len(names))
            names.append("")
        return cls(np.array(indices, np.int32), names)

    @classmethod
    def from_runs(cls, starts: Offsets, symbols: NDArray[Any], spell: Spell) -> Self:
        """Word `i` has `symbols[starts[i]:starts[i + 1]]`."""
        symbols = np.ascontiguousarray(symbols, np.int32)
        buffers = [None, pa.py_buffer(starts * symbols.itemsize), pa.py_buffer(symbols)]
        runs = pa.Array.from_buffers(pa.large_binary(), len(starts) - 1, buffers)
        distinct = runs.dictionary_encode()
        names = [spell(memoryview(run).cast("i")) for run in distinct.dictionary.to_pylist()]
        return cls(np.array(distinct.indices, np.int32), names)

    @classmethod
    def from_table(cls, table: NDArray[Any], spell: Spell) -> Self:
        """Word `i` has the symbols `table[i]`."""
        words, width = table.shape
        return cls.from_runs(np.arange(words + 1, dtype=np.int64) * width, table.ravel(), spell)

    def renamed(self, rename: Callable[[str], str]) -> Self:
        """Change each name. Names that come out equal share an id."""
        numbers: dict[str, int] = {}
        new_ids = [numbers.setdefault(rename(name), len(numbers)) for name in self.names]
        return type(self)(np.array(new_ids, np.int32)[self.ids], list(numbers))

    def where(self, test: Callable[[str], bool]) -> NDArray[np.bool_]:
        return np.array([test(name) for name in self.names], np.bool_)[self.ids]

    def to_arrow(self) -> pa.DictionaryArray:
        return pa.DictionaryArray.from_arrays(self.ids, pa.array(self.names, pa.string()))
