"""SIMD for kernels: a vector of 16 float32 values, which LLVM fits to the CPU's registers.

Arrays are two-dimensional and in C order, and no access is checked against their bounds.
"""

import operator
from collections.abc import Callable
from functools import cache
from typing import Any

from llvmlite import ir

from arcmill.compiling import before_compiling, cgutils, extending, intrinsic, types

LANES = 16
# A float32 under 2**22 that has this added holds its nearest integer in its low bits.
ROUNDER = 1.5 * 2**23

INT8, INT32, FLOAT = ir.IntType(8), ir.IntType(32), ir.FloatType()
_FLOATS, _INTEGERS = ir.VectorType(FLOAT, LANES), ir.VectorType(INT32, LANES)


@cache
def _vector() -> Any:
    """numba's type for it."""

    class Vector(types.Type):  # type: ignore[misc]
        pass

    model = extending.models.PrimitiveModel
    extending.register_model(Vector)(lambda manager, kind: model(manager, kind, _FLOATS))
    return Vector("Vector")


def call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    """Call one of LLVM's own functions."""
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)


def pick(builder: Any, vector: Any, places: Any) -> Any:
    chosen = list(places)
    return builder.shuffle_vector(vector, vector, ir.VectorType(INT32, len(chosen))(chosen))


def repeated(builder: Any, value: Any, count: int) -> Any:
    single = builder.insert_element(ir.VectorType(value.type, 1)(ir.Undefined), value, INT32(0))
    return pick(builder, single, [0] * count)


def address(builder: Any, array: Any, row: Any, column: Any, kind: Any) -> Any:
    """Of `array[row, column]`, as a pointer to a `kind`."""
    start = builder.mul(row, builder.extract_value(array.shape, 1))
    return builder.bitcast(builder.gep(array.data, [builder.add(start, column)]), kind.as_pointer())


def _operation(emit: Callable[..., Any], result: str | None, *kinds: Any) -> Any:
    """The signature and the code of `emit` on vectors. A scalar argument is broadcast.

    `result` names the type of a scalar result.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def widened(kind: Any, value: Any) -> Any:
            if kind == _vector():
                return value
            return repeated(builder, context.cast(builder, value, kind, types.float32), LANES)

        return emit(builder, *map(widened, signature.args, values))

    return (getattr(types, result) if result else _vector())(*kinds), generate


def _unary(emit: Callable[..., Any], result: str | None = None) -> Any:
    return intrinsic(lambda _, a: _operation(emit, result, a))


def _binary(emit: Callable[..., Any], result: str | None = None) -> Any:
    return intrinsic(lambda _, a, b: _operation(emit, result, a, b))


def _overload(symbol: Any, instruction: str) -> None:
    apply = _binary(lambda builder, a, b: getattr(builder, instruction)(a, b))

    def choose(a, b):  # type: ignore[no-untyped-def]
        return (lambda a, b: apply(a, b)) if _vector() in (a, b) else None

    before_compiling(lambda: extending.overload(symbol)(choose))


_overload(operator.add, "fadd")
_overload(operator.sub, "fsub")
_overload(operator.mul, "fmul")
_overload(operator.truediv, "fdiv")


def _choose(comparison: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(comparison, a, b), a, b)


def _by_halves(combine: Callable[..., Any]) -> Callable[..., Any]:
    def emit(builder: Any, vector: Any) -> Any:
        while (half := vector.type.count // 2) > 0:
            halves = (pick(builder, vector, range(start, start + half)) for start in (0, half))
            vector = combine(builder, *halves)
        return builder.extract_element(vector, INT32(0))

    return emit


def _if_larger(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), then, otherwise)


def _power_of_two(builder: Any, rounded: Any) -> Any:
    exponent = builder.add(builder.bitcast(rounded, _INTEGERS), _INTEGERS([127] * LANES))
    return builder.bitcast(builder.shl(exponent, _INTEGERS([23] * LANES)), _FLOATS)


def _fused(builder: Any, *values: Any) -> Any:
    return call(builder, f"llvm.fma.v{LANES}f32", _FLOATS, *values)


spread = _unary(lambda _, a: a)
magnitude = _unary(lambda builder, a: call(builder, f"llvm.fabs.v{LANES}f32", _FLOATS, a))
larger, smaller = _binary(_choose(">")), _binary(_choose("<"))
# a * b + c, rounded once.
fma = intrinsic(lambda _, a, b, c: _operation(_fused, None, a, b, c))
total = _unary(_by_halves(lambda builder, a, b: builder.fadd(a, b)), "float32")
largest = _unary(_by_halves(_choose(">")), "float32")
smallest = _unary(_by_halves(_choose("<")), "float32")
# In each lane, c if a > b else d.
if_larger = intrinsic(lambda _, a, b, c, d: _operation(_if_larger, None, a, b, c, d))
# a, a + 1, a + 2 and so on.
counting = _unary(lambda builder, a: builder.fadd(a, _FLOATS(list(map(float, range(LANES))))))
# 2**n, of an n from -126 to 127 that has had ROUNDER added.
power_of_two = _unary(_power_of_two)


@intrinsic
def load(_: Any, array: Any, row: Any, column: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        source = context.make_array(array)(context, builder, values[0])
        return builder.load(address(builder, source, values[1], values[2], _FLOATS), align=4)

    return _vector()(array, types.int64, types.int64), generate


@intrinsic
def store(_: Any, array: Any, row: Any, column: Any, vector: Any) -> Any:
    """An array of bytes gets each value's low bits, so add ROUNDER first."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        target, value = context.make_array(array)(context, builder, values[0]), values[3]
        if array.dtype == types.uint8:
            value = builder.trunc(builder.bitcast(value, _INTEGERS), ir.VectorType(INT8, LANES))
        builder.store(value, address(builder, target, values[1], values[2], value.type), align=1)

    return types.none(array, types.int64, types.int64, _vector()), generate
