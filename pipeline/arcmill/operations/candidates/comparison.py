"""How much better one parse of a treebank is than another, and how sure that is."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from arcmill.operations.candidates.promotion import Gain
from arcmill.trees.breakdown import breakdown
from arcmill.trees.scoring import Comparison
from arcmill.trees.sentences import Sentences

_RESAMPLES = 5000


def las_gain(gold: Sentences, candidate: Sentences, champion: Sentences, confidence: float) -> Gain:
    """A paired bootstrap: both parses are scored on the same redrawn gold sentences."""
    counts = np.concatenate([sentence_counts(gold, parsed) for parsed in (candidate, champion)])
    random, size = np.random.default_rng(0), len(gold)

    def gain(weights: NDArray[Any]) -> float:
        right, words, rival_right, rival_words = counts @ weights
        return float(200 * (right / words - rival_right / rival_words))

    draws = (
        np.bincount(random.integers(size, size=size), minlength=size) for _ in range(_RESAMPLES)
    )
    lower = np.quantile([gain(weights) for weights in draws], 1 - confidence)
    return Gain(las=gain(np.ones(size)), lower_bound=float(lower), confidence=confidence)


def sentence_counts(gold: Sentences, parsed: Sentences) -> NDArray[np.float64]:
    """For each gold sentence: the right arcs, and the words of both sides. LAS is 2 * ratio.

    The parser cuts its own sentences, so each of its words goes to the gold one that it starts in.
    """
    pairs, size = Comparison(gold, parsed), len(gold)
    layouts = pairs.alignment
    home = np.searchsorted(layouts.gold.sentence_edges[1:-1], layouts.system.starts, "right")
    right = np.bincount(gold.sentence_of_word[pairs.gold_rows[pairs.same_arc]], minlength=size)
    return np.array([right, gold.lengths + np.bincount(home, minlength=size)], np.float64)


def by_relation(gold: Sentences, parses: dict[str, Sentences]) -> list[dict[str, Any]]:
    """A row for each gold relation, the commonest first, with the F1 of each named parse."""
    scores = {role: breakdown(gold, parsed).by_relation for role, parsed in parses.items()}
    rows = []
    for relation, own in scores["candidate"].items():
        if own.gold:
            f1 = {role: found[relation].f1 for role, found in scores.items()}
            f1 |= {"gain": own.f1 - f1["champion"]} if "champion" in f1 else {}
            rounded = {name: round(value, 2) for name, value in f1.items()}
            rows.append({"relation": relation, "words": own.gold, **rounded})
    return rows
