"""What matches are counted and filtered by: fields, their bins, and the size of each group."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from functools import partial
from typing import Any, NamedTuple

import pyarrow as pa
from lark import Token

from arcmill.analytics.database.connection import (
    Connection,
    Subset,
    connect,
    quote_text,
    show_tables,
)
from arcmill.analytics.database.subsets import for_statement, passing
from arcmill.analytics.search.bindings import Bindings, Value, all_of, any_of
from arcmill.analytics.search.pattern import META, Field, PatternError, Term, parse_term
from arcmill.corpus.format.folder import CorpusFolder, CorpusSnapshot
from arcmill.corpus.format.tables import DOCUMENTS, PROVENANCE, provenance_columns
from arcmill.errors import UsageError

# Pairs of a key and the value that it must have. Those with one key are alternatives.
Filters = Sequence[tuple[str, str]]
BINS = ("decade", "year", "quarter", "month", "week", "day")
_SPELLINGS = {"month": "%Y-%m", "week": "%G-W%V", "day": "%Y-%m-%d"}


class Key(NamedTuple):
    name: str
    value: Value
    # Which of `documents` and `sentences` it reads. A field of a word reads neither.
    tables: frozenset[str]
    # The field itself, if `value` is a bin of it.
    binned: Value | None = None
    # Whether it may hold years or dates, which only its values can tell.
    may_have_order: bool = False


def read_key(
    name: str, documents: pa.Schema, of_word: Callable[[Term], Value] | None = None
) -> Key:
    """Raises `PatternError`. `of_word` gives the value of a term such as `O.lemma`."""
    # A kept field can have any name, dots, colons and brackets included.
    is_field = name in documents.names
    if not is_field and ":" in name:
        stem, _, size = name.rpartition(":")
        key = read_key(stem, documents, of_word)
        binned = _binned(key.value, Token("NAME", size, len(stem) + 1))
        return Key(name, binned, key.tables, key.value, True)
    field = Token("NAME", name, 0)
    if of_word and not is_field and ("." in name or "(" in name):
        # A label of CQL may be a number, which Grew's syntax would not take for a name.
        numbered = re.fullmatch(r"(\d+)\.(\w+)", name)
        own_parts = numbered and (Token("NAME", numbered[n], numbered.start(n)) for n in (1, 2))
        term = Field(*own_parts) if own_parts else parse_term(name)
        if not (isinstance(term, Field) and term.owner == META):
            return Key(name, of_word(term), frozenset())
        field = term.key
    own = Bindings(documents, None)
    value = own.meta_value(field)
    detected = provenance_columns(kept_fields(documents))["text_language"]
    if value.sql == 'sentences."language"' and detected in documents.names:
        # Imported trees, and those of an earlier format, have none of their own.
        value = Value(f"coalesce({value.sql}, {own.meta_value(Token('NAME', detected)).sql})")
    kept = field.lower() in map(str.lower, kept_fields(documents))
    return Key(name, value, frozenset(own.tables), None, kept or value.kind == "time")


def kept_fields(documents: pa.Schema) -> list[str]:
    """They stand between the fixed columns and those of provenance, which a corpus may lack."""
    names: list[str] = documents.names[len(DOCUMENTS.schema) :]
    for own in reversed(PROVENANCE):
        if names and re.fullmatch(f"(arcmill_)*{own}", names[-1]):
            names = names[:-1]
    return names


def _as_time(value: Value) -> str:
    """In UTC. Nine or ten digits are seconds since 1970, as Reddit has them."""
    if value.kind == "time":
        return f"{value.sql}::TIMESTAMP"
    text = value.as_text
    return (
        f"CASE WHEN regexp_full_match({text}, '[0-9]{{9,10}}(\\.[0-9]+)?') "
        f"THEN to_timestamp({value.as_number}) "
        f"WHEN regexp_matches({text}, '^ *[0-9]{{4}}[-/]') THEN coalesce("
        f"TRY_CAST({text} AS TIMESTAMPTZ), TRY_CAST({text} || '-01' AS TIMESTAMPTZ)) END::TIMESTAMP"
    )


def _binned(value: Value, size: Token) -> Value:
    time = _as_time(value)
    if size in _SPELLINGS:
        return Value(f"strftime({time}, '{_SPELLINGS[size]}')")
    if size == "quarter":
        return Value(f"(year({time}) || '-Q' || quarter({time}))")
    number = "NULL" if value.kind == "time" else value.as_number
    if size in ("year", "decade"):
        width, number = 1 if size == "year" else 10, f"if(abs({number}) < 10000, {number}, NULL)"
    elif re.fullmatch("[1-9][0-9]{0,17}", size):
        width = int(size)
    else:
        raise PatternError(f"expected a width such as 5, or one of {', '.join(BINS)}", size)
    start = f"floor(coalesce({number}, year({time})) / {width}) * {width}"
    return Value(f"TRY_CAST({start} AS BIGINT)", "number")


class KeyFilter(NamedTuple):
    key: Key
    sql: str


def read_filters(filters: Filters, key_of: Callable[[str], Key]) -> list[KeyFilter]:
    values = defaultdict(list)
    for name, value in filters:
        values[name].append(value)
    keys = map(key_of, values)
    return [KeyFilter(k, any_of([_equals(k, value) for value in values[k.name]])) for k in keys]


def _equals(key: Key, text: str) -> str:
    sql, kind = key.value
    if not text:
        return f"nullif({key.value.as_text}, '') IS NULL"
    try:
        if kind == "number" and math.isfinite(float(text)):
            return f"{sql} = {int(text) if text.lstrip('-').isdigit() else float(text)}"
        if kind == "time":
            return f"{sql} = {quote_text(datetime.fromisoformat(text).isoformat())}::TIMESTAMPTZ"
    except ValueError:
        pass
    if kind == "flag" and text.lower() in ("true", "false"):
        return f"{sql} = {text.lower()}"
    if kind == "text" and "\0" not in text:
        return f"{sql} = {quote_text(text)}"
    wanted = {"number": "a number", "flag": "true or false", "text": "text"}.get(kind)
    wanted = wanted or f"a date such as 2024-03-01, or a bin such as {key.name}:year=2024"
    raise UsageError(f"--filter: {key.name} needs {wanted}, not {text!r}")


def grouped(key: Key) -> str:
    """Empty text and null are one group, since a filter cannot tell them apart."""
    return f"nullif({key.value.sql}, '')" if key.value.kind == "text" else key.value.sql


def part_of_corpus(keys: Iterable[Key], conditions: Iterable[KeyFilter]) -> tuple[str, str]:
    """FROM and WHERE for the documents or sentences that pass, and the column of their words."""
    own = [condition for condition in conditions if condition.key.tables]
    holds = all_of(condition.sql for condition in own)
    if any("sentences" in key.tables for key in (*keys, *(condition.key for condition in own))):
        return f"FROM sentences JOIN documents USING (doc_key) WHERE {holds}", "sentences.words"
    return f"FROM documents WHERE {holds}", "documents.words"


def order_of(connection: Connection, key: Key, part: str) -> tuple[str | None, bool]:
    """What puts a key's values in order, with `{}` for the value, and whether they are periods."""
    if key.binned or not key.may_have_order:
        return ("{}" if key.binned else None), bool(key.binned)
    if key.value.kind in ("time", "flag"):
        return ("{}" if key.value.kind == "time" else None), False
    own = Value("value", key.value.kind)
    ((total, numbers, years, times),) = connection.execute(f"""
        SELECT count(value), count({own.as_number}), count({own.as_number} BETWEEN 1000 AND 2999
            OR NULL), count({_as_time(own)})
        FROM (SELECT DISTINCT {grouped(key)} AS value {part})
    """).fetchall()
    # A few values such as "n.d." do not spoil the order of the rest.
    if 2 * numbers > total:
        return "TRY_CAST({} AS DOUBLE)", years == numbers
    return ("{}" if 2 * times > total else None), False


