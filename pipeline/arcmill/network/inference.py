"""The interface for running a network, which `torch` and `int8` each implement."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from typing import Any

from numpy.typing import NDArray

from arcmill.network.batching import BOUNDARIES, with_boundaries
from arcmill.network.config import NetworkConfig
from arcmill.network.vocabularies import Output, Role, Vocabularies
from arcmill.trees.sentences import Sentences

# By output: log-probabilities [words, labels] where it keeps its scores, its best labels in order
# [words, some] where it keeps several, and else its best label [words].
Results = dict[str, NDArray[Any]]
_DECODED_FROM_SCORES: tuple[str, ...] = ("dependency", "graph", "entities")


def keeps_scores(output: Output) -> bool:
    # Of the constituency outputs, only the transitions are searched.
    return output.role in _DECODED_FROM_SCORES or output.name == "const_moves"


class Inference(ABC):
    # How many of a word's likeliest lemma edits are kept. Only a word list needs more than one.
    lemma_candidates = 4

    def __init__(
        self, config: NetworkConfig, vocabularies: Vocabularies, max_word_chars: int
    ) -> None:
        self.config, self.vocabularies, self._max_word_chars = config, vocabularies, max_word_chars
        # By output: the labels of the boundary symbols, which no word may get.
        self._boundary_labels = {
            output.name: [i for i, label in enumerate(output.labels) if label[0] in BOUNDARIES]
            for output in vocabularies.outputs
        }

    def __call__(self, sentences: Sentences, roles: Collection[Role]) -> Results:
        if not self.config.boundaries:
            return self._run(sentences, roles)
        columns = ["form", self.config.tags.column] if self.config.tags else ["form"]
        bounded, word_rows = with_boundaries(sentences, columns)
        return {name: values[word_rows] for name, values in self._run(bounded, roles).items()}

    @abstractmethod
    def _run(self, sentences: Sentences, roles: Collection[Role]) -> Results: ...

    def _labels_kept(self, output: Output) -> int:
        """How many best labels a word keeps. If the output has fewer, the best one is repeated."""
        return self.lemma_candidates if (output.role, output.name) == ("tags", "lemma") else 1

    def _result_shape(self, output: Output, words: int) -> tuple[int, ...]:
        if keeps_scores(output):
            return words, len(output.labels)
        return (words, kept) if (kept := self._labels_kept(output)) > 1 else (words,)

    def _of_role(self, role: Role) -> list[Output]:
        return [output for output in self.vocabularies.outputs if output.role == role]
