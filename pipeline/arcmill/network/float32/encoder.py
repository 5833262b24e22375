"""`network.modules.encoder.Encoder`, in float32 and with no step spent on padding."""

from typing import NamedTuple

import numpy as np

from arcmill.arrays import Offsets, Scores, offsets_of
from arcmill.network.cpu.weights import Direction, EncoderWeights
from arcmill.network.float32.kernels import add_and_normalise, advance


class Prepared(NamedTuple):
    """All that can be done once for each distinct word."""

    stream: Scores
    # The first layer's input projection, by direction.
    inputs: list[Scores]


class FloatEncoder:
    def __init__(self, weights: EncoderWeights) -> None:
        self._weights = weights

    def prepare(self, vectors: Scores) -> Prepared:
        stream = vectors
        if entry := self._weights.entry:
            stream = np.zeros((len(vectors), len(entry.bias)), np.float32)
            vectors = add_and_normalise(stream, vectors @ entry.matrix, entry.bias)
        return Prepared(stream, [vectors @ way.given.matrix for way in self._weights.layers[0]])

    def encode(self, prepared: Prepared, types: Offsets, lengths: Offsets) -> Scores:
        """States for words of these `types`, in sentences that come longest first."""
        stream, words = prepared.stream[types], np.arange(len(types))
        output = stream
        for layer, directions in enumerate(self._weights.layers):
            states = np.empty((len(types), 2, self._weights.hidden), np.float32)
            for backwards, way in enumerate(directions):
                if layer:
                    _run(way, backwards, output @ way.given.matrix, words, lengths, states)
                else:
                    _run(way, backwards, prepared.inputs[backwards], types, lengths, states)
            output = states.reshape(len(types), -1)
            if self._weights.projections:
                matrix, bias = self._weights.projections[layer]
                output = add_and_normalise(stream, output @ matrix, bias)
        return output


def _run(
    way: Direction,
    backwards: int,
    inputs: Scores,
    input_of_word: Offsets,
    lengths: Offsets,
    states: Scores,
) -> None:
    offsets, bias = offsets_of(lengths), way.given.bias
    first_words, stride = (offsets[1:] - 1, -1) if backwards else (offsets, 1)
    hidden, cells = np.zeros((2, len(lengths), len(way.recurrent)), np.float32)
    carried = np.zeros((len(lengths), len(bias)), np.float32)
    for step, count in enumerate(np.searchsorted(-lengths, -np.arange(lengths[0])).tolist()):
        if step:
            np.dot(hidden[:count], way.recurrent, carried[:count])
        words = (input_of_word, first_words[:count], step * stride, backwards)
        advance(carried, inputs, bias, *words, cells, hidden, states)
