"""The matrix product, in the instructions of this CPU. Only `_Way.dot` differs between them."""

from collections.abc import Callable
from itertools import product
from typing import Any, NamedTuple

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from arcmill.compiling import instructions
from arcmill.network.int8.lanes import FLOAT, INT8, INT32, address, call, repeated
from arcmill.network.int8.matrices import PANEL, TILE, TRAILER

_INT16, _INDEX = ir.IntType(16), ir.IntType(64)


class _Way(NamedTuple):
    # To each 32-bit lane of the sums, adds the products of its four bytes and its four weights.
    dot: Callable[[Any, Any, Any, Any], Any]
    lanes: int
    # The rows and the vectors of columns whose sums fit the registers.
    rows: int
    vectors: int


def _as(builder: Any, vector: Any, element: Any) -> Any:
    return builder.bitcast(vector, ir.VectorType(element, vector.type.count * 32 // element.width))


def _dot_vnni(builder: Any, sums: Any, inputs: Any, weights: Any) -> Any:
    return call(builder, "llvm.x86.avx512.vpdpbusd.512", sums.type, sums, inputs, weights)


def _dot_in_pairs(bytes_to_words: str, words_to_sums: str) -> Callable[..., Any]:
    def dot(builder: Any, sums: Any, inputs: Any, weights: Any) -> Any:
        words = ir.VectorType(_INT16, 2 * sums.type.count)
        operands = (_as(builder, vector, INT8) for vector in (inputs, weights))
        pairs = call(builder, f"llvm.x86.{bytes_to_words}", words, *operands)
        ones = words([1] * words.count)
        return builder.add(sums, call(builder, f"llvm.x86.{words_to_sums}", sums.type, pairs, ones))

    return dot


def _dot_portable(builder: Any, sums: Any, inputs: Any, weights: Any) -> Any:
    """With shifts in place of shuffles, which every CPU's vectors have."""
    inputs, weights = (_as(builder, vector, _INT16) for vector in (inputs, weights))
    eight, sixteen = inputs.type([8] * inputs.type.count), sums.type([16] * sums.type.count)
    low = builder.mul(
        builder.lshr(builder.shl(inputs, eight), eight),
        builder.ashr(builder.shl(weights, eight), eight),
    )
    high = builder.mul(builder.lshr(inputs, eight), builder.ashr(weights, eight))
    pairs = builder.bitcast(builder.add(low, high), sums.type)
    first, second = builder.ashr(builder.shl(pairs, sixteen), sixteen), builder.ashr(pairs, sixteen)
    return builder.add(sums, builder.add(first, second))


_WAYS = {
    "vnni": _Way(_dot_vnni, 16, 8, 2),
    "avx512": _Way(_dot_in_pairs("avx512.pmaddubs.w.512", "avx512.pmaddw.d.512"), 16, 8, 2),
    "avx2": _Way(_dot_in_pairs("avx2.pmadd.ub.sw", "avx2.pmadd.wd"), 8, 4, 2),
    "portable": _Way(_dot_portable, 4, 2, 4),
}


class _Tile:
    """Writes the code for one tile of rows times a whole matrix."""

    def __init__(self, builder: Any, arrays: list[Any], rows: list[Any], adds: bool) -> None:
        self._builder, self._adds, self._way = builder, adds, _WAYS[instructions()]
        self._inputs, self._scales, self._matrix, self._outputs = arrays
        self._input_row, self._output_row = rows
        self._integers = ir.VectorType(INT32, self._way.lanes)
        self._floats = ir.VectorType(FLOAT, self._way.lanes)
        self._height = builder.extract_value(self._matrix.shape, 1)
        self._quads = builder.sub(self._height, _INDEX(TRAILER))

    def emit(self) -> None:
        builder, way = self._builder, self._way
        with (
            cgutils.for_range(builder, builder.extract_value(self._matrix.shape, 0)) as panel,
            cgutils.for_range(builder, _INDEX(TILE // way.rows)) as band,
            cgutils.for_range(builder, _INDEX(PANEL // (way.lanes * way.vectors))) as strip,
        ):
            rows = self._series(band.index, way.rows, 1)
            columns = self._series(strip.index, way.vectors, way.lanes)
            self._write(panel.index, rows, columns, self._sum(panel.index, rows, columns))

    def _series(self, index: Any, count: int, step: int) -> list[Any]:
        first = self._builder.mul(index, _INDEX(count * step))
        return [self._builder.add(first, _INDEX(number * step)) for number in range(count)]

    def _sum(self, panel: Any, rows: list[Any], columns: list[Any]) -> list[list[Any]]:
        builder = self._builder
        sums = [[cgutils.alloca_once(builder, self._integers) for _ in columns] for _ in rows]
        for own, (number, column) in product(sums, enumerate(columns)):
            builder.store(self._load(panel, self._quads, column, self._integers), own[number])
        with cgutils.for_range(builder, self._quads) as quad:
            weights = [self._load(panel, quad.index, column, self._integers) for column in columns]
            for row, own in zip(rows, sums, strict=True):
                place = builder.add(self._input_row, row), builder.mul(quad.index, _INDEX(4))
                four = builder.load(address(builder, self._inputs, *place, INT32), align=1)
                inputs = repeated(builder, four, self._way.lanes)
                for held, weight in zip(own, weights, strict=True):
                    builder.store(self._way.dot(builder, builder.load(held), inputs, weight), held)
        return sums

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
