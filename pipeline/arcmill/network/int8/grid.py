"""Where each word goes among the engine's rows.

Sentences of like length form groups of TILE. A group has TILE rows for its first words, then TILE
for its second words, and so on to the end of its longest sentence.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from arcmill.arrays import Offsets, offsets_of, ranges
from arcmill.network.batching import longest_first
from arcmill.network.int8.matrices import TILE
from arcmill.trees.sentences import Sentences

# With the weights, about this many rows stay in a core's second-level cache.
_SHEET_ROWS = 512


class Sheet(NamedTuple):
    """Groups that go through the network together."""

    # Of its sentences, the longest first; 0 fills up the last group.
    lengths: Offsets
    # The word in each row, or -1.
    words: Offsets


def sheets(sentences: Sentences) -> Iterator[Sheet]:
    order = longest_first(sentences.lengths)
    own = sentences.lengths[order]
    lengths = np.append(own, np.zeros(-len(own) % TILE, np.int64))
    firsts = offsets_of(lengths[::TILE] * TILE)
    groups, slots = np.divmod(np.arange(len(own)), TILE)
    words = np.full(firsts[-1], -1)
    rows = ranges(firsts[groups] // TILE, own) * TILE + np.repeat(slots, own)
    words[rows] = sentences.word_rows(order)
    opening = np.flatnonzero(np.diff(firsts[:-1] // _SHEET_ROWS, prepend=-1)).tolist()
    for first, end in pairwise([*opening, len(firsts) - 1]):
        yield Sheet(lengths[first * TILE : end * TILE], words[firsts[first] : firsts[end]])
