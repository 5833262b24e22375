"""The documents that a query can match, and so the parts and row groups that it has to read.

The manifest has each part's range of keys, and a part has each row group's.
"""

import json
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import compress
from typing import Any

import duckdb
import numpy as np

from arcmill.analytics.database.connection import Connection, Subset, show_tables, view_names
from arcmill.corpus.format.folder import CorpusFolder, CorpusSnapshot
from arcmill.corpus.format.tables import keyed_tables

Node = dict[str, Any]

# DuckDB checks listed keys against each row group's range. More would cost more than they save.
_LISTED_KEYS = 1000
_MOST = 2**63 - 1
_IN_EVERY_TABLE = {"doc_key", "doc_id"}
_PLAIN = {
    *("COLUMN_REF", "CONSTANT", "PARAMETER", "CAST", "TYPE"),
    *("COMPARISON", "BETWEEN", "CONJUNCTION", "OPERATOR"),
}
# These give the same answer each time. The first four are LIKE and ILIKE.
_STEADY = {
    *("~~", "!~~", "~~*", "!~~*", "+", "-", "*", "/", "//", "%", "||"),
    *("starts_with", "ends_with", "contains", "lower", "upper", "regexp_matches"),
    *("year", "month", "day", "date_part", "date_trunc"),
}


def of_keys(snapshot: CorpusSnapshot, keys: Collection[int]) -> Subset:
    """Those documents, and no others."""
    wanted = np.unique(np.array(list(keys), np.int64))
    listed = f"doc_key IN ({', '.join(map(str, wanted))})" if len(wanted) else "false"
    return Subset(_only(snapshot, _holding(snapshot, wanted)), listed)


def between(snapshot: CorpusSnapshot, low: int, high: int) -> CorpusSnapshot:
    lows, highs = _ranges(snapshot)
    return _only(snapshot, (lows <= min(high, _MOST)) & (highs >= max(min(low, _MOST), 0)))


def passing(
    connection: Connection,
    snapshot: CorpusSnapshot,
    keys: str,
    parameters: Mapping[str, Any] | None = None,
    *,
    exactly: bool,
) -> Subset:
    """The documents whose keys a query gives. Unless `exactly`, some between them may stay."""
    connection.execute(f"CREATE OR REPLACE TEMP TABLE passed AS {keys}", parameters)
    [(count, low, high)] = connection.execute(
        "SELECT count(*), min(doc_key), max(doc_key) FROM passed"
    ).fetchall()
    if count <= _LISTED_KEYS:
        return of_keys(snapshot, [key for (key,) in connection.execute("FROM passed").fetchall()])
    held = np.zeros(len(snapshot.bundles), bool)
    for batch in connection.table("passed").to_arrow_reader():
        held |= _holding(snapshot, np.sort(batch["doc_key"]))
    among = " AND doc_key IN (FROM passed)" if exactly else ""
    return Subset(_only(snapshot, held), f"doc_key BETWEEN {low} AND {high}{among}")


def _ranges(snapshot: CorpusSnapshot) -> np.ndarray:
    """Format 1 does not say."""
    return (
        np.array(snapshot.keys or [(0, _MOST)] * len(snapshot.bundles), np.int64).reshape(-1, 2).T
    )


def _holding(snapshot: CorpusSnapshot, sorted_keys: np.ndarray) -> np.ndarray:
    lows, highs = _ranges(snapshot)
    return np.asarray(sorted_keys.searchsorted(lows) < sorted_keys.searchsorted(highs, "right"))


def _only(snapshot: CorpusSnapshot, wanted: np.ndarray) -> CorpusSnapshot:
    bundles, keys = compress(snapshot.bundles, wanted), compress(snapshot.keys, wanted)
    return replace(snapshot, bundles=list(bundles), keys=tuple(keys))


def for_statement(
    corpus: CorpusFolder,
    query: str,
    parameters: Mapping[str, Any],
    connection: Connection,
    snapshot: CorpusSnapshot,
) -> Subset:
    """Enough for one SELECT over tables that are joined by document, going by its WHERE.

    Any other statement gets the whole corpus. So does a faulty one, which then fails by itself.
    """
    with suppress(duckdb.Error, LookupError):
        select = _Select(connection, query, parameters)
        if conditions := select.conditions_on_documents(snapshot.schema("documents").names):
            for condition in conditions:
                snapshot = between(snapshot, *select.key_range(condition))
            show_tables(connection, corpus, Subset(snapshot), ["documents"])
            keys = select.with_parameters("SELECT doc_key FROM documents", conditions)
            return passing(connection, snapshot, *keys, exactly=False)
    return Subset(snapshot)


