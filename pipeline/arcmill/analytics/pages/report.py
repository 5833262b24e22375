"""The figures of a corpus report."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from arcmill.analytics.database.connection import Connection, connect, explained
from arcmill.analytics.database.reading import read_sentences
from arcmill.analytics.sentence import Sentence, unpack
from arcmill.corpus.format.folder import CorpusFolder

_TREES, _SOURCES = 10, 20
_LONG_SENTENCE, _LONG_ARC = 80, 15

Rows = list[dict[str, Any]]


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
                "(words - 1) // 5 FROM sentences",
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
