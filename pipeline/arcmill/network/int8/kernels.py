"""Kernels that all encoders share. Arrays come from `matrices`, in whole tiles and panels."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy import float32

from arcmill.arrays import Offsets, Scores, kernel
from arcmill.compiling import jitable
from arcmill.network.int8.matrices import (
    INPUT_RANGE,
    PANEL,
    TILE,
    ZERO,
    Bytes,
    Matrix,
    add_tile,
    set_tile,
)
from arcmill.network.int8.simd import (
    LANES,
    ROUNDER,
    counting,
    fma,
    if_larger,
    larger,
    largest,
    load,
    magnitude,
    power_of_two,
    smaller,
    smallest,
    spread,
    store,
    total,
)

engine_kernel: Callable[[Any], Any] = partial(kernel, error_model="numpy")
NORM_EPSILON, TINY = 1e-5, 1e-30


@engine_kernel
def round_rows(
    values: Scores, count: int, leak: float, norm_size: int, inputs: Bytes, scales: Scores
) -> None:
    """Quantise the first `count` rows, after multiplying their negative values by `leak`.

    With a `norm_size`, each row has that many values with mean 0, and is scaled to variance 1.
    """
    for row in range(count):
        squares = most = spread(0)
        for column in range(0, values.shape[1], LANES):
            value = load(values, row, column)
            squares = fma(value, value, squares)
            most = larger(most, magnitude(larger(value, value * leak)))
        scale = max(largest(most), float32(TINY)) / float32(INPUT_RANGE)
        inverse = float32(1) / scale
        for column in range(0, values.shape[1], LANES):
            value = load(values, row, column)
            store(inputs, row, column, fma(larger(value, value * leak), inverse, ROUNDER + ZERO))
        if norm_size:
            scale /= np.sqrt(total(squares) / float32(norm_size) + float32(NORM_EPSILON))
        scales[row] = scale


@engine_kernel
def add_product(inputs: Bytes, scales: Scores, count: int, matrix: Matrix, outputs: Scores) -> None:
    """Add the first `count` rows times the matrix to `outputs`."""
    for row in range(0, count, TILE):
        add_tile(inputs, scales, row, matrix, outputs, row)


@jitable(forceinline=True)
def tanh_parts(x: Any) -> tuple[Any, Any, Any]:
    """tanh(x) is the first times the second over the third, to within 5e-4: a minimax fit."""
    x = smaller(larger(x, -4.01766), 4.01766)
    square = x * x
    return x, square + 12.57191, fma(fma(square, 0.07586733, 5.144995), square, 12.59344)


@jitable(forceinline=True)
def _exp(x: Any) -> Any:
    """Of an x of at most 0, to within 4 parts in a million."""
    x = larger(x, -80) * (1 / math.log(2))
    whole = x + ROUNDER
    rest = x - (whole - ROUNDER)
    series = fma(
        fma(fma(fma(rest, 0.0095828709, 0.055906589), rest, 0.24024099), rest, 0.69312418), rest, 1
    )
    return series * power_of_two(whole)


@jitable(forceinline=True)
def _top_score(scores: Scores, slot: int, width: int) -> Any:
    top = other = spread(-np.inf)
    for column in range(0, width, PANEL):
        top = larger(top, load(scores, slot, column))
        other = larger(other, load(scores, slot, column + LANES))
    return largest(larger(top, other))


@jitable(forceinline=True, _nrt=False)
def _best_label(scores: Scores, slot: int, width: int) -> tuple[Any, int]:
    """The top score, and the first label that has it."""
    best = spread(-np.inf)
    labels = chosen = counting(0)
    for column in range(0, width, LANES):
        score = load(scores, slot, column)
        best, chosen = larger(score, best), if_larger(score, best, labels, chosen)
        labels = labels + LANES
    top = largest(best)
    return top, int(smallest(if_larger(top, best, np.inf, chosen)))


@engine_kernel
def write_log_probabilities(
    inputs: Bytes, scales: Scores, matrix: Matrix, words: Offsets, scores: Scores, results: Scores
) -> None:
    """Score each row, and put it at its word in `results`. A row whose word is -1 is padding."""
    width = len(matrix) * PANEL
    for row in range(0, len(words), TILE):
        set_tile(inputs, scales, row, matrix, scores, 0)
        for slot in range(TILE):
            word = words[row + slot]
            if word < 0:
                continue
            top, mass = _top_score(scores, slot, width), spread(0)
            for column in range(0, results.shape[1], LANES):
                mass = mass + _exp(load(scores, slot, column) - top)
            excess = float32(math.log(np.float64(total(mass))))
            for label in range(results.shape[1]):
                results[word, label] = scores[slot, label] - top - excess


@engine_kernel
def write_best_labels(
    inputs: Bytes, scales: Scores, matrix: Matrix, words: Offsets, scores: Scores, results: Offsets
) -> None:
    """As `write_log_probabilities`, for each word's best labels in order."""
    width = len(matrix) * PANEL
    for row in range(0, len(words), TILE):
        set_tile(inputs, scales, row, matrix, scores, 0)
        for rank in range(results.shape[1]):
            for slot in range(TILE):
                word = words[row + slot]
                if word < 0:
                    continue
                top, label = _best_label(scores, slot, width)
                if rank > 0 and top == -np.inf:
                    label = results[word, 0]
                results[word, rank] = label
                scores[slot, label] = -np.inf
