"""The layout of the engine's operands: rounded weights, and rows of bytes."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from arcmill.arrays import Scores

# A product takes this many rows, and a panel of this many columns, at a time.
TILE, PANEL = 8, 32
# An input is a byte: ZERO, plus or minus at most INPUT_RANGE.
ZERO, INPUT_RANGE = 128, 127
# Without VNNI, products are added in 16 bits: one sum takes the first two of every four inputs and
# another the last two, for a RUN of fours. So that no bytes can overflow such a sum, its positive
# weights add up to at most REACH, and so do its negative ones.
RUN, REACH = 2, 128
# After a panel's weights come its columns' starting sums, their scales and their biases.
TRAILER = 3
_CACHE_LINE = 64

Bytes = NDArray[np.uint8]
# [panels, inputs / 4 + TRAILER, PANEL]. An element holds a column's weights for four inputs.
Matrix = NDArray[np.int32]


class Rows(NamedTuple):
    """Rounded inputs: value `[i, j]` is about `(bytes[i, j] - ZERO) * scales[i]`."""

    bytes: Bytes
    scales: Scores

    @classmethod
    def blank(cls, rows: int, columns: int) -> "Rows":
        values = padded(rows, columns, np.uint8)
        return cls(values, np.full(len(values), 1 / INPUT_RANGE, np.float32))


def rounded_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def padded(rows: int, columns: int, dtype: DTypeLike = np.float32) -> NDArray[Any]:
    """Zeros, in whole tiles and panels."""
    return _aligned((rounded_up(rows, TILE), rounded_up(columns, PANEL)), dtype)


def pack(weights: NDArray[Any], bias: NDArray[Any] | None = None, beyond: float = 0) -> Matrix:
    """From [inputs, outputs]. The columns that fill up the last panel come out as `beyond`."""
    inputs, outputs = weights.shape
    whole = np.zeros((rounded_up(inputs, 4), rounded_up(outputs, PANEL)))
    whole[:inputs, :outputs] = weights
    rounded, scales = _rounded(whole)
    biases = np.full(len(scales), beyond, np.float32)
    biases[:outputs] = 0 if bias is None else bias
    quads = np.ascontiguousarray(rounded.T).view(np.int32).T
    sums = -ZERO * rounded.sum(0, dtype=np.int32)
    rows = np.vstack([quads, sums, scales.view(np.int32), biases.view(np.int32)])
    matrix = _aligned((len(scales) // PANEL, len(rows), PANEL), np.int32)
    matrix[:] = rows.reshape(len(rows), -1, PANEL).transpose(1, 0, 2)
    return matrix


def _rounded(weights: NDArray[np.float64]) -> tuple[NDArray[np.int8], Scores]:
    """With each column on about the finest scale that keeps it within REACH."""
    scales = np.maximum(_reach(weights) / REACH, np.abs(weights).max(0) / 127).astype(np.float32)
    while True:
        rounded = np.rint(weights / np.where(scales, scales, 1))
        if not (over := _reach(rounded) > REACH).any():
            return rounded.astype(np.int8), scales
        scales[over] = np.nextafter(scales[over] * np.float32(1.01), np.inf)


def _reach(weights: NDArray[np.float64]) -> NDArray[np.float64]:
    runs = np.pad(weights, ((0, -len(weights) % (4 * RUN)), (0, 0)))
    runs = runs.reshape(-1, RUN, 2, 2, weights.shape[1])
    sums = [np.maximum(sign * runs, 0).sum((1, 3)) for sign in (1, -1)]
    return np.asarray(np.max(sums, axis=(0, 1, 2)))


def _aligned(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """A load that straddles two cache lines costs as much as two."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    memory = np.zeros(size + _CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % _CACHE_LINE
    return memory[start : start + size].view(dtype).reshape(shape)
