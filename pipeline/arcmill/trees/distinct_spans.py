"""Numbers the distinct spans of arrays, and remembers them from one call to the next."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from arcmill.arrays import Ids, Offsets, kernel

_MIX = np.uint64(0x9E3779B97F4A7C15)


class DistinctSpans:
    """Span `i` is `values[offsets[i]:offsets[i + 1]]`, in the order in which they were met."""

    def __init__(self, dtype: DTypeLike) -> None:
        self._values = np.empty(0, dtype)
        self._offsets = np.zeros(1, np.int64)
        self._slots = np.zeros(0, np.uint64)
        self._count = 0

    def __len__(self) -> int:
        return self._count

    @property
    def offsets(self) -> Offsets:
        return self._offsets[: self._count + 1]

    @property
    def values(self) -> NDArray[Any]:
        return self._values[: self._offsets[self._count]]

    @property
    def nbytes(self) -> int:
        return self._values.nbytes + self._offsets.nbytes + self._slots.nbytes

    def add(self, values: NDArray[Any], starts: Offsets, ends: Offsets) -> Ids:
        """The number of each `values[start:end]`."""
        self._reserve(self._count + len(starts), len(self.values) + int((ends - starts).sum()))
        return self._number(values, starts, ends)

    def _number(self, values: NDArray[Any], starts: Offsets, ends: Offsets) -> Ids:
        # Writable or not, the values then take the same compiled code.
        values = values.view()
        values.flags.writeable = False
        ids = np.empty(len(starts), np.int32)
        self._count = _number_spans(
            values, starts, ends, self._slots, self._values, self._offsets, self._count, ids
        )
        return ids

    def _reserve(self, spans: int, size: int) -> None:
        if size > len(self._values):
            self._values = with_room(self.values, size)
        if spans >= len(self._offsets):
            values, offsets = self.values, self.offsets
            self._offsets = with_room(offsets, spans + 1)
            self._slots = np.zeros(1 << (len(self._offsets) * 5 // 4).bit_length(), np.uint64)
            self._count = 0
            self._number(values, offsets[:-1], offsets[1:])


def with_room(values: NDArray[Any], size: int) -> NDArray[Any]:
    """A copy that holds `size` items, and grows by enough to make growing rare."""
    grown = np.empty(max(size, 3 * len(values)), values.dtype)
    grown[: len(values)] = values
    return grown


@kernel
def _number_spans(
    values: NDArray[Any],
    starts: Offsets,
    ends: Offsets,
    slots: NDArray[np.uint64],
    kept: NDArray[Any],
    offsets: Offsets,
    count: int,
    ids: Ids,
) -> int:
    """A slot holds half of a span's hash above its number plus one, or 0 while it is free."""
    half, one, mask = np.uint64(32), np.uint64(1), np.uint64(len(slots) - 1)
    # Hashing first leaves the next loop short, so that its reads of memory overlap.
    for index in range(len(starts)):
        mixed = _MIX
        for place in range(np.uint64(starts[index]), np.uint64(ends[index])):
            mixed = (mixed ^ mixed >> half ^ np.uint64(values[place])) * _MIX
        ids[index] = mixed >> half
    for index in range(len(starts)):
        start, size = np.uint64(starts[index]), np.uint64(ends[index] - starts[index])
        hashed = np.uint64(np.uint32(ids[index]))
        slot = hashed & mask
        while slots[slot]:
            if slots[slot] >> half == hashed:
                number = np.uint64(np.uint32(slots[slot])) - one
                first = np.uint64(offsets[number])
                if np.uint64(offsets[number + one]) - first == size:
                    same = np.uint64(0)
                    while same < size and kept[first + same] == values[start + same]:
                        same += one
                    if same == size:
                        break
            slot = (slot + one) & mask
        if not slots[slot]:
            first = np.uint64(offsets[count])
            for step in range(size):
                kept[first + step] = values[start + step]
            count += 1
            offsets[count] = first + size
            slots[slot] = hashed << half | np.uint64(count)
        ids[index] = np.uint32(slots[slot]) - one
    return count
