"""RoBERTa's forward pass in 8 bits, with no padding. Most of the teacher's time is spent here."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from arcmill.arrays import Offsets, Scores, offsets_of, ranges
from arcmill.network.int8.kernels import engine_kernel, round_rows
from arcmill.network.int8.matrices import (
    PANEL,
    TILE,
    Bytes,
    Matrix,
    add_tile,
    aligned,
    pack,
    rounded_up,
    set_tile,
)

SIZE, _HEADS, _POSITIONS = 768, 12, 512


class Encoder:
    """Gives the states after these `layers`, from 1. `sample` is the subwords of any sentence."""

    def __init__(self, tokenizer: Any, model: Any, layers: Sequence[int], sample: Offsets) -> None:
        self._opening, self._closing = tokenizer.bos_token_id, tokenizer.eos_token_id
        self._tables, self._kept = model.embeddings, layers
        self._layers = [_Layer(each) for each in model.encoder.layer[: max(layers)]]
        self(sample, np.array([len(sample)]))

    def __call__(self, subwords: Offsets, sizes: Offsets) -> list[Tensor]:
        """Each sentence of these `sizes` gets a subword that opens it, and one that closes it."""
        sizes, bounds = sizes + 2, offsets_of(sizes + 2)
        ids = np.full(bounds[-1], self._closing)
        ids[bounds[:-1]] = self._opening
        ids[ranges(bounds[:-1] + 1, sizes - 2)] = subwords
        # RoBERTa counts positions from 2.
        positions = 2 + ranges(np.zeros_like(sizes), sizes).clip(max=_POSITIONS - 1)
        tables = self._tables
        states = tables.word_embeddings(torch.from_numpy(ids))
        states += tables.position_embeddings(torch.from_numpy(positions))
        states = tables.LayerNorm(states.add_(tables.token_type_embeddings.weight[0]))
        runs = [(len(list(run)), size) for size, run in groupby(sizes.tolist())]
        kept = []
        for number, layer in enumerate(self._layers, 1):
            states = layer(states, runs)
            if number in self._kept:
                kept.append(states)
        return kept


class _Layer:
    def __init__(self, layer: Any) -> None:
        own, joined = layer.attention.self, layer.attention.output
        self._parts, self._joined = _Product(own.query, own.key, own.value), _Product(joined.dense)
        self._wider, self._back = _Product(layer.intermediate.dense), _Product(layer.output.dense)
        self._norms = joined.LayerNorm, layer.output.LayerNorm

    def __call__(self, states: Tensor, runs: list[tuple[int, int]]) -> Tensor:
        """`runs` gives how many sentences of which length follow one another."""
        attended, rows = [], [count * size for count, size in runs]
        for (count, size), own in zip(runs, self._parts(states).split(rows), strict=True):
            three = own.view(count, size, 3, _HEADS, -1).permute(2, 0, 3, 1, 4)
            found = functional.scaled_dot_product_attention(*three)
            attended.append(found.transpose(1, 2).reshape(-1, SIZE))
        states = self._norms[0](self._joined(torch.cat(attended)).add_(states))
        hidden = torch.ops.aten.gelu_(self._wider(states))
        result: Tensor = self._norms[1](self._back(hidden).add_(states))
        return result


class _Product:
    """Linear layers side by side. The first inputs that it gets show each one's usual size.

    A few inputs are many times as large as the rest, and would set every row's scale. So they
    share their size with their weights, as in SmoothQuant (Xiao et al. 2023).
    """

    def __init__(self, *linears: Any) -> None:
        self._weights = torch.cat([each.weight.detach() for each in linears]).T.numpy()
        self._bias = torch.cat([each.bias.detach() for each in linears]).numpy()
        self._rounded: tuple[Scores, Scores, Matrix] | None = None

    def __call__(self, values: Tensor) -> Tensor:
        given = values.numpy()
        if not self._rounded:
            mean = given.mean(0)
            sizes = np.abs(given - mean).max(0)
            shrink = np.sqrt(np.abs(self._weights).max(1) / sizes.clip(np.median(sizes)))
            blocks = np.split(self._weights / shrink[:, None], len(mean) // SIZE)
            bias = (self._bias + mean @ self._weights) / len(blocks)
            packed = [pack(block, bias) for block in blocks]
            matrices = aligned((len(packed), *packed[0].shape), np.int32)
            self._rounded = mean, shrink, np.stack(packed, out=matrices)
        rows = rounded_up(len(given), TILE)
        results = torch.empty(rows + 1, len(self._bias))
        room = np.zeros((TILE, SIZE), np.float32), np.empty((rows, SIZE), np.uint8)
        _multiply(given, *self._rounded, *room, np.ones(rows, np.float32), results.numpy())
        return results[: len(given)]


@engine_kernel
def _multiply(
    values: Scores,
    mean: Scores,
    shrink: Scores,
    matrices: Matrix,
    tile: Scores,
    inputs: Bytes,
    scales: Scores,
    results: Scores,
) -> None:
    """One panel of SIZE inputs at a time, which stays in the first cache while all rows pass."""
    flat, width = results.reshape(-1), results.shape[1]
    for block in range(len(matrices)):
        own_mean, own_shrink = mean[block * SIZE :], shrink[block * SIZE :]
        for first in range(0, len(values), TILE):
            count = min(TILE, len(values) - first)
            for row in range(count):
                given, shrunk = values[first + row, block * SIZE :], tile[row]
                for column in range(SIZE):
                    shrunk[column] = (given[column] - own_mean[column]) * own_shrink[column]
            round_rows(tile, count, 1.0, 0, inputs[first:], scales[first:])
        for panel in range(matrices.shape[1]):
            matrix = matrices[block][panel : panel + 1]
            # The results, from this panel's first column on. They have a spare row for that.
            shifted = flat[panel * PANEL :][: len(inputs) * width].reshape(-1, width)
            for first in range(0, len(values), TILE):
                if block:
                    add_tile(inputs, scales, first, matrix, shifted, first)
                else:
                    set_tile(inputs, scales, first, matrix, shifted, first)
