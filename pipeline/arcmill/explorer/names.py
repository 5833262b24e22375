"""What a person or organisation did, what was done to it and what it said."""

from collections import defaultdict
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from arcmill.analytics.database.aliases import unaliased
from arcmill.analytics.database.connection import Connection
from arcmill.analytics.database.reading import WINDOW_WORDS, computed_rows
from arcmill.analytics.search.fields import grouped
from arcmill.corpus.format.tables import tables
from arcmill.errors import UsageError
from arcmill.explorer.page import BasePage, Rows, Statement, records
from arcmill.trees.entities import VALUE_LABELS

ROLES = ("did", "undergone", "said", "named")
_LISTED, _SHOWN, _VERBS = 30, 5, 10

_NAMES = f"""
    SELECT name, mode(label ORDER BY label) AS label, count(*) AS count FROM entities
    WHERE contains(lower(name), lower($part)) AND label NOT IN {VALUE_LABELS}
    GROUP BY name ORDER BY count DESC, name
"""
# One pass over `facts`.
_TOLD = """
    SELECT doc_key, sentence, predicate_word AS word,
        unnest(list_filter(['did', 'undergone'], lambda role: if(role = 'did',
            subject_name = $name, object_name = $name AND voice <> 'copular'))) AS role,
        if(negated, 'not ', '') || coalesce(predicate_lemma, predicate) AS verb,
        modality, statement AS text, predicate_start AS start_char, predicate_end AS end_char
    FROM prose_facts WHERE subject_name = $name OR object_name = $name
    UNION ALL SELECT doc_key, sentence, verb_word, 'said', if(negated, 'not ', '') || lower(verb),
        modality, quotation, start_char, end_char FROM quotations WHERE speaker_name = $name
    UNION ALL SELECT doc_key, sentence, head_word, 'named', NULL, NULL, text, start_char, end_char
    FROM entities WHERE name = $name
"""
_NAMING = """
    SELECT doc_key, (sum(words) OVER (ORDER BY doc_key) - words)::BIGINT AS before FROM documents
    WHERE doc_key IN (
        SELECT doc_key FROM entities WHERE name = $name
        UNION SELECT doc_key FROM sentences WHERE contains(lower(text), lower($name))
    )
"""
# A corpus that stores no facts computes them for at most so many words a visit.
_COMPUTED_WORDS = 2_000_000
_ORDER = "doc_key, sentence, word, role, text, verb, modality"


