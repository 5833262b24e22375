"""Prediction with the 8-bit engine, which quantises the torch modules' weights as it loads them."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import numpy as np

from arcmill.network.batching import distinct_words
from arcmill.network.config import LEAK, NetworkConfig
from arcmill.network.inference import Inference, Results, keeps_scores
from arcmill.network.int8.encoder import Int8Encoder, Linear, Weights
from arcmill.network.int8.kernels import (
    add_product,
    round_rows,
    write_best_labels,
    write_log_probabilities,
)
from arcmill.network.int8.matrices import PANEL, TILE, Matrix, Rows, pack, padded
from arcmill.network.int8.word_vectors import WordVectors
from arcmill.network.vocabularies import Role, Vocabularies
from arcmill.trees.sentences import Sentences


class Int8Inference(Inference):
    def __init__(
        self,
        config: NetworkConfig,
        vocabularies: Vocabularies,
        weights: Weights,
        folder: Path,
        max_word_chars: int,
    ) -> None:
        # The lookups keep what they need of the entries, in far less room.
        super().__init__(config, replace(vocabularies, inputs={}), max_word_chars)
        self._vectors = WordVectors(config, vocabularies, weights, folder)
        weights = {
            k: v.astype(np.float64) for k, v in weights.items() if not k.startswith("lexers.")
        }
        self._encoder: Int8Encoder = config.encoder.int8_pass(weights, self._vectors.size)
        self._shared: dict[Role, _HiddenLayer] = {}
        self._scorers: dict[str, Matrix] = {}
        for role in dict.fromkeys(output.role for output in vocabularies.outputs):
            norm, size = self._encoder.last_norm, self._encoder.size
            if hidden := config.hidden_before(role):
                shared = Linear.named(weights, f"outputs.{role}.shared.0", size, hidden)
                self._shared[role] = _HiddenLayer(pack(*shared.after(weights, norm)))
                norm, size = None, hidden
            for index, output in enumerate(self._of_role(role)):
                name, labels = f"outputs.{role}.scorers.{index}", len(output.labels)
                matrix, bias = Linear.named(weights, name, size, labels).after(weights, norm)
                bias[self._boundary_labels[output.name]] = -np.inf
                self._scorers[output.name] = pack(matrix, bias, beyond=-np.inf)
        self._scores = padded(TILE, PANEL * max(map(len, self._scorers.values())))

    def _run(self, sentences: Sentences, roles: Collection[Role]) -> Results:
        count, tags = sentences.word_count, self.config.tags
        outputs = {role: self._of_role(role) for role in roles}
        results: Results = {
            output.name: np.empty(
                self._result_shape(output, count), np.float32 if keeps_scores(output) else np.int64
            )
            for own in outputs.values()
            for output in own
        }
        if not count:
            return results
        types = distinct_words(sentences, tags.column if tags else None, self._max_word_chars)
        for states, words in self._encoder.encode(
            self._vectors(types), types.type_of_word, sentences
        ):
            for role, own in outputs.items():
                rows = self._shared[role](states, len(words)) if role in self._shared else states
                for output in own:
                    write = write_log_probabilities if keeps_scores(output) else write_best_labels
                    matrix, result = self._scorers[output.name], results[output.name]
                    write(*rows, matrix, words, self._scores, result.reshape(count, -1))
        return results


class _HiddenLayer:
    def __init__(self, matrix: Matrix) -> None:
        self._matrix = matrix
        self._values, self._rounded = padded(0, 0), Rows.blank(0, 0)

    def __call__(self, states: Rows, count: int) -> Rows:
        if count > len(self._values):
            shape = (count, PANEL * len(self._matrix))
            self._values, self._rounded = padded(*shape), Rows.blank(*shape)
        self._values[:count] = 0
        add_product(*states, count, self._matrix, self._values)
        round_rows(self._values, count, LEAK, 0, *self._rounded)
        return self._rounded
