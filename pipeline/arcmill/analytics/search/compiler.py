"""A request in Grew's syntax as one SQL query over the tables."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import pyarrow as pa
from lark import Token

from arcmill.analytics.database.connection import quote_name
from arcmill.analytics.search.bindings import Bindings, all_of
from arcmill.analytics.search.pattern import PatternError, parse_request, parse_term
from arcmill.analytics.search.scope import Scope, same_sentence
from arcmill.errors import UsageError


def compile_pattern(text: str, documents: pa.Schema, by: Sequence[str] = ()) -> "CompiledPattern":
    """`documents` is the schema of that table, and `by` what counts are grouped by."""
    # Which heads can be read off a dependent's row depends on every column that the request asks
    # for, so a first pass is made only to see them.
    survey = Bindings(documents, None)
    CompiledPattern(text, survey, by)
    return CompiledPattern(text, Bindings(documents, survey.reads), by)


class CompiledPattern:
    def __init__(self, text: str, bindings: Bindings, by: Sequence[str]) -> None:
        self._bindings = bindings
        # For each key that is read as a feature but may be a mistyped column, what to raise if so.
        self.doubts: dict[str, UsageError] = {}
        with self._pointing_into(text, "pattern"):
            request = parse_request(text)
            self._scope = scope = Scope(request.pattern, bindings, None)
            # With no node, each sentence is one match.
            self._base = scope.rows[0].alias if scope.rows else "sentences"
            self._conditions = scope.conditions(self._base)
            self._filter_joins: list[str] = []
            for wanted, clauses in request.filters:
                self._add_filter(wanted, Scope(clauses, bindings, scope))
        self._groups = [f"{self._group(key)} AS {quote_name(key)}" for key in by]
        self.nodes = [str(name) for name in scope.nodes]

    @property
    def matches_sql(self) -> str:
        """A row per match, in input order: its sentence, each node's word, then each one's form."""
        columns = [f"{self._base}.{name}" for name in ("doc_key", "doc_id", "sentence")]
        for column in ("word", "form"):
            columns += [
                f"{node.column(column)} AS {quote_name(f'{node.name}.{column}')}"
                for node in self._scope.nodes.values()
            ]
        order = ", ".join(map(str, [1, *range(3, 4 + len(self.nodes))]))
        return f"{self._select(columns)}\nORDER BY {order}"

    @property
    def counts_sql(self) -> str:
        """A row for each group: its values, then its count."""
        query = self._select([*self._groups, "count(*) AS count"])
        return f"{query}\nGROUP BY ALL" if self._groups else query

    def _select(self, columns: list[str]) -> str:
        whole = sorted(self._bindings.tables - {self._base})
        tables = self._scope.tables or [self._base]
        joins = [
            f"documents.doc_key = {self._base}.doc_key"
            if table == "documents"
            else same_sentence(table, self._base)
            for table in whole
        ]
        conditions = "\n  AND ".join([*joins, *self._conditions]) or "true"
        source = "\n".join([" CROSS JOIN ".join(tables + whole), *self._filter_joins])
        return f"SELECT {', '.join(columns)}\nFROM {source}\nWHERE {conditions}"

    def _add_filter(self, wanted: bool, scope: Scope) -> None:
        holds, tables = all_of(scope.conditions(self._base)), ", ".join(scope.tables)
        if not tables:
            self._conditions.append(f"({holds})" if wanted else f"({holds}) IS NOT true")
        elif scope.is_one_plain_row:
            # A third of the time of the subquery below.
            self._filter_joins.append(f"{'SEMI' if wanted else 'ANTI'} JOIN {tables} ON {holds}")
        else:
            subquery = f"EXISTS (FROM {tables} WHERE {holds})"
            self._conditions.append(subquery if wanted else f"NOT {subquery}")

    def _group(self, key: str) -> str:
        with self._pointing_into(key, "--by"):
            # A kept field can have any name, dots and brackets included.
            if key in self._bindings.documents.names or not ("." in key or "(" in key):
                return self._bindings.meta_value(Token("NAME", key, 0)).sql
            return self._scope.value(parse_term(key)).sql

    @contextmanager
    def _pointing_into(self, text: str, origin: str) -> Iterator[None]:
        try:
            yield
        except PatternError as error:
            raise error.pointing_into(text, origin) from None
        while self._bindings.doubtful_features:
            key = self._bindings.doubtful_features.pop(0)
            fault = PatternError(f"'{key}' is neither a column of arcs nor a feature in it", key)
            self.doubts.setdefault(str(key), fault.pointing_into(text, origin))
