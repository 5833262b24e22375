"""The 8-bit matrix product: the layout of its operands, and its code for each instruction set."""

from collections.abc import Callable
from functools import partial, reduce
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numpy.typing import DTypeLike, NDArray

from arcmill.arrays import Scores
from arcmill.compiling import cgutils, instructions, intrinsic, types
from arcmill.network.int8.simd import FLOAT, INT8, INT32, address, call, repeated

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
_INT16, _INDEX = ir.IntType(16), ir.IntType(64)
_VNNI = "llvm.x86.avx512.vpdpbusd.512"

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
    return aligned((rounded_up(rows, TILE), rounded_up(columns, PANEL)), dtype)


def pack(weights: NDArray[Any], bias: NDArray[Any] | None = None, beyond: float = 0) -> Matrix:
    """Quantise [inputs, outputs] weights. The padding columns of the last panel give `beyond`."""
    inputs, outputs = weights.shape
    whole = np.zeros((rounded_up(inputs, 4), rounded_up(outputs, PANEL)))
    whole[:inputs, :outputs] = weights
    rounded, scales = _rounded(whole)
    biases = np.full(len(scales), beyond, np.float32)
    biases[:outputs] = 0 if bias is None else bias
    quads = np.ascontiguousarray(rounded.T).view(np.int32).T
    sums = -ZERO * rounded.sum(0, dtype=np.int32)
    rows = np.vstack([quads, sums, scales.view(np.int32), biases.view(np.int32)])
    matrix = aligned((len(scales) // PANEL, len(rows), PANEL), np.int32)
    matrix[:] = rows.reshape(len(rows), -1, PANEL).transpose(1, 0, 2)
    return matrix


def _rounded(weights: NDArray[np.float64]) -> tuple[NDArray[np.int8], Scores]:
    """The weights and each column's scale: about the finest that keeps it within REACH."""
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


def aligned(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """Zeros that start on a cache line: a load that straddles two lines costs double."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    memory = np.zeros(size + _CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % _CACHE_LINE
    return memory[start : start + size].view(dtype).reshape(shape)


class _Target(NamedTuple):
    """How one instruction set computes a product. All give the same sums."""

    # Multiplies bytes by weights, and adds neighbours in 16 bits. VNNI has no need of it.
    pairs: Callable[[Any, Any, Any], Any] | None
    # Adds neighbouring 16-bit sums in 32 bits.
    widen: Callable[[Any, Any], Any] | None
    lanes: int
    # The rows and the vectors of columns whose sums fit the registers.
    rows: int
    vectors: int


def _like(vector: Any, element: Any) -> Any:
    """The type of as many bits, in other elements."""
    return ir.VectorType(element, vector.type.count * vector.type.element.width // element.width)


def _x86_pairs(name: str) -> Callable[..., Any]:
    def pairs(builder: Any, inputs: Any, weights: Any) -> Any:
        operands = (builder.bitcast(vector, _like(vector, INT8)) for vector in (inputs, weights))
        return call(builder, f"llvm.x86.{name}", _like(inputs, _INT16), *operands)

    return pairs


def _x86_widen(name: str) -> Callable[..., Any]:
    return lambda builder, pairs: call(
        builder, f"llvm.x86.{name}", _like(pairs, INT32), pairs, pairs.type([1] * pairs.type.count)
    )


def _halves(builder: Any, vector: Any, element: Any, shift: str) -> tuple[Any, Any]:
    """Each element's low and high half: by shifts, which every CPU's vectors have."""
    vector, down = builder.bitcast(vector, _like(vector, element)), getattr(builder, shift)
    bits = vector.type([element.width // 2] * vector.type.count)
    return down(builder.shl(vector, bits), bits), down(vector, bits)


def _portable_pairs(builder: Any, inputs: Any, weights: Any) -> Any:
    halves = _halves(builder, inputs, _INT16, "lshr"), _halves(builder, weights, _INT16, "ashr")
    return builder.add(*map(builder.mul, *halves))


def _portable_widen(builder: Any, pairs: Any) -> Any:
    return builder.add(*_halves(builder, pairs, INT32, "ashr"))


_TARGETS = {
    "vnni": _Target(None, None, 16, 8, 2),
    "avx512": _Target(
        _x86_pairs("avx512.pmaddubs.w.512"), _x86_widen("avx512.pmaddw.d.512"), 16, 4, 2
    ),
    "avx2": _Target(_x86_pairs("avx2.pmadd.ub.sw"), _x86_widen("avx2.pmadd.wd"), 8, 1, 4),
    "portable": _Target(_portable_pairs, _portable_widen, 4, 2, 4),
}


class _Tile:
    """Writes the code for one tile of rows times a whole matrix."""

    def __init__(self, builder: Any, arrays: list[Any], rows: list[Any], adds: bool) -> None:
        self._builder, self._adds, self._target = builder, adds, _TARGETS[instructions()]
        self._inputs, self._scales, self._matrix, self._outputs = arrays
        self._input_row, self._output_row = rows
        self._integers = ir.VectorType(INT32, self._target.lanes)
        self._floats = ir.VectorType(FLOAT, self._target.lanes)
        self._height = builder.extract_value(self._matrix.shape, 1)
        self._quads = builder.sub(self._height, _INDEX(TRAILER))

    def emit(self) -> None:
        builder, cpu = self._builder, self._target
        with (
            cgutils.for_range(builder, builder.extract_value(self._matrix.shape, 0)) as panel,
            cgutils.for_range(builder, _INDEX(TILE // cpu.rows)) as band,
            cgutils.for_range(builder, _INDEX(PANEL // (cpu.lanes * cpu.vectors))) as strip,
        ):
            rows = self._series(band.index, cpu.rows, 1)
            columns = self._series(strip.index, cpu.vectors, cpu.lanes)
            self._write(panel.index, rows, columns, self._sum(panel.index, rows, columns))

    def _series(self, index: Any, count: int, step: int) -> list[Any]:
        first = self._builder.mul(index, _INDEX(count * step))
        return [self._builder.add(first, _INDEX(number * step)) for number in range(count)]

    def _sum(self, panel: Any, rows: list[Any], columns: list[Any]) -> list[list[Any]]:
        builder = self._builder
        sums = [[cgutils.alloca_once(builder, self._integers) for _ in columns] for _ in rows]
        for own, (number, column) in product(sums, enumerate(columns)):
            builder.store(self._load(panel, self._quads, column, self._integers), own[number])
        run = RUN if self._target.pairs else 1
        runs = builder.udiv(self._quads, _INDEX(run))
        with cgutils.for_range(builder, runs) as loop:
            self._add(sums, panel, rows, columns, self._series(loop.index, run, 1))
        with cgutils.for_range(builder, self._quads, start=builder.mul(runs, _INDEX(run))) as loop:
            self._add(sums, panel, rows, columns, [loop.index])
        return sums

    def _add(
        self, sums: Any, panel: Any, rows: list[Any], columns: list[Any], quads: list[Any]
    ) -> None:
        builder, cpu = self._builder, self._target
        weights = [[self._load(panel, q, at, self._integers) for q in quads] for at in columns]
        for row, own in zip(rows, sums, strict=True):
            inputs = [self._four(row, quad) for quad in quads]
            for held, column in zip(own, weights, strict=True):
                total = builder.load(held)
                if cpu.pairs and cpu.widen:
                    pairs = reduce(builder.add, map(partial(cpu.pairs, builder), inputs, column))
                    total = builder.add(total, cpu.widen(builder, pairs))
                else:
                    total = call(builder, _VNNI, total.type, total, *inputs, *column)
                builder.store(total, held)

    def _four(self, row: Any, quad: Any) -> Any:
        """Four of a row's bytes, in every lane."""
        builder = self._builder
        place = builder.add(self._input_row, row), builder.mul(quad, _INDEX(4))
        four = builder.load(address(builder, self._inputs, *place, INT32), align=1)
        return repeated(builder, four, self._target.lanes)

    def _write(self, panel: Any, rows: list[Any], columns: list[Any], sums: Any) -> None:
        builder, floats = self._builder, self._floats
        for number, column in enumerate(columns):
            scale, bias = (
                self._load(panel, builder.add(self._quads, _INDEX(line)), column, floats)
                for line in (1, 2)
            )
            at = builder.add(builder.mul(panel, _INDEX(PANEL)), column)
            for row, own in zip(rows, sums, strict=True):
                value = builder.sitofp(builder.load(own[number]), floats)
                if self._scales:
                    place = builder.gep(self._scales.data, [builder.add(self._input_row, row)])
                    value = builder.fmul(
                        value, repeated(builder, builder.load(place), floats.count)
                    )
                value = call(builder, f"llvm.fma.v{floats.count}f32", floats, value, scale, bias)
                target = address(
                    builder, self._outputs, builder.add(self._output_row, row), at, floats
                )
                if self._adds:
                    value = builder.fadd(value, builder.load(target, align=4))
                builder.store(value, target, align=4)

    def _load(self, panel: Any, line: Any, column: Any, kind: Any) -> Any:
        builder = self._builder
        line = builder.add(builder.mul(panel, self._height), line)
        place = builder.gep(
            self._matrix.data, [builder.add(builder.mul(line, _INDEX(PANEL)), column)]
        )
        return builder.load(builder.bitcast(place, kind.as_pointer()), align=4)


def _product(adds: bool) -> Any:
    def typed(
        _: Any, inputs: Any, scales: Any, row: Any, matrix: Any, outputs: Any, at: Any
    ) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
            arrays = [
                None if kind == types.none else context.make_array(kind)(context, builder, value)
                for kind, value in zip(signature.args, values, strict=True)
                if kind != types.int64
            ]
            _Tile(builder, arrays, [values[2], values[5]], adds).emit()

        return types.none(inputs, scales, types.int64, matrix, outputs, types.int64), generate

    return intrinsic(typed)


# (bytes, scales, row, matrix, outputs, output_row): the TILE rows from `row`, times the matrix, go
# to the rows from `output_row`, or are added to them. With None for the scales, each is 1.
set_tile, add_tile = _product(adds=False), _product(adds=True)
