"""What a constituency encoding provides: the part of a label that gives the tree its shape."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from arcmill.arrays import Ids, Offsets, Scores
from arcmill.encodings.base import best_labels
from arcmill.encodings.labels import Labels


class Spans(NamedTuple):
    """The rows of the first and last word of each phrase that has two words or more.

    They are distinct, and stand in the order of their opening brackets.
    """

    firsts: Offsets
    lasts: Offsets

    def steps(self, words: int) -> Ids:
        """For each word, the phrases that it opens less those that it closes."""
        opened, closed = (np.bincount(rows, minlength=words) for rows in self)
        return (opened - closed).astype(np.int32)


class PhraseShape(Protocol):
    column: str

    def label(self, offsets: Offsets, spans: Spans) -> list[str]: ...

    def steps(self, offsets: Offsets, labels: Labels) -> Ids:
        """From any labels, each word's change in the ancestors that it shares with the next."""

    def search(self, offsets: Offsets, scores: Scores, vocabulary: Sequence[str]) -> Ids:
        """The best well-formed labels; without a search for them, each word's best label."""
        return best_labels(scores)
