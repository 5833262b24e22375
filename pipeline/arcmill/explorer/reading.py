"""A document's text with its entities and quotations, and one sentence's tree."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import pyarrow as pa
from markupsafe import Markup

from arcmill.analytics.database.connection import Connection
from arcmill.analytics.database.reading import computed_rows, read_sentences
from arcmill.analytics.draw.diagram import draw_svg
from arcmill.analytics.sentence import unpack
from arcmill.corpus.format.tables import provenance_columns
from arcmill.explorer.page import BasePage, NotFound, Rows, Statement, records
from arcmill.trees.entities import VALUE_LABELS

_SENTENCES = 200


class Stretch(NamedTuple):
    text: str
    entity: dict[str, Any] | None
    quotation: dict[str, Any] | None


class _OfDocument(BasePage):
    @property
    def doc_key(self) -> int:
        return self.at.number("key", -1, least=0, most=2**63 - 1)

    def open(self) -> tuple[Connection, dict[str, Any]]:
        """A connection that sees this document alone, and its row."""
        connection = self.connect("trees", keys=[self.doc_key])
        if not (found := records(connection.sql("FROM documents"))):
            raise NotFound("There is no such document. It may have been deleted or replaced.")
        return connection, found[0]


class DocumentPage(_OfDocument):
    def statement(self) -> Statement:
        query = "FROM sentences WHERE doc_key = $key::BIGINT ORDER BY sentence"
        return Statement(query, {"key": self.doc_key})

    def results(self) -> str:
        connection, document = self.open()
        current = self.at.number("sentence", 1)
        start = (self.at.number("page", (current - 1) // _SENTENCES + 1) - 1) * _SENTENCES
        shown = f"sentence BETWEEN {start + 1} AND {start + _SENTENCES}"
        # `used` is how much of `spacing` lies before the sentence's own gap.
        sentences = records(
            connection.sql(f"""
            SELECT *, sum(gap) OVER (ORDER BY sentence)::BIGINT - gap AS used FROM (
                SELECT *, start_char - lag(end_char, 1, 0) OVER (ORDER BY sentence) AS gap
                FROM sentences
            ) QUALIFY {shown} ORDER BY sentence
            """)
        )
        entities = records(connection.sql(f"FROM entities WHERE {shown}"))
        quotations = self._quotations(connection)
        spacing = document.get(provenance_columns(self.corpus.kept)["spacing"])
        paragraphs: list[Rows] = []
        for row in sentences:
            # Without the spacing, a wide gap is taken for the end of a paragraph.
            gap = "\n" if row["gap"] > 1 else " " * row["gap"]
            gap = gap if spacing is None else spacing[row["used"] : row["used"] + row["gap"]]
            if not paragraphs or "\n" in gap:
                paragraphs.append([])
            stretches = list(_stretches(row, entities, quotations))
            paragraphs[-1].append(row | {"before": gap, "stretches": stretches})
        return self.render(
            "document",
            document=document,
            kept=self.corpus.kept,
            paragraphs=paragraphs,
            labels=sorted({entity["label"] for entity in entities}),
            values=VALUE_LABELS,
            quoted=bool(quotations),
            current=current if self.at["sentence"] else None,
            start=start,
            size=_SENTENCES,
        )

    def _quotations(self, connection: Connection) -> Rows:
        """A corpus that has not stored them computes this document's, and no others."""
        if not self.shown.must_compute("quotations"):
            return records(connection.sql("FROM quotations"))
        found = computed_rows(connection, self.shown, ["quotations"])
        return [row for _, batch in found for row in batch.to_pylist()]


def _stretches(sentence: dict[str, Any], entities: Rows, quotations: Rows) -> Iterator[Stretch]:
    """The sentence's text, cut wherever an entity or a quotation begins or ends."""
    first, last = sentence["start_char"], sentence["end_char"]

    def over(spans: Rows, start: int, end: int) -> Rows:
        return [span for span in spans if span["start_char"] < end and span["end_char"] > start]

    entities, quotations = over(entities, first, last), over(quotations, first, last)
    edges = {span[edge] for span in entities + quotations for edge in ("start_char", "end_char")}
    for start, end in pairwise([first, *sorted(e for e in edges if first < e < last), last]):
        entity, quotation = (next(iter(over(s, start, end)), None) for s in (entities, quotations))
        yield Stretch(sentence["text"][start - first : end - first], entity, quotation)


class TreePage(_OfDocument):
    def statement(self) -> Statement:
        query = "FROM arcs WHERE doc_key = $key::BIGINT AND sentence = $sentence::INT ORDER BY word"
        return Statement(query, {"key": self.doc_key, "sentence": self.at.number("sentence", 1)})

    def results(self) -> str:
        connection, document = self.open()
        number = self.at.number("sentence", 1)
        keys = pa.table({"doc_key": [self.doc_key], "sentence": [number]})
        if not (found := list(unpack(read_sentences(connection, keys)))):
            raise NotFound(f"There is no sentence {number}: it has {document['sentences']}.")
        # As in `mark=3:V`, or `mark=3` for a word with no name.
        marks = [mark.partition(":") for mark in self.at.every("mark")]
        nodes = {
            name or " " * place: int(word)
            for place, (word, _, name) in enumerate(marks, 1)
            if word.isdecimal() and len(word) < 9
        }
        diagram = Markup(draw_svg(found[0], nodes)) if len(found[0]) else None
        return self.render("tree", document=document, sentence=found[0], diagram=diagram)