class NamePage(BasePage):
    views = ("facts",)

    def form(self) -> str:
        return self.render("name_form")

    @cached_property
    def _name(self) -> str:
        typed = self.at["name"].strip()
        if not self.served.aliases:
            return typed
        [(name,)] = self.connect("aliases").execute("SELECT main_name(?)", [typed]).fetchall()
        return str(name)

    def statement(self) -> Statement:
        name = self._name
        if not name or self.at["rows"] == "names":
            return Statement(_NAMES, {"part": name}, self.filters())
        where, wanted = self._wanted()
        query = f"""
            SELECT doc_key, doc_id, sentence, role, verb, modality, text, sentence_text
            FROM ({_TOLD})
            JOIN (SELECT doc_key, doc_id, sentence, text AS sentence_text FROM sentences)
            USING (doc_key, sentence) WHERE {where} ORDER BY {_ORDER}
        """
        return Statement(query, {"name": name, **wanted}, self.filters())

    def _wanted(self) -> tuple[str, dict[str, str]]:
        wanted = {
            column: self.at[column] for column in ("role", "verb", "modality") if self.at[column]
        }
        if wanted.get("role", "did") not in ROLES:
            raise UsageError(f"role must be one of {', '.join(ROLES)}")
        return " AND ".join(f"{column} = ${column}" for column in wanted) or "true", wanted

    def results(self) -> str:
        name, connection = self._name, self.connect(*self.views, filters=self.filters())
        start = (self.at.number("page", 1) - 1) * _LISTED
        listing = Statement(_NAMES, {"part": name}, self.filters())
        self.run(listing, connection).create("alike")
        alike = connection.table("alike")
        own = records(connection.sql("FROM alike WHERE name = $name", params={"name": name}))
        if not own or self.at["rows"] == "names":
            return self.render(
                "names",
                rows=records(alike.limit(_LISTED, start)),
                total=len(alike),
                start=start,
                size=_LISTED,
                export=self.export(listing, rows="names"),
            )
        read, naming = self._compute_facts(connection)
        self.run(Statement(_TOLD, {"name": name}), connection).create("told")
        counts = dict(connection.sql("SELECT role, count(*) FROM told GROUP BY 1").fetchall())
        # What was only asked for or possible is counted apart from what happened, and after it.
        verbs = f"""
            SELECT role, verb, modality, count(*) AS count FROM told
            WHERE verb IS NOT NULL GROUP BY 1, 2, 3
            QUALIFY row_number() OVER (PARTITION BY role ORDER BY count DESC, verb, modality)
                <= {_VERBS}
            ORDER BY modality <> 'asserted', count DESC, verb, modality
        """
        where, wanted = self._wanted()
        rows = self.run(Statement(f"FROM told WHERE {where} ORDER BY {_ORDER}", wanted), connection)
        firsts = f"""
            FROM (
                FROM told WHERE role <> 'named' QUALIFY row_number() OVER (
                    PARTITION BY role, doc_key, sentence ORDER BY modality <> 'asserted', word, text
                ) = 1
            )
            QUALIFY row_number() OVER (PARTITION BY role ORDER BY modality <> 'asserted', {_ORDER})
                <= {_SHOWN}
            ORDER BY {_ORDER}
        """
        shown = rows.limit(_LISTED, start) if self.at["role"] else connection.sql(firsts)
        periods = [key for field in self.fields for key in field.periods]
        by = self.at["by"] or next((field.period for field in self.fields if field.period), None)
        return self.render(
            "name",
            name=own[0],
            others=[row for row in records(alike.limit(7)) if row["name"] != name],
            counts=counts,
            verbs=records(connection.sql(verbs)),
            rows=self._with_sentences(connection, records(shown)),
            total=len(rows),
            start=start,
            size=_LISTED,
            by=by,
            periods=periods,
            timeline=self._timeline(connection, by) if by else [],
            read=read,
            naming=naming,
        )

    def _compute_facts(self, connection: Connection) -> tuple[int, int]:
        """Where the corpus stores none: for how many documents, and how many have the name."""
        if not (lacking := list(filter(self.shown.must_compute, ("facts", "quotations")))):
            return 0, 0
        naming = connection.sql(_NAMING, params={"name": self._name}).to_arrow_table()
        groups = naming["before"].to_numpy() // WINDOW_WORDS
        wanted, found = groups < _COMPUTED_WORDS // WINDOW_WORDS, defaultdict(list)
        for group in np.unique(groups[wanted]):
            keys = naming["doc_key"].filter(groups == group).to_pylist()
            with self.connect("aliases", keys=keys) as own:
                for table, rows in computed_rows(own, self.shown, lacking):
                    found[table].append(rows)
        for table in lacking:
            rows = pa.Table.from_batches(found[table], tables()[table].schema)
            # The filters may leave only some of a document's sentences.
            passing = connection.from_arrow(rows).join(
                connection.view("sentences"), "doc_key, sentence", "semi"
            )
            passing.create_view(unaliased(table) if self.served.aliases else table)
        return int(wanted.sum()), len(naming)

    def _with_sentences(self, connection: Connection, rows: Rows) -> Rows:
        """Each row with its sentence, cut in three at its verb, quotation or name."""
        keys = ", ".join(str(row["doc_key"]) for row in rows) or "NULL"
        places = [[row["doc_key"], row["sentence"]] for row in rows]
        found = connection.execute(
            f"""SELECT doc_key, sentence, doc_id, text, start_char FROM sentences
            WHERE doc_key IN ({keys}) AND list_contains(?::BIGINT[][], [doc_key, sentence])""",
            [places],
        ).fetchall()
        sentences = {(key, number): rest for key, number, *rest in found}
        for row in rows:
            row["doc_id"], text, offset = sentences[row["doc_key"], row["sentence"]]
            start, end = ((row[edge] or 0) - offset for edge in ("start_char", "end_char"))
            if 0 <= start < end <= len(text):
                row["cut"] = text[:start], text[start:end], text[end:]
            else:
                # A quotation may run over several sentences.
                row["cut"] = ("", row["text"], "") if row["role"] == "said" else (text, "", "")
        return rows

    def _timeline(self, connection: Connection, by: str) -> list[dict[str, Any]]:
        if (key := self.key(by)).tables != {"documents"}:
            raise UsageError(f"{by} is not a field of the documents")
        counts = ", ".join(f"count(*) FILTER (role = '{role}') AS {role}" for role in ROLES)
        return records(
            connection.sql(f"""
            SELECT period::VARCHAR AS value, {counts} FROM told
            JOIN (SELECT doc_key, {grouped(key)} AS period FROM documents) USING (doc_key)
            GROUP BY period ORDER BY period LIMIT 1000
            """)
        )
