"""The whole network, in 8 bits."""

from collections.abc import Collection

import numpy as np

from arcmill.network.cpu.inference import CpuInference
from arcmill.network.cpu.weights import LEAK, NetworkWeights
from arcmill.network.inference import Results, keeps_scores
from arcmill.network.int8 import kernels
from arcmill.network.int8.encoder import Int8Encoder
from arcmill.network.int8.grid import sheets
from arcmill.network.int8.matrices import PANEL, TILE, Matrix, Rows, pack, padded
from arcmill.network.int8.memory import VectorMemory
from arcmill.network.vocabularies import Role
from arcmill.network.word_types import DistinctWords
from arcmill.trees.sentences import Sentences


class Int8Inference(CpuInference):
    # Weights are combined in this before they are rounded, so that no BLAS moves a bit.
    _WEIGHT_TYPE = np.float64

    def _load(self, weights: NetworkWeights) -> None:
        self._encoder, self._memory = Int8Encoder(weights.encoder), VectorMemory(self._lexers)
        self._shared = {role: _HiddenLayer(pack(*own)) for role, own in weights.shared.items()}
        self._scorers = {name: pack(*own, beyond=-np.inf) for name, own in weights.scorers.items()}
        self._scores = padded(TILE, PANEL * max(map(len, self._scorers.values())))

    def _fill(
        self, results: Results, sentences: Sentences, words: DistinctWords, roles: Collection[Role]
    ) -> None:
        prepared = self._encoder.prepare(self._memory.vectors_of(words))
        writers = {
            role: [
                (
                    kernels.write_log_probabilities
                    if keeps_scores(output)
                    else kernels.write_best_labels,
                    self._scorers[output.name],
                    results[output.name].reshape(sentences.word_count, -1),
                )
                for output in self._of_role(role)
            ]
            for role in roles
        }
        for lengths, places in sheets(sentences):
            states = self._encoder.encode(prepared, words.type_of_word[places], lengths)
            for role, outputs in writers.items():
                rows = self._shared[role](states, len(places)) if role in self._shared else states
                for write, matrix, result in outputs:
                    write(*rows, matrix, places, self._scores, result)


class _HiddenLayer:
    def __init__(self, matrix: Matrix) -> None:
        self._matrix = matrix
        self._values, self._rounded = padded(0, 0), Rows.blank(0, 0)

    def __call__(self, states: Rows, count: int) -> Rows:
        if count > len(self._values):
            shape = (count, PANEL * len(self._matrix))
            self._values, self._rounded = padded(*shape), Rows.blank(*shape)
        self._values[:count] = 0
        kernels.add_product(*states, count, self._matrix, self._values)
        kernels.round_rows(self._values, count, LEAK, 0, *self._rounded)
        return self._rounded
