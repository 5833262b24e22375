"""What `confidence` means: how often a word's arc is right, in each band of it."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from arcmill.trees.scoring import Comparison, percent
from arcmill.trees.sentences import Sentences

_EDGES = (0.0, 0.5, 0.7, 0.9, 0.99, 1.0)


class Band(NamedTuple):
    low: float
    high: float
    # Percentages: of all parsed words, then of those in the band.
    share: float
    uas: float
    las: float


def accuracy_by_confidence(gold: Sentences, parsed: Sentences) -> list[Band]:
    """A word that the gold text does not have counts as wrong."""
    pairs = Comparison(gold, parsed)
    band_of_word = np.digitize(parsed.words["confidence"].to_numpy(), _EDGES[1:-1])
    paired = band_of_word[pairs.system_rows]
    words, heads, arcs = (
        np.bincount(bands, minlength=len(_EDGES) - 1).tolist()
        for bands in (band_of_word, paired[pairs.same_head], paired[pairs.same_arc])
    )
    return [
        Band(*edges, percent(count, parsed.word_count), percent(head, count), percent(arc, count))
        for edges, count, head, arc in zip(pairwise(_EDGES), words, heads, arcs, strict=True)
    ]
