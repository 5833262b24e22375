"""`network.modules.encoder.Encoder`, for prediction."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from arcmill.arrays import Offsets, Scores, offsets_of
from arcmill.network.config import EncoderConfig
from arcmill.network.cpu.kernels import add_and_normalise, advance

Weights = Mapping[str, Scores]


class Linear(NamedTuple):
    # [inputs, outputs]
    matrix: Scores
    bias: Scores

    @classmethod
    def named(cls, weights: Weights, name: str, norm: str | None = None) -> "Linear":
        return cls(weights[f"{name}.weight"].T, weights[f"{name}.bias"]).after(weights, norm)

    def after(self, weights: Weights, norm: str | None) -> "Linear":
        """With the gain and the bias of the LayerNorm before it folded in."""
        matrix, bias = self
        if norm:
            bias = bias + weights[f"{norm}.bias"] @ matrix
            matrix = matrix * weights[f"{norm}.weight"][:, None]
        return Linear(np.ascontiguousarray(matrix), bias)

    def __call__(self, inputs: Scores) -> Scores:
        outputs = inputs @ self.matrix
        outputs += self.bias
        return outputs


class _Direction:
    """One LSTM's weights, laid out for `advance`."""

    def __init__(self, weights: Weights, name: str, norm: str | None, backwards: bool) -> None:
        recurrent = weights[f"{name}.weight_hh_l0"].T
        scale = np.repeat(np.array([0.5, 0.5, 1, 0.5], np.float32), len(recurrent))
        bias = weights[f"{name}.bias_ih_l0"] + weights[f"{name}.bias_hh_l0"]
        given = Linear(weights[f"{name}.weight_ih_l0"].T * scale, bias * scale)
        self.matrix, self._bias = given.after(weights, norm)
        self._recurrent, self._backwards = np.ascontiguousarray(recurrent * scale), int(backwards)

    def run(self, inputs: Scores, input_of_word: Offsets, lengths: Offsets, states: Scores) -> None:
        offsets = offsets_of(lengths)
        first_words, stride = (offsets[1:] - 1, -1) if self._backwards else (offsets, 1)
        hidden, cells = np.zeros((2, len(lengths), len(self._recurrent)), np.float32)
        carried = np.zeros((len(lengths), len(self._bias)), np.float32)
        for step, count in enumerate(np.searchsorted(-lengths, -np.arange(lengths[0])).tolist()):
            if step:
                np.dot(hidden[:count], self._recurrent, carried[:count])
            words = (input_of_word, first_words[:count], step * stride, self._backwards)
            advance(carried, inputs, self._bias, *words, cells, hidden, states)


class Prepared(NamedTuple):
    """All that can be done once for each distinct word."""

    stream: Scores
    # The first layer's input projection, by direction.
    inputs: list[Scores]


class CpuEncoder:
    """Its states lack the gain and bias of `last_norm`, which whoever reads them folds in."""

    def __init__(self, config: EncoderConfig, weights: Weights) -> None:
        names = [f"encoder.layers.{layer}" for layer in range(config.layers)]
        self._hidden, residual = config.hidden, bool(config.width)
        self._layers = [
            [
                _Direction(weights, f"{name}.lstm.directions.{way}", norm, way == 1)
                for norm in [f"{name}.norm" if residual else None]
                for way in range(2)
            ]
            for name in names
        ]
        self._entry = Linear.named(weights, "encoder.entry") if residual else None
        self._projections = [Linear.named(weights, f"{n}.projection") for n in names if residual]
        self.last_norm = "encoder.norm" if residual else None

    def prepare(self, vectors: Scores) -> Prepared:
        stream = vectors
        if self._entry:
            stream = np.zeros((len(vectors), len(self._entry.bias)), np.float32)
            vectors = add_and_normalise(stream, vectors @ self._entry.matrix, self._entry.bias)
        return Prepared(stream, [vectors @ direction.matrix for direction in self._layers[0]])

    def encode(self, prepared: Prepared, types: Offsets, lengths: Offsets) -> Scores:
        """States for words of these `types`, in sentences that come longest first."""
        stream, words = prepared.stream[types], np.arange(len(types))
        output = stream
        for layer, directions in enumerate(self._layers):
            states = np.empty((len(types), 2, self._hidden), np.float32)
            for direction, by_type in zip(directions, prepared.inputs, strict=True):
                if layer:
                    direction.run(output @ direction.matrix, words, lengths, states)
                else:
                    direction.run(by_type, types, lengths, states)
            output = states.reshape(len(types), -1)
            if self._projections:
                matrix, bias = self._projections[layer]
                output = add_and_normalise(stream, output @ matrix, bias)
        return output
