"""All of prediction on a CPU but its arithmetic."""

from abc import abstractmethod
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np

from arcmill.network.config import NetworkConfig
from arcmill.network.cpu.lexers import CpuLexers
from arcmill.network.cpu.weights import NetworkWeights, Weights
from arcmill.network.inference import Inference, Results, keeps_scores
from arcmill.network.vocabularies import Role, Vocabularies
from arcmill.network.word_types import DistinctWords, distinct_words
from arcmill.trees.sentences import Sentences


class CpuInference(Inference):
    _WEIGHT_TYPE: type[np.floating[Any]] = np.float32

    def __init__(
        self,
        config: NetworkConfig,
        vocabularies: Vocabularies,
        weights: Weights,
        folder: Path,
        max_word_chars: int,
    ) -> None:
        super().__init__(config, vocabularies, max_word_chars)
        self._lexers = CpuLexers(config, vocabularies, weights, folder)
        layers = {
            name: values.astype(self._WEIGHT_TYPE)
            for name, values in weights.items()
            if not name.startswith("lexers.")
        }
        outputs, barred = vocabularies.outputs, self._boundary_labels
        self._load(NetworkWeights(config, outputs, barred, layers, self._lexers.size))

    def _run(self, sentences: Sentences, roles: Collection[Role]) -> Results:
        words, tags = sentences.word_count, self.config.tags
        results: Results = {
            output.name: np.empty(
                self._result_shape(output, words), np.float32 if keeps_scores(output) else np.int64
            )
            for role in roles
            for output in self._of_role(role)
        }
        if words:
            types = distinct_words(sentences, tags.column if tags else None, self._max_word_chars)
            self._fill(results, sentences, types, roles)
        return results

    @abstractmethod
    def _load(self, weights: NetworkWeights) -> None: ...

    @abstractmethod
    def _fill(
        self, results: Results, sentences: Sentences, words: DistinctWords, roles: Collection[Role]
    ) -> None: ...
