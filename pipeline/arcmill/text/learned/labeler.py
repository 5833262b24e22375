"""The tiny network that the segmenter uses twice: over characters, and over tokens.

It runs in numpy, so that a worker that only segments never pays for importing torch.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import PositiveInt

from arcmill.arrays import Ids, Offsets, Scores, offsets_of
from arcmill.settings import Settings
from arcmill.text.learned.features import Keys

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


class KeyIndex:
    """Finds keys' rows of the embeddings, several times faster than a general hash table.

    Keys are hashes, so their leading bits tell within a step or two where they sort.
    """

    def __init__(self, known_keys: Keys) -> None:
        known = known_keys.view(np.uint32)
        order = np.argsort(known)
        self._shift = 32 - (4 * len(known)).bit_length()
        self._firsts = offsets_of(
            np.bincount(known >> self._shift, minlength=1 << 32 - self._shift)
        ).astype(np.int32)
        # The last entry stops every search.
        self._sorted = np.append(known[order], np.uint32(0xFFFFFFFF))
        self._positions = np.append(order, 0).astype(np.int32)

    def rows(self, keys: Keys) -> Ids:
        """[features, rows] -> [features, rows]."""
        rows = np.empty(keys.shape, np.int32)
        for feature, wanted in enumerate(keys.view(np.uint32)):
            places = self._firsts.take(wanted >> self._shift)
            behind = np.flatnonzero(self._sorted.take(places) < wanted)
            while len(behind):
                places[behind] += 1
                behind = behind[self._sorted.take(places[behind]) < wanted[behind]]
            known = (self._sorted.take(places) == wanted) & (places < len(self._sorted) - 1)
            rows[feature] = (self._positions.take(places) + (len(keys) - feature)) * known + feature
        return rows


class Labeler:
    """Summed feature embeddings, residual convolutions, and a score for each label.

    Rows of many groups (chunks, paragraphs) lie end to end, and no row sees another group.
    """

    def __init__(self, config: LabelerConfig, weights: Mapping[str, NDArray[Any]]) -> None:
        if {name: array.shape for name, array in weights.items()} != config.shapes:
            raise ValueError("the weights do not have the configured shapes")
        self.config, self.weights = config, weights
        self._index = KeyIndex(weights["keys"])
        self._embeddings = weights["embeddings"].astype(np.float32)
        self._output = weights["output"].astype(np.float32)
        # [layers, width, 3 * width + 1]: a layer is one product, with its bias as the last column.
        kernels = weights["kernels"].reshape(-1, 3 * config.width, config.width)
        layers = np.concatenate([kernels, weights["biases"][:, None]], axis=1)
        self._layers = np.ascontiguousarray(layers.transpose(0, 2, 1), np.float32)

    def embed(self, keys: Keys) -> Scores:
        """[features, rows] -> [rows, width]."""
        rows = self._index.rows(keys)
        vectors = np.empty((keys.shape[1], self.config.width), np.float32)
        for start in range(0, len(vectors), _BLOCK // 4):
            block = slice(start, start + _BLOCK // 4)
            self._embeddings.take(rows[:, block], axis=0).sum(axis=0, out=vectors[block])
        return vectors

    def scores(self, vectors: Scores, groups: Offsets, which: Ids | None = None) -> Scores:
        """[rows, labels] for the rows `vectors[which]`, whose `groups` count up from 0."""
        width, dilations = self.config.width, self.config.dilations
        reach, gap = sum(dilations), max(dilations, default=0)
        # Empty columns keep the groups apart.
        columns = np.arange(len(groups)) + groups * gap
        size = int(columns[-1]) + 1 if len(columns) else 0
        sources, filled = (
            np.zeros(size + 2 * reach, np.intp),
            np.zeros(size + 2 * reach, np.float32),
        )
        sources[reach:][columns] = np.arange(len(groups)) if which is None else which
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
            states[:] = vectors.take(sources[seen], axis=0).T
            for step, layer in zip(dilations, self._layers, strict=True):
                states *= filled[seen]
                before[:, step:], after[:, :-step] = states[:, :-step], states[:, step:]
                mixed = layer @ inputs
                states += np.maximum(mixed, 0, out=mixed)
            own = states[:, reach : states.shape[1] - reach]
            np.matmul(own.T, self._output, out=scores[start : start + _BLOCK])
        return scores.take(columns, axis=0)
