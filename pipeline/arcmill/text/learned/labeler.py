"""The small network that the segmenter uses twice: over characters, and over tokens."""

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import PositiveInt

from arcmill.arrays import Ids, Offsets, Scores, kernel, offsets_of
from arcmill.network.int8.convolutions import BLOCK, convolve_rows
from arcmill.network.int8.matrices import Rows, aligned, pack, padded, rounded_up
from arcmill.network.int8.simd import LANES
from arcmill.settings import Settings
from arcmill.text.learned.features import Keys

if TYPE_CHECKING:
    from torch import Tensor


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

    Rows of many groups (chunks, paragraphs) are concatenated, and no row sees another group.
    """

    def __init__(self, config: LabelerConfig, weights: Mapping[str, NDArray[Any]]) -> None:
        if {name: array.shape for name, array in weights.items()} != config.shapes:
            raise ValueError("the weights do not have the configured shapes")
        self.config, self.weights = config, weights
        self.index = KeyIndex(weights["keys"])

    def scores(self, keys: Keys, groups: Offsets) -> Scores:
        """[rows, labels], in float32 with torch. `groups` must not decrease."""
        import torch

        weights, rows = self._tensors, torch.from_numpy(self.index.rows(keys))
        states = torch.nn.functional.embedding_bag(rows, weights["embeddings"], mode="sum")
        states = convolve(states, torch.tensor(groups), self.config, weights)
        return (states @ weights["output"]).numpy()

    @cached_property
    def _tensors(self) -> dict[str, "Tensor"]:
        import torch

        return {name: torch.tensor(array).float() for name, array in self.weights.items()}


def convolve(
    states: "Tensor", groups: "Tensor", config: LabelerConfig, weights: dict[str, "Tensor"]
) -> "Tensor":
    """[rows, width] and [rows] -> [rows, width]: the layers of `Labeler`, for training too."""
    import torch

    for step, matrices, bias in zip(
        config.dilations, weights["kernels"], weights["biases"], strict=True
    ):
        # Whether a row and the one `step` later share a group; the last ones wrap around.
        together = (groups == groups.roll(-step)).to(states.dtype)[:, None]
        together[-step:] = 0
        before, after = (states * together).roll(step, 0), states.roll(-step, 0) * together
        inputs = torch.cat([before, states, after], 1)
        states = states + torch.addmm(bias, inputs, matrices.flatten(0, 1)).relu()
    return states


class Int8Labeler(Labeler):
    """The same on the 8-bit engine, without torch. A row's scores do not depend on its batch."""

    def __init__(self, config: LabelerConfig, weights: Mapping[str, NDArray[Any]]) -> None:
        super().__init__(config, weights)
        width, layers = rounded_up(config.width, LANES), len(config.dilations)
        self._table = aligned((len(weights["embeddings"]), width), np.float32)
        self._table[:, : config.width] = weights["embeddings"]
        self._output = pack(np.pad(weights["output"], ((0, width - config.width), (0, 0))))
        # One product gives what a row adds to the one after it, to itself and to the one before.
        kernels = np.zeros((layers, width, 3, width), np.float32)
        biases = np.zeros((layers, 3, width), np.float32)
        kernels[:, : config.width, :, : config.width] = weights["kernels"].transpose(0, 2, 1, 3)
        biases[:, 1, : config.width] = weights["biases"]
        shape = pack(np.zeros((width, 3 * width))).shape
        self._matrices = aligned((layers, *shape), np.int32)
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


class KeyIndex:
    """Finds each feature key's embedding row.

    Keys are hashes already, so their leading bits tell within a step or two where they sort.
    """

    def __init__(self, known_keys: NDArray[np.int32]) -> None:
        known = known_keys.view(np.uint32)
        order = np.argsort(known)
        self._shift = 32 - (2 * len(known)).bit_length()
        counts = np.bincount(known >> self._shift, minlength=1 << 32 - self._shift)
        # Small tables matter most here, since the time goes in waiting for memory.
        kind = np.uint16 if len(known) <= np.iinfo(np.uint16).max else np.uint32
        self._firsts = offsets_of(counts).astype(kind)
        # The last entry stops every search, and has no number.
        self._entries = np.full((len(known) + 1, 2), 0xFFFFFFFF, np.uint32)
        self._entries[:-1] = np.stack([known[order], order], axis=1)

    def rows(self, keys: Keys) -> Ids:
        """[rows, features] -> [rows, features]. A feature's own row stands for its unknown keys."""
        rows = np.empty(keys.shape, np.int32)
        _find(keys.view(np.uint32), np.uint32(self._shift), self._firsts, self._entries, rows)
        return rows


@kernel
def _find(keys: NDArray[np.uint32], shift: np.uint32, firsts: Any, entries: Any, rows: Ids) -> None:
    count, features = keys.shape
    for row in range(count):
        for feature in range(features):
            key = keys[row, feature]
            place = np.uint64(firsts[np.uint64(key >> shift)])
            # The first step takes no branch, and few searches need a second.
            place += np.uint64(entries[place, 0] < key)
            while entries[place, 0] < key:
                place += np.uint64(1)
            number = np.int32(entries[place, 1])
            known = (entries[place, 0] == key) & (number >= 0)
            rows[row, feature] = feature + ((features + number - feature) & -np.int64(known))