def check_bins(connection: Connection, keys: Iterable[Key]) -> None:
    """Refuse a bin of a field in which there is no year or date at all."""
    for key in keys:
        if key.binned and key.tables:
            part, _ = part_of_corpus([key], [])
            if connection.execute(f"{part} AND {key.value.sql} IS NOT NULL LIMIT 1").fetchall():
                continue
            some = f"SELECT {key.binned.as_text} AS value {part} AND value <> '' LIMIT 1"
            for (value,) in connection.execute(some).fetchall():
                raise UsageError(
                    f"{key.name}: values such as {value!r} cannot be put in these bins, "
                    "which need dates such as 2024-03-01, or years for year, decade or a width"
                )


@contextmanager
def pointing_into(text: str, origin: str, example: str) -> Iterator[None]:
    try:
        yield
    except PatternError as error:
        raise error.pointing_into(text, origin, example) from None


def passing_documents(
    connection: Connection,
    corpus: CorpusFolder,
    snapshot: CorpusSnapshot,
    conditions: list[KeyFilter],
    *,
    exactly: bool,
) -> Subset:
    """Those that meet the conditions, or have a sentence that does."""
    part, _ = part_of_corpus([], conditions)
    show_tables(connection, corpus, Subset(snapshot), ["documents", *_tables_of(conditions)])
    check_bins(connection, (condition.key for condition in conditions))
    return passing(connection, snapshot, f"SELECT DISTINCT doc_key {part}", exactly=exactly)


def _tables_of(conditions: Iterable[KeyFilter]) -> set[str]:
    return {table for condition in conditions for table in condition.key.tables} - {"documents"}


def filtered(
    corpus: CorpusFolder, filters: Filters, connection: Connection, snapshot: CorpusSnapshot
) -> Subset:
    """The documents that pass, and of their sentences those in the wanted languages."""

    def key_of(name: str) -> Key:
        with pointing_into(name, "--filter", "language=en"):
            key = read_key(name, snapshot.schema("documents"))
            if "sentences" in key.tables and name.lower() != "language":
                raise PatternError("expected language, or a field of documents", 0)
            return key

    if not (conditions := read_filters(filters, key_of)):
        return Subset(snapshot)
    subset = passing_documents(connection, corpus, snapshot, conditions, exactly=True)
    if not _tables_of(conditions):
        return subset
    # Far fewer than those that pass, since most documents have one language.
    [(others,)] = connection.execute(f"""
        CREATE OR REPLACE TEMP TABLE left_out AS
        SELECT doc_key AS left_key, sentences.sentence AS left_sentence
        FROM sentences JOIN documents USING (doc_key) WHERE {subset.of_documents}
        AND ({all_of(condition.sql for condition in conditions)}) IS NOT true
    """).fetchall()
    stays = "NOT EXISTS (FROM left_out WHERE left_key = doc_key AND left_sentence = sentence)"
    return subset._replace(of_sentences=stays if others else "")


def connect_for(
    corpus: CorpusFolder, query: str, parameters: Mapping[str, Any], filters: Filters = ()
) -> Connection:
    """With every view, over the rows that the filters and the query's own WHERE can let through."""
    choose = partial(filtered, corpus, filters) if filters else None
    return connect(corpus, choose=choose or partial(for_statement, corpus, query, parameters))
