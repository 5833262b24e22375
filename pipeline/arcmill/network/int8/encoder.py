"""`network.modules.encoder.Encoder`, in 8 bits."""

import numpy as np

from arcmill.arrays import Offsets, Scores
from arcmill.network.cpu.weights import EncoderWeights, Linear
from arcmill.network.int8.kernels import add_product, round_rows, run_lstm
from arcmill.network.int8.lanes import LANES
from arcmill.network.int8.matrices import INPUT_RANGE, TILE, Matrix, Rows, pack, padded


def _centred(linear: Linear) -> Matrix:
    """The stream is read only through LayerNorms, so its mean can be taken out beforehand."""
    matrix, bias = linear
    return pack(matrix - matrix.mean(1, keepdims=True), bias - bias.mean())


class Int8Encoder:
    def __init__(self, weights: EncoderWeights) -> None:
        self._layers = [
            [(pack(*way.given), pack(way.recurrent / INPUT_RANGE)) for way in layer]
            for layer in weights.layers
        ]
        self._inputs, self._size = len(weights.layers[0][0].given.matrix), weights.hidden
        self._entry = _centred(weights.entry) if weights.entry else None
        self._projections = list(map(_centred, weights.projections))
        self._scratch = (
            padded(TILE, 4 * self._size + LANES),
            padded(TILE, self._size),
            padded(TILE, self._size, np.uint8),
        )
        self._make_room(0)

    def prepare(self, vectors: Rows) -> Scores | Rows:
        """From the vectors of distinct words, what the first layer reads."""
        if self._entry is None:
            return vectors
        stream = padded(len(vectors.scales), self._inputs)
        add_product(*vectors, len(stream), self._entry, stream)
        return stream

    def encode(self, prepared: Scores | Rows, types: Offsets, lengths: Offsets) -> Rows:
        """States for a sheet's rows, which hold until the next call."""
        count, residual = len(types), self._entry is not None
        if count > len(self._stream):
            self._make_room(count)
        stream, inputs = self._stream, self._rounded
        if isinstance(prepared, Rows):
            prepared.bytes.take(types, axis=0, out=inputs.bytes[:count], mode="clip")
            prepared.scales.take(types, out=inputs.scales[:count], mode="clip")
        else:
            prepared.take(types, axis=0, out=stream[:count], mode="clip")
            round_rows(stream, count, 1.0, self._inputs, *inputs)
        for number, layer in enumerate(self._layers):
            states = self._states[number % 2]
            for backwards, matrices in zip((False, True), layer, strict=True):
                shape = (self._size, backwards)
                run_lstm(*inputs, lengths, *matrices, *shape, *self._scratch, states.bytes)
            if residual:
                add_product(*states, count, self._projections[number], stream)
                round_rows(stream, count, 1.0, self._inputs, *inputs)
            else:
                inputs = states
        return inputs

    def _make_room(self, rows: int) -> None:
        self._stream, self._rounded = padded(rows, self._inputs), Rows.blank(rows, self._inputs)
        self._states = [Rows.blank(rows, 2 * self._size + LANES) for _ in range(2)]
