"""Precision, recall and F1 of entities: both ends and the label must be right."""

import numpy as np

from arcmill.trees.alignment import TokenLayout, align
from arcmill.trees.entities import entity_runs
from arcmill.trees.scoring import Score
from arcmill.trees.sentences import Sentences
from arcmill.trees.tokens import word_edges

Span = tuple[int, int, str]


def score_entities(gold: Sentences, system: Sentences) -> tuple[Score, dict[str, Score]]:
    """In all, and by label. Tokens may differ. Gold sentences with no tags are left out."""
    alignment = align(gold, system)
    annotated = np.asarray(gold.words["entity"].is_valid())[gold.offsets[:-1]]
    edges = alignment.gold.sentence_edges[1:-1]
    ours = _spans(gold, alignment.gold)
    theirs = {
        span
        for span in _spans(system, alignment.system)
        if annotated[np.searchsorted(edges, span[0], "right")]
    }
    sets = (ours & theirs, ours, theirs)
    by_label = {
        label: Score(*(sum(span[2] == label for span in spans) for spans in sets))
        for label in sorted({span[2] for span in ours | theirs})
    }
    return Score(*map(len, sets)), by_label


def _spans(sentences: Sentences, layout: TokenLayout) -> set[Span]:
    firsts, lasts, labels = entity_runs(sentences)
    starts, ends = word_edges(sentences, layout.starts, layout.ends)
    return set(zip(starts[firsts].tolist(), ends[lasts].tolist(), labels.to_pylist(), strict=True))
