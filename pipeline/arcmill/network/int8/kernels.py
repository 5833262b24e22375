"""The engine's steps. Arrays come from `matrices`, so they hold whole tiles and panels."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numba import float32
from numba.extending import register_jitable

from arcmill.arrays import Offsets, Scores, kernel
from arcmill.network.int8.lanes import (
    LANES,
    ROUNDER,
    first_equal,
    fma,
    larger,
    largest,
    load,
    magnitude,
    power_of_two,
    smaller,
    spread,
    store,
    total,
)
from arcmill.network.int8.matrices import INPUT_RANGE, PANEL, TILE, ZERO, Bytes, Matrix
from arcmill.network.int8.products import add_tile, set_tile

_step: Callable[[Any], Any] = partial(kernel, error_model="numpy")
_NORM_EPSILON, _TINY = 1e-5, 1e-30


@_step
def round_rows(
    values: Scores, count: int, leak: float, norm_size: int, inputs: Bytes, scales: Scores
) -> None:
    """Round the first `count` rows, whose negative values are multiplied by `leak`.

    With a `norm_size`, that many values whose mean is 0 are scaled to a variance of 1.
    """
    for row in range(count):
        squares = most = spread(0)
        for column in range(0, values.shape[1], LANES):
            value = load(values, row, column)
            squares = fma(value, value, squares)
            most = larger(most, magnitude(larger(value, value * leak)))
        scale = max(largest(most), float32(_TINY)) / float32(INPUT_RANGE)
        inverse = float32(1) / scale
        for column in range(0, values.shape[1], LANES):
            value = load(values, row, column)
            store(inputs, row, column, fma(larger(value, value * leak), inverse, ROUNDER + ZERO))
        if norm_size:
            scale /= np.sqrt(total(squares) / float32(norm_size) + float32(_NORM_EPSILON))
        scales[row] = scale


@_step
def add_product(inputs: Bytes, scales: Scores, count: int, matrix: Matrix, outputs: Scores) -> None:
    """Add the first `count` rows times the matrix to `outputs`."""
    for row in range(0, count, TILE):
        add_tile(inputs, scales, row, matrix, outputs, row)


@register_jitable(forceinline=True)  # type: ignore[untyped-decorator]
def _tanh_parts(x: Any) -> tuple[Any, Any, Any]:
    """tanh(x) is the first times the second over the third, to within 5e-4: a minimax fit."""
    x = smaller(larger(x, -4.01766), 4.01766)
    square = x * x
    return x, square + 12.57191, fma(fma(square, 0.07586733, 5.144995), square, 12.59344)


@register_jitable(forceinline=True)  # type: ignore[untyped-decorator]
def _gate(x: Any) -> tuple[Any, Any]:
    """Twice sigmoid(2x), as a fraction. Fractions are multiplied first, to save divisions."""
    x, above, below = _tanh_parts(x)
    return fma(x, above, below), below


@_step
def run_lstm(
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
    """One direction of a layer, over sentences that lie as `grid` puts them.

    Writes whole lanes, so the forward direction goes first: the other writes over its excess.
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
            # Two short loops overlap their turns better than one long one.
            for slot in range(running):
                for unit in range(0, size, LANES):
                    admit, admit_below = _gate(load(gates, slot, unit))
                    keep, keep_below = _gate(load(gates, slot, size + unit))
                    x, above, below = _tanh_parts(load(gates, slot, 2 * size + unit))
                    below = below * admit_below
                    news = x * above * admit * keep_below
                    cell = fma(keep * load(cells, slot, unit), below, news)
                    store(cells, slot, unit, cell / (below * keep_below) * 0.5)
            for slot in range(running):
                for unit in range(0, size, LANES):
                    reveal, reveal_below = _gate(load(gates, slot, 3 * size + unit))
                    x, above, below = _tanh_parts(load(cells, slot, unit))
                    state = x * above * reveal / (below * reveal_below)
                    rounded = fma(state, INPUT_RANGE / 2, ROUNDER + ZERO)
                    store(hidden, slot, unit, rounded)
                    store(states, row + slot, start + unit, rounded)
        first += steps * TILE


@register_jitable(forceinline=True)  # type: ignore[untyped-decorator]
def _exp(x: Any) -> Any:
    """Of an x of at most 0, to within 4 parts in a million."""
    x = larger(x, -80) * (1 / math.log(2))
    whole = x + ROUNDER
    rest = x - (whole - ROUNDER)
    series = fma(
        fma(fma(fma(rest, 0.0095828709, 0.055906589), rest, 0.24024099), rest, 0.69312418), rest, 1
    )
    return series * power_of_two(whole)


@register_jitable(forceinline=True)  # type: ignore[untyped-decorator]
def _top_score(scores: Scores, slot: int, width: int) -> Any:
    top = other = spread(-np.inf)
    for column in range(0, width, PANEL):
        top = larger(top, load(scores, slot, column))
        other = larger(other, load(scores, slot, column + LANES))
    return largest(larger(top, other))


@_step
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


@_step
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
                top, label = _top_score(scores, slot, width), 0
                # Backwards and to the end, so that the first of equals wins with no branch.
                for column in range(width - LANES, -1, -LANES):
                    lane = first_equal(load(scores, slot, column), top)
                    label = column + lane if lane < LANES else label
                if rank > 0 and top == -np.inf:
                    label = results[word, 0]
                results[word, rank] = label
                scores[slot, label] = -np.inf
