"""The figures of a corpus report, and the plots of its runs over time."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import pairwise
from typing import Any, NamedTuple

from arcmill.analytics.database.connection import Connection, connect, explained
from arcmill.analytics.database.reading import read_sentences
from arcmill.analytics.sentence import Sentence, unpack
from arcmill.corpus.format.folder import CorpusFolder
from arcmill.corpus.format.runs import read_history

_TREES, _SOURCES = 10, 20
_LONG_SENTENCE, _LONG_ARC = 80, 15

Rows = list[dict[str, Any]]
Run = Mapping[str, Any]

# With more runs than this, those of one stretch of time make one point.
_MOST_POINTS = 150


class Bar(NamedTuple):
    label: str
    amount: int


@dataclass(frozen=True)
class Report:
    location: str
    # documents, sentences, words, split, repaired, confidence, rejects and models.
    totals: dict[str, Any]
    rejects: Rows
    sentence_lengths: list[Bar]
    arc_lengths: list[Bar]
    relations: list[Bar]
    # Imported trees have no confidence, and leave this and `least_certain` empty.
    confidence: list[Bar]
    sources: Rows
    least_certain: list[tuple[float, Sentence]]


_TOTALS = """
    FROM (
        SELECT count(*) AS documents, count(DISTINCT source) AS sources,
            list_sort(list(DISTINCT model)) AS models
        FROM documents
    ),
    (SELECT count(*) AS sentences, count(*) FILTER (split) AS split FROM sentences),
    (
        SELECT count(*) AS words, count(*) FILTER (repaired) AS repaired,
            avg(confidence) AS confidence
        FROM arcs
    ),
    (SELECT count(*) AS rejects FROM rejects)
"""
_REJECTS = """
    SELECT reason, count(*) AS count,
        min({'source': source, 'position': position, 'detail': detail}) AS first
    FROM rejects GROUP BY reason ORDER BY count DESC, reason
"""
_WORST_SOURCES = (
    f"FROM parse_quality('source') ORDER BY confidence, words DESC, value LIMIT {_SOURCES}"
)
# Fragments and run-on lists would fill the page, and say little about the parser.
_LEAST_CERTAIN = f"""
    SELECT doc_key, sentence, mean FROM (
        SELECT doc_key, sentence, avg(confidence) AS mean FROM arcs
        GROUP BY ALL HAVING mean IS NOT NULL
        ORDER BY count(*) NOT BETWEEN 5 AND 40, mean, doc_key, sentence LIMIT {_TREES}
    )
    ORDER BY doc_key, sentence
"""


def describe_corpus(corpus: CorpusFolder) -> Report:
    with explained(corpus), connect(corpus, "quality") as connection:

        def rows(query: str) -> Rows:
            found: Rows = connection.sql(query).to_arrow_table().to_pylist()
            return found

        relations = "SELECT deprel, count(*) FROM arcs GROUP BY 1 ORDER BY 2 DESC, 1"
        return Report(
            location=corpus.storage.url,
            totals=rows(_TOTALS)[0],
            rejects=rows(_REJECTS),
            sentence_lengths=_histogram(
                connection,
                "(nullif(words, 0) - 1) // 5 FROM sentences",
                [f"{n + 1}–{n + 5}" for n in range(0, _LONG_SENTENCE, 5)] + [f">{_LONG_SENTENCE}"],
            ),
            arc_lengths=_histogram(
                connection,
                "abs(nullif(head, 0) - word) - 1 FROM arcs",
                [*map(str, range(1, _LONG_ARC + 1)), f">{_LONG_ARC}"],
            ),
            relations=[Bar(*row) for row in connection.execute(relations).fetchall()],
            confidence=_histogram(
                connection,
                "floor(confidence * 10) FROM arcs",
                [f"{n / 10:.1f}–{(n + 1) / 10:.1f}" for n in range(10)],
            ),
            sources=rows(_WORST_SOURCES),
            least_certain=_least_certain(connection),
        )


def _histogram(connection: Connection, bins: str, labels: list[str]) -> list[Bar]:
    """`bins` selects each row's index into `labels`; the last bar takes all that lie past it."""
    query = f"""
        SELECT least(bin, {len(labels) - 1})::INTEGER, count(*) FROM (SELECT {bins}) binned(bin)
        WHERE bin IS NOT NULL GROUP BY 1
    """
    counts = dict(connection.execute(query).fetchall())
    return [Bar(label, counts.get(i, 0)) for i, label in enumerate(labels)] if counts else []


def _least_certain(connection: Connection) -> list[tuple[float, Sentence]]:
    keys = connection.sql(_LEAST_CERTAIN).to_arrow_table()
    found = zip(keys["mean"].to_pylist(), unpack(read_sentences(connection, keys)), strict=True)
    return sorted(found, key=lambda pair: pair[0])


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
    """None unless some measure has two points."""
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
    if not (drawn := [plot for plot in plots if plot]):
        return None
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
    if len(values) < 2:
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
