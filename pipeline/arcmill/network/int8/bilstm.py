"""The BiLSTM encoder in 8 bits."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from arcmill.arrays import Offsets, Scores, offsets_of, ranges
from arcmill.compiling import jitable
from arcmill.network.batching import longest_first
from arcmill.network.encoders import EncoderConfig
from arcmill.network.int8.encoder import Int8Encoder, Linear, Weights
from arcmill.network.int8.kernels import add_product, engine_kernel, round_rows, tanh_parts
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
    set_tile,
)
from arcmill.network.int8.simd import LANES, ROUNDER, fma, load, spread, store
from arcmill.trees.sentences import Sentences

# With the weights, about this many rows stay in a core's second-level cache.
_SHEET_ROWS = 512


class Int8BiLSTM(Int8Encoder):
    def __init__(self, config: EncoderConfig, weights: Weights, inputs: int) -> None:
        self._hidden, self._width = hidden, width = config.hidden, config.width
        self.size = self._inputs = width or inputs
        self._layers: list[list[tuple[Matrix, Matrix]]] = []
        self._projections: list[Matrix] = []
        if width:
            self._entry = Linear.named(weights, "encoder.entry", inputs, width).centred()
            self.last_norm = "encoder.norm"
        for name in (f"encoder.layers.{number}" for number in range(config.layers)):
            self._layers.append([self._direction(weights, name, way) for way in range(2)])
            self.size = width or 2 * hidden
            if width:
                projection = Linear.named(weights, f"{name}.projection", 2 * hidden, width)
                self._projections.append(projection.centred())
        gates, cells = padded(TILE, 4 * hidden + LANES), padded(TILE, hidden)
        self._scratch = gates, cells, padded(TILE, hidden, np.uint8)
        self._make_room(0)

    def _direction(self, weights: Weights, layer: str, way: int) -> tuple[Matrix, Matrix]:
        """The input and recurrent matrices of one LSTM."""
        name, gates = f"{layer}.lstm.directions.{way}", 4 * self._hidden
        bias = weights[f"{name}.bias_ih_l0"] + weights[f"{name}.bias_hh_l0"]
        given = Linear(weights[f"{name}.weight_ih_l0"].T, bias).checked(self.size, gates)
        recurrent = Linear(weights[f"{name}.weight_hh_l0"].T, bias).checked(self._hidden, gates)
        matrix, bias = given.after(weights, f"{layer}.norm" if self._width else None)
        # The sigmoid gates' weights are halved: sigmoid(x) = (1 + tanh(x / 2)) / 2.
        scale = np.repeat([0.5, 0.5, 1, 0.5], self._hidden)
        return pack(matrix * scale, bias * scale), pack(recurrent.matrix * scale / INPUT_RANGE)

    def encode(
        self, vectors: Rows, type_of_word: Offsets, sentences: Sentences
    ) -> Iterator[tuple[Rows, Offsets]]:
        if self._width:
            entries = padded(len(vectors.scales), self._width)
            add_product(*vectors, len(entries), self._entry, entries)
        for lengths, words in _sheets(sentences):
            count, types = len(words), type_of_word[words]
            if count > len(self._stream):
                self._make_room(count)
            stream, inputs = self._stream, self._rounded
            if self._width:
                entries.take(types, axis=0, out=stream[:count], mode="clip")
                round_rows(stream, count, 1.0, self._width, *inputs)
            else:
                vectors.bytes.take(types, axis=0, out=inputs.bytes[:count], mode="clip")
                vectors.scales.take(types, out=inputs.scales[:count], mode="clip")
            for number, layer in enumerate(self._layers):
                states = self._states[number % 2]
                for backwards, matrices in zip((False, True), layer, strict=True):
                    shape = (self._hidden, backwards)
                    _run_lstm(*inputs, lengths, *matrices, *shape, *self._scratch, states.bytes)
                if self._width:
                    add_product(*states, count, self._projections[number], stream)
                    round_rows(stream, count, 1.0, self._width, *inputs)
                else:
                    inputs = states
            yield inputs, words

    def _make_room(self, rows: int) -> None:
        self._stream, self._rounded = padded(rows, self._inputs), Rows.blank(rows, self._inputs)
        self._states = [Rows.blank(rows, 2 * self._hidden + LANES) for _ in range(2)]


def _sheets(sentences: Sentences) -> Iterator[tuple[Offsets, Offsets]]:
    """Blocks of rows: the lengths of a block's sentences, longest first, and each row's word.

    Sentences of like length form groups of TILE. A group has TILE rows for its first words, then
    TILE for its second words, and so on. Padding has the length 0 and the word -1.
    """
    order = longest_first(sentences.lengths)
    own = sentences.lengths[order]
    lengths = np.append(own, np.zeros(-len(own) % TILE, np.int64))
    firsts = offsets_of(lengths[::TILE] * TILE)
    groups, slots = np.divmod(np.arange(len(own)), TILE)
    words = np.full(firsts[-1], -1)
    rows = ranges(firsts[groups] // TILE, own) * TILE + np.repeat(slots, own)
    words[rows] = sentences.word_rows(order)
    opening = np.flatnonzero(np.diff(firsts[:-1] // _SHEET_ROWS, prepend=-1)).tolist()
    for first, end in pairwise([*opening, len(firsts) - 1]):
        yield lengths[first * TILE : end * TILE], words[firsts[first] : firsts[end]]


@jitable(forceinline=True)
def _gate(x: Any) -> tuple[Any, Any]:
    """Twice sigmoid(2x), as a fraction. Fractions are multiplied first, to save divisions."""
    x, above, below = tanh_parts(x)
    return fma(x, above, below), below


@engine_kernel
def _run_lstm(
    inputs: Bytes,
    scales: Scores,
    lengths: Offsets,
    given: Matrix,
    recurrent: Matrix,
    size: int,
    backwards: bool,
    gates: Scores,
    cells: Scores,
    hidden: Bytes,
    states: Bytes,
) -> None:
    """One direction of a layer, over sentences laid out by `_sheets`.

    It writes whole vectors, so run forwards first: the backward pass overwrites the excess.
    """
    first, start = 0, size if backwards else 0
    for group in range(0, len(lengths), TILE):
        for slot in range(TILE):
            for unit in range(0, size, LANES):
                store(cells, slot, unit, spread(0))
                store(hidden, slot, unit, spread(ROUNDER + ZERO))
        steps = lengths[group]
        for turn in range(steps):
            step = steps - 1 - turn if backwards else turn
            row, running = first + step * TILE, TILE
            while lengths[group + running - 1] <= step:
                running -= 1
            set_tile(inputs, scales, row, given, gates, 0)
            add_tile(hidden, None, 0, recurrent, gates, 0)
            # Two short loops pipeline better than one long one.
            for slot in range(running):
                for unit in range(0, size, LANES):
                    admit, admit_below = _gate(load(gates, slot, unit))
                    keep, keep_below = _gate(load(gates, slot, size + unit))
                    x, above, below = tanh_parts(load(gates, slot, 2 * size + unit))
                    below = below * admit_below
                    news = x * above * admit * keep_below
                    cell = fma(keep * load(cells, slot, unit), below, news)
                    store(cells, slot, unit, cell / (below * keep_below) * 0.5)
            for slot in range(running):
                for unit in range(0, size, LANES):
                    reveal, reveal_below = _gate(load(gates, slot, 3 * size + unit))
                    x, above, below = tanh_parts(load(cells, slot, unit))
                    state = x * above * reveal / (below * reveal_below)
                    rounded = fma(state, INPUT_RANGE / 2, ROUNDER + ZERO)
                    store(hidden, slot, unit, rounded)
                    store(states, row + slot, start + unit, rounded)
        first += steps * TILE