class _Select:
    """A statement as DuckDB's parser gives it."""

    def __init__(self, connection: Connection, query: str, parameters: Mapping[str, Any]) -> None:
        self._connection, self._parameters = connection, parameters
        statements = self._parsed(query)["statements"]
        self._node: Node = statements[0]["node"] if len(statements) == 1 else {}

    def conditions_on_documents(self, columns: list[str]) -> list[Node]:
        """Those that all of its rows must meet, as conditions on a row of `documents`."""
        node, (views, macros) = self._node, view_names()
        if node["type"] != "SELECT_NODE" or node["cte_map"]["map"] or node["sample"]:
            return []
        # These may read other documents than the row's own.
        for part in _expressions(node):
            if part["class"] == "SUBQUERY" or part.get("function_name", "").lower() in macros:
                return []
        tables = _joined_by_document(node["from_table"])
        if not tables or not set(tables.values()) <= {*keyed_tables(), *views}:
            return []
        own = set(map(str.lower, columns))
        aliases = {column["alias"].lower() for column in node["select_list"]}

        def is_of_document(part: Node) -> bool:
            if part["class"] != "COLUMN_REF":
                return part["class"] in _PLAIN or part.get("function_name") in _STEADY
            *owner, name = map(str.lower, part["column_names"])
            if owner[1:] or (owner[0] not in tables if owner else name in aliases):
                return False
            sources = [tables[owner[0]]] if owner else tables.values()
            return name in _IN_EVERY_TABLE or (name in own and "documents" in sources)

        found = [
            c for c in _conjuncts(node["where_clause"]) if all(map(is_of_document, _expressions(c)))
        ]
        for part in _expressions(found):
            if part["class"] == "COLUMN_REF":
                del part["column_names"][:-1]
        return found

    def key_range(self, condition: Node) -> tuple[int, int]:
        """No key outside it meets the condition."""
        kind = condition["type"].removeprefix("COMPARE_").removesuffix("OREQUALTO")
        if kind == "BETWEEN":
            column, *bounds = (condition[name] for name in ("input", "lower", "upper"))
        elif kind == "IN":
            column, *bounds = condition["children"]
        elif kind in ("EQUAL", "LESSTHAN", "GREATERTHAN"):
            column, *bounds = condition["left"], condition["right"]
        else:
            return 0, _MOST
        is_key = [name.lower() for name in column.get("column_names", ())] == ["doc_key"]
        if not is_key or any(part["class"] == "COLUMN_REF" for part in _expressions(bounds)):
            return 0, _MOST
        query = self.with_parameters("SELECT 1", [], select_list=bounds)
        texts = list(map(str, self._connection.execute(*query).fetchall()[0]))
        if not all(text.isascii() and text.isdigit() for text in texts):
            return 0, _MOST
        low, high = min(map(int, texts)), max(map(int, texts))
        return 0 if kind == "LESSTHAN" else low, _MOST if kind == "GREATERTHAN" else high

    def with_parameters(
        self, start: str, conditions: list[Node], **parts: Any
    ) -> tuple[str, dict[str, Any]]:
        """SQL that begins so and has these conditions, and the parameters that it reads."""
        tree = self._parsed(f"{start} WHERE true AND true")
        node = tree["statements"][0]["node"]
        node["where_clause"]["children"] += conditions
        node |= parts
        [(sql,)] = self._connection.execute(
            "SELECT json_deserialize_sql(?)", [json.dumps(tree)]
        ).fetchall()
        names = (part["identifier"] for part in _expressions(node) if part["class"] == "PARAMETER")
        return sql, {name: self._parameters[name] for name in names}

    def _parsed(self, query: str) -> Node:
        [(text,)] = self._connection.execute("SELECT json_serialize_sql(?)", [query]).fetchall()
        tree: Node = json.loads(text)
        return tree


def _expressions(tree: Any) -> Iterator[Node]:
    waiting = [tree]
    while waiting:
        if isinstance(part := waiting.pop(), dict):
            if "class" in part:
                yield part
            waiting += part.values()
        elif isinstance(part, list):
            waiting += part


def _conjuncts(condition: Node | None) -> list[Node]:
    if condition and condition["type"] == "CONJUNCTION_AND":
        return [each for child in condition["children"] for each in _conjuncts(child)]
    return [condition] if condition else []


def _joined_by_document(source: Node) -> dict[str, str]:
    """The table of each alias, if all of a row's come from one document. Otherwise nothing."""
    if source["sample"] or source.get("column_name_alias"):
        return {}
    if source["type"] == "BASE_TABLE" and not source.get("schema_name"):
        return {(source["alias"] or source["table_name"]).lower(): source["table_name"].lower()}
    if source["type"] != "JOIN" or source["alias"]:
        return {}
    left, right = (_joined_by_document(source[side]) for side in ("left", "right"))
    if not (left and right) or (source["join_type"], source["ref_type"]) != ("INNER", "REGULAR"):
        return {}
    joined = "doc_key" in map(str.lower, source["using_columns"])
    for equality in (c for c in _conjuncts(source["condition"]) if c["type"] == "COMPARE_EQUAL"):
        sides = {".".join(equality[s].get("column_names", ())).lower() for s in ("left", "right")}
        joined |= all(sides & {f"{alias}.doc_key" for alias in each} for each in (left, right))
    return left | right if joined and left.keys().isdisjoint(right) else {}
