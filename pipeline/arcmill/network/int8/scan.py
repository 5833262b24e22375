"""The gated scan encoder in 8 bits. `network.torch.scan` has its equations.

Whole sentences are concatenated into blocks. A layer sweeps a block twice, a tile at a time, so
that the gates never leave the first-level cache. The sweep forwards normalises, mixes and quantises
the rows, and scans the forward channels. The sweep back scans the others, applies the output gate
and adds the projection to the stream.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from numpy import float32
from numpy.typing import NDArray

from arcmill.arrays import Offsets, Scores
from arcmill.compiling import jitable
from arcmill.network.encoders import EncoderConfig
from arcmill.network.int8.encoder import Int8Encoder, Linear, Weights
from arcmill.network.int8.kernels import (
    NORM_EPSILON,
    TINY,
    add_product,
    engine_kernel,
    round_rows,
    tanh_parts,
)
from arcmill.network.int8.matrices import (
    INPUT_RANGE,
    TILE,
    ZERO,
    Bytes,
    Matrix,
    Rows,
    add_tile,
    pack,
    padded,
    rounded_up,
    set_tile,
)
from arcmill.network.int8.simd import (
    LANES,
    ROUNDER,
    fma,
    larger,
    largest,
    load,
    magnitude,
    spread,
    store,
    total,
)
from arcmill.trees.sentences import Sentences

# With the weights, about this many rows stay in a core's second-level cache.
_BLOCK_ROWS = 512
# The rows of a layer's mixing table: the factors of the word, of the one before and of the one
# after, then a bias for each of the four cases of having those neighbours or not.
_OWN, _BEFORE, _AFTER, _BIASES = range(4)
# The mixing table, the matrices of the forward sweep and of the sweep back, and the projection.
_Layer = tuple[Scores, Matrix, Matrix, Matrix]

_inlined: Any = jitable(forceinline=True, _nrt=False, error_model="numpy")


class Int8Scan(Int8Encoder):
    last_norm = "encoder.norm"

    def __init__(self, config: EncoderConfig, weights: Weights, inputs: int) -> None:
        self.size, self._units = config.width, rounded_up(config.hidden, LANES)
        self._entry = Linear.named(weights, "encoder.entry", inputs, self.size).centred()
        self._layers = [_layer(config, weights, number) for number in range(config.layers)]
        self._make_room(0)

    def encode(
        self, vectors: Rows, type_of_word: Offsets, sentences: Sentences
    ) -> Iterator[tuple[Rows, Offsets]]:
        entries, offsets = padded(len(vectors.scales), self.size), sentences.offsets
        add_product(*vectors, len(entries), self._entry, entries)
        opening = np.flatnonzero(np.diff(offsets[:-1] // _BLOCK_ROWS, prepend=-1))
        for first, last in pairwise([*opening.tolist(), len(sentences)]):
            start, end = int(offsets[first]), int(offsets[last])
            count = rounded_up(end - start, TILE)
            if count > len(self._stream):
                self._make_room(count + _BLOCK_ROWS // 4)
            words, stream = np.arange(start, start + count), self._stream
            words[end - start :] = -1
            entries.take(type_of_word[words], axis=0, out=stream[:count], mode="clip")
            # 1 where a row and the one before it are in one sentence.
            joined = np.ones(count + 1, np.float32)
            joined[offsets[first:last] - start] = joined[end - start :] = 0
            for layer in self._layers:
                _add_layer(stream, self.size, joined, *layer, *self._rounded, *self._scratch)
            round_rows(stream, count, 1.0, self.size, *self._rounded)
            yield self._rounded, words

    def _make_room(self, rows: int) -> None:
        size, units = self.size, self._units
        self._stream, self._rounded = padded(rows, size), Rows.blank(rows, size)
        self._scratch = (
            np.zeros(rows, np.float32),
            padded(rows, units),
            padded(TILE, max(4 * units, size)),
            padded(1, units),
            *Rows.blank(TILE, 2 * units),
        )


def _layer(config: EncoderConfig, weights: Weights, number: int) -> _Layer:
    name, width, hidden = f"encoder.layers.{number}", config.width, config.hidden
    gain, shift, before, after = (
        weights[f"{name}.{part}"].reshape(width)
        for part in ("norm.weight", "norm.bias", "before", "after")
    )
    mixing = padded(_BIASES + 4, width)
    mixing[: _BIASES + 4, :width] = [
        *(gain * factor for factor in (1, before, after)),
        *(shift * (1 + factor) for factor in (0, before, after, before + after)),
    ]

    def by_direction(values: NDArray[Any]) -> NDArray[Any]:
        """[rows, parts * hidden] to [rows, parts, units], each part padded to whole vectors."""
        parts = values.reshape(len(values), -1, hidden)
        return np.pad(parts, ((0, 0), (0, 0), (0, -hidden % LANES)))

    # The parts are z, c and o, each forwards then backwards, and the bias is the last row.
    gates = by_direction(np.vstack(Linear.named(weights, f"{name}.gates", width, 6 * hidden)))
    # sigmoid(x) = (1 + tanh(x / 2)) / 2, so z and o are halved.
    gates[:, [0, 1, 4, 5]] /= 2
    forwards, back = (gates[:, parts].reshape(width + 1, -1) for parts in ([0, 2], [1, 3, 4, 5]))
    matrix, bias = Linear.named(weights, f"{name}.projection", 2 * hidden, width)
    projection = Linear(by_direction(matrix.T).reshape(width, -1).T, bias).centred()
    return mixing, pack(forwards[:-1], forwards[-1]), pack(back[:-1], back[-1]), projection


@_inlined  # type: ignore[untyped-decorator]
def _tanh(x: Any) -> Any:
    x, above, below = tanh_parts(x)
    return x * above / below


@_inlined  # type: ignore[untyped-decorator]
def _advance(state: Any, gates: Scores, slot: int, unit: int, units: int, joined: Any) -> Any:
    """One step of the scan. Only its last operation waits for the step before."""
    rate = fma(_tanh(load(gates, slot, unit)), 0.5, 0.5)
    return fma(state, fma(rate, -joined, joined), rate * load(gates, slot, units + unit))


@_inlined  # type: ignore[untyped-decorator]
def _round_tile(values: Scores, width: int, inputs: Bytes, scales: Scores, row: int) -> None:
    """Quantise a tile, whose largest magnitudes are in `scales`, to the rows from `row`."""
    for slot in range(TILE):
        scales[np.uint64(row + slot)] = scale = scales[np.uint64(row + slot)] * float32(
            1 / INPUT_RANGE
        )
        inverse = float32(1) / scale
        for column in range(0, width, LANES):
            rounded = fma(load(values, slot, column), inverse, ROUNDER + ZERO)
            store(inputs, row + slot, column, rounded)


@engine_kernel
def _add_layer(
    stream: Scores,
    width: int,
    joined: Scores,
    mixing: Scores,
    forward_gates: Matrix,
    other_gates: Matrix,
    projection: Matrix,
    inputs: Bytes,
    scales: Scores,
    norms: Scores,
    forward_states: Scores,
    tile: Scores,
    carried: Scores,
    outputs: Bytes,
    output_scales: Scores,
) -> None:
    """Add a layer to the rows of `stream`, whose mean is 0. From `inputs` on, all is scratch."""
    count, units = len(joined) - 1, len(forward_gates) * LANES
    for row in range(count):
        squares = spread(0)
        for column in range(0, width, LANES):
            value = load(stream, row, column)
            squares = fma(value, value, squares)
        norms[row] = total(squares)
    for row in range(count):
        norms[row] = float32(1) / np.sqrt(norms[row] / float32(width) + float32(NORM_EPSILON))

    for first in range(0, count, TILE):
        for slot in range(TILE):
            row = first + slot
            has_before, has_after = joined[np.uint64(row)], joined[np.uint64(row + 1)]
            before, after = row - int(has_before), row + int(has_after)
            own, biases = norms[np.uint64(row)], _BIASES + int(has_before) + 2 * int(has_after)
            left, right = norms[np.uint64(before)] * has_before, norms[np.uint64(after)] * has_after
            most = spread(TINY)
            for column in range(0, width, LANES):
                mixed = load(mixing, biases, column)
                mixed = fma(load(stream, row, column) * own, load(mixing, _OWN, column), mixed)
                mixed = fma(
                    load(stream, before, column) * left, load(mixing, _BEFORE, column), mixed
                )
                mixed = fma(
                    load(stream, after, column) * right, load(mixing, _AFTER, column), mixed
                )
                store(tile, slot, column, mixed)
                most = larger(most, magnitude(mixed))
            scales[np.uint64(row)] = largest(most)
        _round_tile(tile, width, inputs, scales, first)
        set_tile(inputs, scales, first, forward_gates, tile, 0)
        for unit in range(0, units, LANES):
            state = load(forward_states, first - 1, unit) if first else spread(0)
            for slot in range(TILE):
                state = _advance(state, tile, slot, unit, units, joined[np.uint64(first + slot)])
                store(forward_states, first + slot, unit, state)

    for first in range(count - TILE, -1, -TILE):
        set_tile(inputs, scales, first, other_gates, tile, 0)
        # The tile's first half becomes the states: forwards, then backwards.
        for unit in range(0, units, LANES):
            state = load(carried, 0, unit)
            for slot in range(TILE - 1, -1, -1):
                state = _advance(
                    state, tile, slot, unit, units, joined[np.uint64(first + slot + 1)]
                )
                store(tile, slot, unit, load(forward_states, first + slot, unit))
                store(tile, slot, units + unit, state)
            store(carried, 0, unit, state)
        for slot in range(TILE):
            most = spread(TINY)
            for unit in range(0, 2 * units, LANES):
                half = load(tile, slot, 2 * units + unit)
                gated = load(tile, slot, unit) * fma(half, _tanh(half), half)
                store(tile, slot, unit, gated)
                most = larger(most, magnitude(gated))
            output_scales[slot] = largest(most)
        _round_tile(tile, 2 * units, outputs, output_scales, 0)
        add_tile(outputs, output_scales, 0, projection, stream, first)
