"""Compares a candidate with the champion, and decides whether to promote it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from arcmill.operations.retraining import Retraining
from arcmill.settings import Settings
from arcmill.trees.breakdown import breakdown
from arcmill.trees.scoring import Comparison
from arcmill.trees.sentences import Sentences

_RESAMPLES = 5000


@dataclass(frozen=True)
class Measurement:
    dev_las: float
    words_per_second: float


class Gain(Settings):
    """The candidate's LAS less the champion's."""

    las: float
    # One-sided, at `confidence`.
    lower_bound: float
    confidence: float


@dataclass(frozen=True)
class Decision:
    promote: bool
    reason: str

    @property
    def verdict(self) -> str:
        return "promoted" if self.promote else "not promoted"

    @property
    def summary(self) -> str:
        return f"{self.verdict.capitalize()}: {self.reason}."


def decide(
    candidate: Measurement, champion: Measurement | None, gain: Gain | None, rules: Retraining
) -> Decision:
    """Promote a candidate that clears the floors, is surely better, and is nearly as fast."""
    las, speed = candidate.dev_las, candidate.words_per_second
    below = []
    if las < rules.min_las:
        below.append(f"dev LAS {las:.2f} is below the floor of {rules.min_las:g}")
    if speed < rules.min_words_per_second:
        below.append(
            f"{speed:,.0f} words/s is below the floor of {rules.min_words_per_second:,.0f}"
        )
    if below:
        return Decision(False, "; ".join(below))
    if champion is None or gain is None:
        assert champion is None
        return Decision(True, f"there was no champion; dev LAS {las:.2f}, {speed:,.0f} words/s")
    better = gain.lower_bound > rules.min_gain
    fast = speed >= rules.min_throughput_ratio * champion.words_per_second
    return Decision(
        better and fast,
        f"dev LAS {las:.2f} is {_relation(las >= champion.dev_las)} the champion's "
        f"{champion.dev_las:.2f}, and with {100 * gain.confidence:g}% confidence the gain is at "
        f"least {gain.lower_bound:+.2f}, "
        f"which is {'' if better else 'not '}above {rules.min_gain:g}; "
        f"{speed:,.0f} words/s is {_relation(fast)} {rules.min_throughput_ratio:.0%} "
        f"of the champion's {champion.words_per_second:,.0f}",
    )


def _relation(enough: bool) -> str:
    return "at least" if enough else "below"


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
