"""A query of any kind, with its keys and filters, as SQL over the tables."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import pyarrow as pa
from lark import Token

from arcmill.analytics.search.bindings import Bindings, all_of
from arcmill.analytics.search.fields import (
    Filters,
    Key,
    grouped,
    pointing_into,
    read_filters,
    read_key,
)
from arcmill.analytics.search.pattern import (
    EXAMPLES,
    Field,
    PatternError,
    QueryError,
    parse_request,
    query_kind,
    unquoted,
)
from arcmill.analytics.search.scope import Scope, same_sentence
from arcmill.analytics.search.sequences import MATCH, WordSequence

_WORD_FIELDS = ("form", "lemma", "upos", "xpos", "deprel")


def compile_query(
    text: str, documents: pa.Schema, by: Sequence[str] = (), filters: Filters = ()
) -> "CompiledQuery":
    """`documents` is the schema of that table, and `by` what counts are grouped by."""
    # Which heads can be read off a dependent's row depends on every column that the request asks
    # for, so a first pass is made only to see them.
    survey = Bindings(documents, None)
    CompiledQuery(text, survey, by, filters)
    return CompiledQuery(text, Bindings(documents, survey.reads), by, filters)


class CompiledQuery:
    def __init__(self, text: str, bindings: Bindings, by: Sequence[str], filters: Filters) -> None:
        self.kind, self._bindings = query_kind(text), bindings
        # For each key that is read as a feature but may be a mistyped column, what to raise if so.
        self.doubts: dict[str, QueryError] = {}
        self._conditions: list[str] = []
        self._filter_joins: list[str] = []
        with self._pointing_into(text, "pattern", EXAMPLES[self.kind]):
            if broken := re.search("[\0\ud800-\udfff]", text):
                raise PatternError("this is no character of UTF-8 text", broken.start())
            self._source = self._read_tree(text) if self.kind == "grew" else self._read_spans(text)
        source = self._source
        self.nodes = (
            source.labels if isinstance(source, WordSequence) else list(map(str, source.nodes))
        )
        self.is_one_word = isinstance(source, WordSequence) and source.is_one_word
        # Plain words have few enough matches to be found once, and kept.
        self.spans = source if isinstance(source, WordSequence) and self.kind == "words" else None
        self.keys = [self._key(name, "--by") for name in by]
        self.filters = read_filters(filters, lambda name: self._key(name, "--filter"))
        self._conditions += [condition.sql for condition in self.filters]

    @property
    def hits_sql(self) -> str:
        """A row per match: its sentence, first_word, last_word, and each node's word_N, form_N."""
        source = self._source
        if isinstance(source, WordSequence):
            first, last = "hit.first_word", "hit.last_word"
            words = [f"hit.label_{n}" for n in range(len(self.nodes))]
            fields = (Field(Token("NAME", name), Token("NAME", "form")) for name in self.nodes)
            forms = [source.value(field).sql for field in fields]
        else:
            words, forms = ([n.column(c) for n in source.nodes.values()] for c in ("word", "form"))
            real = ", ".join(f"nullif({word}, 0)" for word in words)
            first, last = (
                (f"least({real})", f"greatest({real})") if real else ("1", "sentences.words")
            )
        columns = [f"{self._base}.doc_key", f"{self._base}.sentence"]
        columns += [f"{first} AS first_word", f"{last} AS last_word"]
        columns += [f"{word} AS word_{n}" for n, word in enumerate(words)]
        return self._select([*columns, *(f"{form} AS form_{n}" for n, form in enumerate(forms))])

    @property
    def order(self) -> list[str]:
        """The columns of `hits_sql` that put it in input order, and tell any two rows apart."""
        words = [f"word_{n}" for n in range(len(self.nodes))]
        return ["doc_key", "sentence", *(words if self.kind == "grew" else ["first_word"])]

    @property
    def counts_sql(self) -> str:
        """A row for each group: its values as key_N, then its count."""
        groups = [f"{grouped(key)} AS key_{n}" for n, key in enumerate(self.keys)]
        query = self._select([*groups, "count(*) AS count"])
        return f"{query}\nGROUP BY ALL" if groups else query

    def _read_spans(self, text: str) -> WordSequence:
        spans, self._base = WordSequence(self._bindings), "hit"
        if self.kind == "cql":
            spans.read_cql(text)
        else:
            spans.read_words(unquoted(text))
        return spans

    def _read_tree(self, text: str) -> Scope:
        request = parse_request(text)
        scope = Scope(request.pattern, self._bindings, None)
        # With no node, each sentence that has words is one match.
        self._base = scope.rows[0].alias if scope.rows else "sentences"
        self._conditions += scope.conditions(self._base)
        self._conditions += [] if scope.rows else ["sentences.words > 0"]
        for wanted, clauses in request.filters:
            self._add_filter(wanted, Scope(clauses, self._bindings, scope))
        return scope

    def _select(self, columns: list[str]) -> str:
        whole, own = sorted(self._bindings.tables - {self._base}), self._source
        tables = [own.table] if isinstance(own, WordSequence) else own.tables or [self._base]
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

    def _key(self, name: str, origin: str) -> Key:
        documents = self._bindings.documents
        if self.kind != "grew" and name in _WORD_FIELDS and name not in documents.names:
            return self._key(f"{MATCH}.{name}", origin)._replace(name=name)
        with self._pointing_into(name, origin, "language" if origin == "--by" else "language=en"):
            key = read_key(name, documents, self._source.value)
        self._bindings.tables |= key.tables
        return key

    @contextmanager
    def _pointing_into(self, text: str, origin: str, example: str) -> Iterator[None]:
        with pointing_into(text, origin, example):
            yield
        while self._bindings.doubtful_features:
            key = self._bindings.doubtful_features.pop(0)
            fault = PatternError(f"'{key}' is neither a column of arcs nor a feature in it", key)
            self.doubts.setdefault(str(key), fault.pointing_into(text, origin, example))
