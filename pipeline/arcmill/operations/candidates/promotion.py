"""The rule by which a candidate model replaces the champion."""

from dataclasses import dataclass

from arcmill.operations.retraining import Retraining
from arcmill.settings import Settings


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
