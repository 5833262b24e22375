"""The steps between the matrix products, each one pass over its arrays."""

from functools import partial

import numpy as np
from numba import float32
from numba.extending import register_jitable

from arcmill.arrays import Offsets, Scores, kernel

# No "arcp": an estimated reciprocal is slower than a division, and differs between makes of CPU.
_FAST_MATH = {"contract", "reassoc", "nnan", "nsz"}
_vectorised = partial(kernel, fastmath=_FAST_MATH, error_model="numpy")
_NORM_EPSILON = 1e-5


@register_jitable(inline="always")  # type: ignore[untyped-decorator]
def tanh(x: np.float32) -> np.float32:
    """A minimax rational fit that errs by under 2e-5. Unlike exp, it vectorises."""
    x = min(max(x, float32(-6.1)), float32(6.1))
    s = x * x
    above = float32(18382.58) + s * (float32(2100.6604) + s * float32(27.261232))
    below = float32(18383.169) + s * (float32(8226.5255) + s * (float32(320.09069) + s))
    return x * above / below  # type: ignore[no-any-return]


@_vectorised
def advance(
    recurrent: Scores,
    inputs: Scores,
    bias: Scores,
    input_of_word: Offsets,
    first_words: Offsets,
    shift: int,
    direction: int,
    cells: Scores,
    hidden: Scores,
    states: Scores,
) -> None:
    """One LSTM step for each sentence still running, at the word `shift` from its first."""
    size, half = cells.shape[1], float32(0.5)
    gates = np.empty(4 * size, np.float32)
    # The weights of the sigmoid gates were halved: sigmoid(x) = (1 + tanh(x / 2)) / 2.
    admit, keep = gates[:size], gates[size : 2 * size]
    news, reveal = gates[2 * size : 3 * size], gates[3 * size :]
    for sentence in range(len(first_words)):
        word = first_words[sentence] + shift
        given, carried = inputs[input_of_word[word]], recurrent[sentence]
        for i in range(4 * size):
            gates[i] = tanh(given[i] + carried[i] + bias[i])
        cell, state = cells[sentence], hidden[sentence]
        for i in range(size):
            cell[i] = (half + half * keep[i]) * cell[i] + (half + half * admit[i]) * news[i]
            state[i] = half + half * reveal[i]
    # One long loop, since the processor overlaps its turns better than those of many short ones.
    all_cells, all_states = cells.ravel(), hidden.ravel()
    for i in range(len(first_words) * size):
        all_states[i] *= tanh(all_cells[i])
    for sentence in range(len(first_words)):
        state, output = hidden[sentence], states[first_words[sentence] + shift, direction]
        for i in range(size):
            output[i] = state[i]


@_vectorised
def add_and_normalise(stream: Scores, added: Scores, bias: Scores) -> Scores:
    """Add to `stream` in place. `added` becomes the sum, each row with mean 0 and variance 1."""
    size = stream.shape[1]
    for index in range(len(stream)):
        row, other = stream[index], added[index]
        total = squares = float32(0)
        for i in range(size):
            row[i] += other[i] + bias[i]
            total += row[i]
        mean = total / float32(size)
        for i in range(size):
            squares += (row[i] - mean) * (row[i] - mean)
        scale = float32(1) / np.sqrt(squares / float32(size) + float32(_NORM_EPSILON))
        for i in range(size):
            other[i] = (row[i] - mean) * scale
    return added
