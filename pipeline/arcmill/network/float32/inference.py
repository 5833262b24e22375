"""The whole network, in float32."""

from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from arcmill.arrays import Scores
from arcmill.network.batching import cut_into_batches, longest_first
from arcmill.network.cpu.inference import CpuInference
from arcmill.network.cpu.weights import LEAK, NetworkWeights
from arcmill.network.float32.encoder import FloatEncoder
from arcmill.network.inference import Results, keeps_scores
from arcmill.network.vocabularies import Output, Role
from arcmill.network.word_types import DistinctWords
from arcmill.trees.sentences import Sentences

# Enough sentences for an efficient recurrent product, and a working set that stays in the cache.
_BATCH_WORDS = 3072


class FloatInference(CpuInference):
    def _load(self, weights: NetworkWeights) -> None:
        self._encoder = FloatEncoder(weights.encoder)
        self._shared, self._scorers = weights.shared, weights.scorers

    def _fill(
        self, results: Results, sentences: Sentences, words: DistinctWords, roles: Collection[Role]
    ) -> None:
        types = words.as_types()
        vectors = np.zeros((len(types.forms), self._lexers.size), np.float32)
        prepared, lengths = (
            self._encoder.prepare(self._lexers.fill(vectors, types)),
            sentences.lengths,
        )
        for batch in cut_into_batches(longest_first(lengths), lengths, _BATCH_WORDS):
            rows = sentences.word_rows(batch)
            states = self._encoder.encode(prepared, types.type_of_word[rows], lengths[batch])
            for role in roles:
                features = (
                    _leaky_relu(self._shared[role](states)) if role in self._shared else states
                )
                for output in self._of_role(role):
                    scores = self._scorers[output.name](features)
                    results[output.name][rows] = _reduced(output, scores, self._labels_kept(output))


def _reduced(output: Output, scores: Scores, kept: int) -> NDArray[Any]:
    if keeps_scores(output):
        return _log_softmax(scores)
    ranked, words = [scores.argmax(1)], np.arange(len(scores))
    for _ in range(1, kept):
        scores[words, ranked[-1]] = -np.inf
        best = scores.argmax(1)
        ranked.append(np.where(scores[words, best] > -np.inf, best, ranked[0]))
    return np.stack(ranked, axis=1) if ranked[1:] else ranked[0]


def _leaky_relu(values: Scores) -> Scores:
    np.maximum(values, values * np.float32(LEAK), out=values)
    return values


def _log_softmax(scores: Scores) -> Scores:
    # By columns, since numpy is slow to reduce many short rows.
    columns = np.ascontiguousarray(scores.T)
    columns -= columns.max(0)
    columns -= np.log(np.exp(columns).sum(0))
    return columns.T
