"""The segmenter's network on the 8-bit engine. A row's scores do not depend on its batch."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from arcmill.arrays import Offsets, Scores
from arcmill.network.int8.convolutions import BLOCK, convolve_rows
from arcmill.network.int8.lanes import LANES
from arcmill.network.int8.matrices import PANEL, Rows, pack, padded, rounded_up
from arcmill.text.learned.features import Keys
from arcmill.text.learned.labeler import Labeler, LabelerConfig


class Int8Labeler(Labeler):
    """Each product takes bytes, with a scale for each row. The sums stay in floats."""

    def __init__(self, config: LabelerConfig, weights: Mapping[str, NDArray[Any]]) -> None:
        super().__init__(config, weights)
        width, layers = rounded_up(config.width, LANES), len(config.dilations)
        self._table = _on_cache_lines((len(weights["embeddings"]), width), np.float32)
        self._table[:, : config.width] = weights["embeddings"]
        self._output = pack(np.pad(weights["output"], ((0, width - config.width), (0, 0))))
        # One product gives what a row adds to the one after it, to itself and to the one before.
        kernels = np.zeros((layers, width, 3, width), np.float32)
        biases = np.zeros((layers, 3, width), np.float32)
        kernels[:, : config.width, :, : config.width] = weights["kernels"].transpose(0, 2, 1, 3)
        biases[:, 1, : config.width] = weights["biases"]
        shape = pack(np.zeros((width, 3 * width))).shape
        self._matrices = _on_cache_lines((layers, *shape), np.int32)
        for layer, matrix in enumerate(self._matrices):
            matrix[:] = pack(kernels[layer].reshape(width, -1), biases[layer].ravel())
        self._dilations = np.array(config.dilations, np.int64)
        size = BLOCK + 2 * sum(config.dilations)
        inputs, products = Rows.blank(size, width), padded(size, max(3 * width, config.labels))
        self._scratch = padded(size, width), inputs.bytes, inputs.scales, products

    def scores(self, keys: Keys, groups: Offsets) -> Scores:
        scores = np.empty((len(keys), self.config.labels), np.float32)
        network = self._table, self._matrices, self._dilations, self._output
        convolve_rows(self.index.rows(keys), groups, network, self._scratch, scores)
        return scores


def _on_cache_lines(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    size = math.prod(shape)
    return padded(size // PANEL + 1, PANEL, dtype).ravel()[:size].reshape(shape)
