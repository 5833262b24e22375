"""A corpus's runs over time, as the points of the report's plots."""

import math
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from itertools import pairwise
from typing import Any, NamedTuple

from arcmill.corpus.format.folder import CorpusFolder
from arcmill.corpus.format.runs import read_history

Run = Mapping[str, Any]

# With more runs than this, those of one stretch of time make one point.
_MOST_POINTS = 150


class PlotPoint(NamedTuple):
    # Percent of the plot's width from the left, and of its height from the top.
    x: float
    y: float
    label: str
    faulty: bool


class Plot(NamedTuple):
    title: str
    points: list[PlotPoint]
    top: str
    bottom: str


class Trends(NamedTuple):
    runs: int
    first: str
    last: str
    plots: list[Plot]
    # Where a run had another model than the one before, and its name.
    model_changes: list[tuple[float, str]]


class _Measure(NamedTuple):
    title: str
    spelling: str
    # A run's value is the ratio of these two, and so is that of several runs, summed.
    parts: Callable[[Run], tuple[float, float]]
    from_zero: bool = True


def describe_trends(corpus: CorpusFolder) -> Trends | None:
    return trends_of(read_history(corpus.storage))


def trends_of(runs: Sequence[Run]) -> Trends | None:
    if not runs:
        return None
    first, last = (pick(run["finished"] for run in runs) for pick in (min, max))

    def place(run: Run) -> float:
        return float(100 * (run["finished"] - first) / (last - first)) if last > first else 50.0

    groups: dict[int, list[Run]] = {}
    for index, run in enumerate(sorted(runs, key=place)):
        stretch = index if len(runs) <= _MOST_POINTS else int(place(run) / 100 * (_MOST_POINTS - 1))
        groups.setdefault(stretch, []).append(run)
    plots = [_plot(measure, list(groups.values()), place) for measure in _measures(runs)]
    changes = [
        (round(place(run), 2), run["model_version"] or run["model"])
        for before, run in pairwise(runs)
        if run["model"] != before["model"]
    ]
    drawn = [plot for plot in plots if plot]
    return Trends(len(runs), _time(first), _time(last), drawn, changes[-_MOST_POINTS:])


def _measures(runs: Sequence[Run]) -> list[_Measure]:
    def confidence(run: Run) -> tuple[float, float]:
        mean = run["mean_confidence"]
        return (0, 0) if mean is None else (mean * run["words"], run["words"])

    def languages(run: Run) -> Mapping[str, float]:
        shares: Mapping[str, float] = run["shares"].get("language", {})
        return shares

    def documents_in(code: str) -> float:
        return sum(languages(run).get(code, 0) * run["documents"] for run in runs)

    main = max(
        sorted({code for run in runs for code in languages(run)}), key=documents_in, default=""
    )
    return [
        _Measure("Documents a run", ",.0f", lambda r: (r["documents"], 1)),
        _Measure("Words a run", ",.0f", lambda r: (r["words"], 1)),
        _Measure("Words a second", ",.0f", lambda r: (r["words"], r["seconds"] * bool(r["words"]))),
        _Measure("Mean confidence", ".3f", confidence, from_zero=False),
        _Measure(
            "Rejected records", ".1%", lambda r: (r["rejects"], r["rejects"] + r["documents"])
        ),
        _Measure(
            f"Documents in the main language, {main}",
            ".0%",
            lambda r: (
                languages(r).get(main, 0) * r["documents"],
                r["documents"] * bool(languages(r)),
            ),
        ),
    ]


def _plot(measure: _Measure, groups: list[list[Run]], place: Callable[[Run], float]) -> Plot | None:
    values = []
    for group in groups:
        amount, base = map(sum, zip(*map(measure.parts, group), strict=True))
        if base:
            values.append((group, amount / base))
    if not values:
        return None
    least, most = (pick(value for _, value in values) for pick in (min, max))
    # To whole twentieths, so that noise in the third digit does not look like a trend.
    low, high = (
        (0, most or 1)
        if measure.from_zero
        else (math.floor(least * 20) / 20, math.floor(most * 20 + 1) / 20)
    )
    points = []
    for group, value in values:
        which = group[-1]["run_id"] if len(group) == 1 else f"{len(group):,} runs"
        label = f"{value:{measure.spelling}} · {_time(group[-1]['finished'])} · {which}"
        height = round(100 * (high - value) / (high - low), 2)
        faulty = any(run["faults"] for run in group)
        points.append(PlotPoint(round(place(group[-1]), 2), height, label, faulty))
    return Plot(
        measure.title, points, format(high, measure.spelling), format(low, measure.spelling)
    )


def _time(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M}"
