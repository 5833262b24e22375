"""The tiny network that the segmenter uses twice: over characters, and over tokens.

This is its float32 arithmetic, in numpy: a worker never pays for importing torch.
"""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import PositiveInt

from arcmill.arrays import Offsets, Scores
from arcmill.settings import Settings
from arcmill.text.learned.features import Keys
from arcmill.text.learned.keys import KeyIndex

# Rows at a time: few enough for every layer to stay in the processor's cache.
_BLOCK = 1000


class LabelerConfig(Settings):
    features: PositiveInt
    known_keys: PositiveInt
    width: PositiveInt
    # One convolution for each: it reads the rows this far to the left and to the right.
    dilations: tuple[PositiveInt, ...]
    labels: PositiveInt

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        layers = len(self.dilations)
        return {
            "keys": (self.known_keys,),
            # A row for each feature's unknown keys, then one for each known key.
            "embeddings": (self.features + self.known_keys, self.width),
            "kernels": (layers, 3, self.width, self.width),
            "biases": (layers, self.width),
            "output": (self.width, self.labels),
        }


class Labeler:
    """Summed feature embeddings, residual convolutions, and a score for each label.

    Rows of many groups (chunks, paragraphs) lie end to end, and no row sees another group.
    """

    def __init__(self, config: LabelerConfig, weights: Mapping[str, NDArray[Any]]) -> None:
        if {name: array.shape for name, array in weights.items()} != config.shapes:
            raise ValueError("the weights do not have the configured shapes")
        self.config, self.weights = config, weights
        self.index = KeyIndex(weights["keys"])

    @cached_property
    def _floats(self) -> tuple[Scores, Scores, Scores]:
        """The embeddings, the layers and the output."""
        # [layers, width, 3 * width + 1]: a layer is one product, with its bias as the last column.
        kernels = self.weights["kernels"].reshape(-1, 3 * self.config.width, self.config.width)
        layers = np.concatenate([kernels, self.weights["biases"][:, None]], axis=1)
        return (
            self.weights["embeddings"].astype(np.float32),
            np.ascontiguousarray(layers.transpose(0, 2, 1), np.float32),
            self.weights["output"].astype(np.float32),
        )

    def scores(self, keys: Keys, groups: Offsets) -> Scores:
        """[rows, labels], for rows whose `groups` count up from 0."""
        embeddings, layers, output = self._floats
        rows = self.index.rows(keys)
        width, dilations = self.config.width, self.config.dilations
        reach, gap = sum(dilations), max(dilations, default=0)
        # Empty columns keep the groups apart.
        columns = np.arange(len(groups)) + groups * gap
        size = int(columns[-1]) + 1 if len(columns) else 0
        sources, filled = (
            np.zeros(size + 2 * reach, np.intp),
            np.zeros(size + 2 * reach, np.float32),
        )
        sources[reach:][columns] = np.arange(len(groups))
        filled[reach:][columns] = 1

        scores = np.empty((size, self.config.labels), np.float32)
        buffer = np.ones((3 * width + 1, min(size, _BLOCK) + 2 * reach), np.float32)
        for start in range(0, size, _BLOCK):
            seen = slice(start, start + _BLOCK + 2 * reach)
            inputs = buffer[:, : len(sources[seen])]
            before, states, after = (
                inputs[:width],
                inputs[width : 2 * width],
                inputs[2 * width : -1],
            )
            states[:] = embeddings.take(rows[sources[seen]].T, axis=0).sum(axis=0).T
            for step, layer in zip(dilations, layers, strict=True):
                states *= filled[seen]
                before[:, step:], after[:, :-step] = states[:, :-step], states[:, step:]
                mixed = layer @ inputs
                states += np.maximum(mixed, 0, out=mixed)
            own = states[:, reach : states.shape[1] - reach]
            np.matmul(own.T, output, out=scores[start : start + _BLOCK])
        return scores.take(columns, axis=0)
