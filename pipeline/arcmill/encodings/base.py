"""What an encoding provides. `codec.Codec` adds lifting and repair to any of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from arcmill.arrays import Ids, Offsets, Scores, kernel
from arcmill.encodings.labels import Labels

# The head of a word to which the labels give none.
NO_HEAD = -1


@dataclass(frozen=True)
class Batch:
    """Sentence `i` is words `offsets[i]:offsets[i + 1]`."""

    offsets: Offsets
    # Has no words unless the encoding reads tags.
    tags: Labels


class Encoding(Protocol):
    """Sequences of labels, scores and vocabularies hold one item for each of `parts`."""

    parts: tuple[str, ...] = ("label",)
    reads_tags: bool = False

    def encode(self, batch: Batch, heads: Ids) -> Sequence[Labels]:
        """Label any trees. Arcs that the encoding cannot express may be lost."""

    def decode(self, batch: Batch, labels: Sequence[Labels]) -> Ids:
        """Heads from any labels, each from 0 to its sentence's length or NO_HEAD."""

    def is_label(self, part: int, name: str) -> bool:
        """Whether `name` is spelled as a label of that part."""

    def has_dependents(self, part: int, name: str) -> bool:
        """Whether a word with this label surely heads another. Many encodings cannot tell."""
        return False

    def search(
        self, batch: Batch, scores: Sequence[Scores], vocabularies: Sequence[Sequence[str]]
    ) -> Sequence[Ids]:
        """The best well-formed labels; without a search for them, each word's best label."""
        return [best_labels(part) for part in scores]

    def search_jointly(
        self, batch: Batch, scores: Scores, vocabulary: Sequence[tuple[str, ...]]
    ) -> Ids:
        """The same, for scores of whole labels. An encoding of several parts has its own."""
        if len(self.parts) > 1:
            return best_labels(scores)
        return self.search(batch, [scores], [[name for (name,) in vocabulary]])[0]


def best_labels(scores: Scores) -> Ids:
    return best_with_scores(scores)[0]


def best_with_scores(scores: Scores) -> tuple[Ids, Scores]:
    """As `argmax` and `max` along each row, which numpy is slow at for short rows."""
    best, bits = _best_of_bits(np.require(scores, np.float32, ["C", "W"]).view(np.int32))
    return best, bits.view(np.float32)


@kernel
def _best_of_bits(bits: Ids) -> tuple[Ids, Ids]:
    """A float's bits and its place make one integer, whose maximum vectorises with no branch."""
    best, tops = np.empty(len(bits), np.int32), np.empty(len(bits), np.int32)
    for row in range(len(bits)):
        top: Any = np.iinfo(np.int64).min
        for label in range(bits.shape[1]):
            value = np.int64(bits[row, label])
            top = max(top, ((value ^ ((value >> 31) & 0x7FFFFFFF)) << 32) - label)
        best[row] = -top & 0x7FFFFFFF
        tops[row] = bits[row, best[row]]
    return best, tops
