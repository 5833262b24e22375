"""The scores of graphs, for output whose tokenization may differ from gold."""

from collections.abc import Callable

import numpy as np

from arcmill.arrays import Offsets
from arcmill.trees.alignment import align
from arcmill.trees.graphs.deps import read_deps
from arcmill.trees.graphs.edges import Edges
from arcmill.trees.scoring import Score
from arcmill.trees.sentences import Sentences

_UNPAIRED = -2


def score_graphs(gold: Sentences, system: Sentences) -> dict[str, Score]:
    """Score the column `deps`. An edge from the root counts like any other.

    `elas` compares whole relations, and `eulas` their universal parts, both as UD's scorer does.
    `elas` is also SemEval 2015's labelled F1, and `euas` its unlabelled F1.
    """
    alignment = align(gold, system)
    ours, theirs = read_deps(gold), read_deps(system)
    # The extra last row stands for the root, row -1.
    gold_row_of = np.full(system.word_count + 1, _UNPAIRED)
    gold_row_of[alignment.system_rows], gold_row_of[-1] = alignment.gold_rows, -1
    # A number for each pair of words. No gold edge has that of a pair with an unpaired word.
    width = gold.word_count - _UNPAIRED
    our_pairs = ours.rows * width + ours.head_rows(gold.offsets) - _UNPAIRED
    their_heads = gold_row_of[theirs.head_rows(system.offsets)]
    their_pairs = gold_row_of[theirs.rows] * width + their_heads - _UNPAIRED

    def matching(key: Callable[[str], str]) -> Score:
        ids: dict[str, int] = {}
        our_ids, their_ids = (_relation_ids(edges, key, ids) for edges in (ours, theirs))
        known, found = np.sort(our_pairs * len(ids) + our_ids), their_pairs * len(ids) + their_ids
        # Like UD's scorer, count each gold edge that a system edge matches.
        matches = np.searchsorted(known, found, "right") - np.searchsorted(known, found)
        return Score(int(matches.sum()), len(ours), len(theirs))

    linked = np.unique(our_pairs)
    proposed = np.unique(theirs.rows * (system.word_count + 1) + theirs.heads)
    return {
        "euas": Score(int(np.isin(linked, their_pairs).sum()), len(linked), len(proposed)),
        "eulas": matching(_universal_path),
        "elas": matching(str),
    }


def _relation_ids(edges: Edges, key: Callable[[str], str], ids: dict[str, int]) -> Offsets:
    names = edges.deprels.dictionary.to_pylist()
    numbers = np.array([ids.setdefault(key(name), len(ids)) for name in names], np.int64)
    relation_ids: Offsets = numbers[edges.deprels.indices.to_numpy()]
    return relation_ids


def _universal_path(relation: str) -> str:
    # A file whose empty nodes were collapsed joins relations into paths: `conj:and>obl:in`.
    return ">".join(step.partition(":")[0] for step in relation.split(">"))
