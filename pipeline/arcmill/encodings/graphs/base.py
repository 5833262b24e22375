"""What a graph encoding provides. `codec.GraphCodec` adds relations and repair to any of them."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from arcmill.arrays import Flags, Ids, Offsets, Scores
from arcmill.encodings.labels import Labels


class Links(NamedTuple):
    """Edges without relations: each dependent's row, and its head from 1, or 0 for the root.

    No word is its own head. Two words that several relations join are linked as many times.
    """

    rows: Offsets
    heads: Ids


class GraphEncoding(Protocol):
    """Sequences of labels hold one item for each of `parts`."""

    parts: tuple[str, ...]

    def encode(self, offsets: Offsets, links: Links) -> tuple[Sequence[Labels], Flags]:
        """The labels of any graphs, and which of the links they express."""

    def decode(self, offsets: Offsets, labels: Sequence[Labels]) -> Links:
        """Links in any order, from any labels."""

    def search(self, offsets: Offsets, scores: Scores, vocabulary: Sequence[str]) -> Ids:
        """The best well-formed labels of one part."""
