"""The segmenter's network in 8 bits: summed embeddings, residual convolutions, and an output."""

import numpy as np
from numpy import float32
from numpy.typing import NDArray

from arcmill.arrays import Ids, Offsets, Scores
from arcmill.network.int8.kernels import TINY, engine_kernel
from arcmill.network.int8.matrices import INPUT_RANGE, TILE, ZERO, Bytes, Matrix, set_tile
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
)

# Rows at a time, besides those that they reach: few enough to stay near the first-level cache.
BLOCK = 128


@engine_kernel
def convolve_rows(
    rows: Ids,
    groups: Offsets,
    network: tuple[Scores, NDArray[np.int32], Offsets, Matrix],
    scratch: tuple[Scores, Bytes, Scores, Scores],
    scores: Scores,
) -> None:
    """Sum each row's embeddings, pass the layers within its group, and fill in `scores`."""
    table, matrices, dilations, output = network
    states, inputs, scales, products = scratch
    width, reach = table.shape[1], 0
    for step in dilations:
        reach += step
    for start in range(0, len(rows), BLOCK):
        first = max(start - reach, 0)
        count = min(start + BLOCK + reach, len(rows)) - first
        for column in range(0, width, LANES):
            for row in range(count):
                state = spread(0)
                for feature in range(rows.shape[1]):
                    state = state + load(table, rows[np.uint64(first + row), feature], column)
                store(states, row, column, state)

        for layer in range(len(dilations) + 1):
            # Three short loops pipeline better than one long one.
            for row in range(count):
                most = spread(TINY)
                for column in range(0, width, LANES):
                    most = larger(most, magnitude(load(states, row, column)))
                scales[row] = largest(most) * float32(1 / INPUT_RANGE)
            for row in range(count):
                inverse = float32(1) / scales[row]
                for column in range(0, width, LANES):
                    rounded = fma(load(states, row, column), inverse, ROUNDER + ZERO)
                    store(inputs, row, column, rounded)
            matrix = matrices[layer] if layer < len(dilations) else output
            for row in range(0, count, TILE):
                set_tile(inputs, scales, row, matrix, products, row)
            if layer == len(dilations):
                break
            step = dilations[layer]
            own = groups[first : first + count]
            for row in range(count):
                before, after = max(row - step, 0), min(row + step, count - 1)
                left = float32((row >= step) & (own[np.uint64(before)] == own[row]))
                right = float32((row + step < count) & (own[np.uint64(after)] == own[row]))
                for column in range(0, width, LANES):
                    mixed = load(products, row, width + column)
                    mixed = fma(load(products, before, column), left, mixed)
                    mixed = fma(load(products, after, 2 * width + column), right, mixed)
                    store(states, row, column, load(states, row, column) + larger(mixed, 0))

        for row in range(start - first, min(start - first + BLOCK, count)):
            for label in range(scores.shape[1]):
                scores[np.uint64(first + row), label] = products[np.uint64(row), label]
