"""What a corpus holds: the overview, and the lists of documents and rejects behind its counts."""

from collections import defaultdict
from datetime import UTC, datetime

from arcmill.analytics.database.connection import Connection, quote_name
from arcmill.analytics.search.fields import grouped, part_of_corpus
from arcmill.corpus.format.runs import read_history
from arcmill.corpus.format.tables import provenance_columns
from arcmill.explorer.page import BasePage, Rows, Statement, records
from arcmill.trees.entities import VALUE_LABELS

_LISTED, _RUNS = 50, 8
_OVERVIEW = """
    SELECT 'size' AS section, unnest(['documents', 'sentences', 'words']) AS value,
        unnest([count(*), sum(sentences), sum(words)])::BIGINT AS count FROM documents
    UNION ALL SELECT 'language', {language}, count(DISTINCT doc_key) {part} GROUP BY 2
    UNION ALL SELECT 'run', {run}, count(*) FROM documents GROUP BY 2
    UNION ALL SELECT 'reject', reason, count(*) FROM rejects GROUP BY 2
    UNION ALL (
        SELECT 'name', name, count(*) FROM entities WHERE label NOT IN {values}
        GROUP BY 2 ORDER BY 3 DESC, 2 LIMIT 18
    )
    ORDER BY section, count DESC, value
"""
# For each kind of example: a query made of plain words, and the rows that it is sure to match.
_EXAMPLES = {
    "A word, in any form": ("base", "upos = 'NOUN'"),
    "A phrase": (
        "lower(if(word < head, form || ' ' || head_form, head_form || ' ' || form))",
        "deprel = 'amod' AND abs(head - word) = 1",
    ),
    "A sequence, in CQL": (
        """format('[lemma="{}"] []{{0,2}} [upos="NOUN"]', head_lemma)""",
        "upos = 'NOUN' AND deprel = 'obj' AND word - head BETWEEN 1 AND 3",
    ),
    "A tree pattern, in Grew": (
        """format('pattern {{ V [lemma="{}"]; V -[obj]-> O }}', head_lemma)""",
        "deprel = 'obj'",
    ),
}
_SOME_WORDS = r"""
    CREATE OR REPLACE TABLE some_words AS
    SELECT *, coalesce(lemma, form) AS base FROM (
        SELECT doc_key, sentence, word, head, form, lemma, upos, deprel, head_form, head_lemma
        FROM arcs LIMIT 100000
    )
    SEMI JOIN (SELECT doc_key, sentence FROM sentences WHERE prose LIMIT 100000)
        USING (doc_key, sentence)
    WHERE regexp_full_match(concat(form, lemma, head_form, head_lemma), '[\pL\pM]+')
"""


def examples(page: BasePage) -> dict[str, str]:
    """Searches that find something in this corpus, by what they show."""
    return page.remembered("examples", lambda: _examples(page.connect("trees")))


def _examples(connection: Connection) -> dict[str, str]:
    connection.execute(_SOME_WORDS)
    found = dict[str, str]()
    for caption, (query, condition) in _EXAMPLES.items():
        commonest = f"""
            SELECT {query} AS query FROM some_words WHERE {condition} AND query IS NOT NULL
            GROUP BY 1 ORDER BY count(*) DESC, 1 LIMIT 1
        """
        for (text,) in connection.sql(commonest).fetchall():
            found[caption] = text
    return found


class OverviewPage(BasePage):
    def statement(self) -> Statement:
        run = (
            quote_name(self._run) if self._run in self.corpus.schema("documents").names else "NULL"
        )
        language = self.key("language")
        part, _ = part_of_corpus([language], [])
        return Statement(
            _OVERVIEW.format(
                values=VALUE_LABELS, language=f"{grouped(language)}::VARCHAR", part=part, run=run
            )
        )

    @property
    def _run(self) -> str:
        return provenance_columns(self.corpus.kept)["parse_run"]

    def results(self) -> str:
        sections = defaultdict[str, Rows](list)
        for row in self.remembered("overview", lambda: records(self.run(self.statement()))):
            sections[row["section"]].append(row)
        finished = {run["run_id"]: run["finished"] for run in read_history(self.corpus.storage)}
        runs = [row for row in sections["run"] if row["value"] is not None]
        runs.sort(key=lambda row: finished.get(row["value"], 0), reverse=True)
        return self.render(
            "overview",
            size={row["value"]: row["count"] or 0 for row in sections["size"]},
            sections=sections,
            runs=runs[:_RUNS],
            earlier_runs=len(runs[_RUNS:]),
            run_column=self._run,
            finished={
                run: f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M} UTC"
                for run, seconds in finished.items()
            },
            examples=examples(self),
        )


class _ListPage(BasePage):
    def results(self) -> str:
        rows, start = self.run(self.statement()), (self.at.number("page", 1) - 1) * _LISTED
        shown = records(rows.project("COLUMNS(*)::VARCHAR").limit(_LISTED, start))
        return self.render(self.at.page, rows=shown, total=len(rows), start=start, size=_LISTED)


class DocumentsPage(_ListPage):
    def form(self) -> str:
        return self.render("documents_form")

    def statement(self) -> Statement:
        kept = "".join(f", {quote_name(name)}" for name in self.corpus.kept)
        wanted = {"id": self.at["id"]} if self.at["id"] else {}
        where = "WHERE contains(lower(doc_id), lower($id))" if wanted else ""
        query = f"SELECT doc_key, doc_id, sentences, words{kept} FROM documents {where} ORDER BY 1"
        return Statement(query, wanted, self.filters())


class RejectsPage(_ListPage):
    def statement(self) -> Statement:
        wanted = {"reason": self.at["reason"]} if self.at["reason"] else {}
        where = "WHERE reason = $reason" if wanted else ""
        return Statement(f"FROM rejects {where} ORDER BY ALL", wanted)
