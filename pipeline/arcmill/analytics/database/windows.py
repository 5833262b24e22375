"""A corpus a range of documents at a time, in input order.

No tree crosses a document, so a query about trees can run on each range in turn. Its memory then
follows the size of a range, and its first rows come before the rest is read.
"""

import glob
import posixpath
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from arcmill.analytics.database.connection import Connection, Subset, quote_name, show_tables
from arcmill.corpus.format.folder import CorpusFolder
from arcmill.corpus.format.tables import keyed_tables

FILLING_WORDS = 1_000_000
_ROW_GROUPS = """
    SELECT stats_min_value::BIGINT, stats_max_value::BIGINT, row_group_num_rows, file_name
    FROM parquet_metadata(?)
    WHERE path_in_schema = 'doc_key' AND row_group_num_rows > 0
    ORDER BY ALL
"""


class KeyRange(NamedTuple):
    first_key: int
    last_key: int
    # The files of `arcs` that hold it.
    parts: list[str]


def visit_windows(
    connection: Connection, corpus: CorpusFolder, sizes: Iterable[int], within: Subset | None = None
) -> Iterator[None]:
    """Narrow the connection's tables to each run of about so many words in turn; at least once."""
    snapshot, of_documents, _ = within or Subset(corpus.snapshot())
    bundles = {bundle["arcs"]: bundle for bundle in snapshot.bundles if "arcs" in bundle}
    ranges = _plan(connection, list(bundles), iter(sizes)) or [KeyRange(1, 0, [])]
    for first_key, last_key, parts in ranges:
        own = replace(snapshot, bundles=[bundles[part] for part in parts], keys=())
        inside = f"doc_key BETWEEN {first_key} AND {last_key} AND {of_documents or 'true'}"
        show_tables(connection, corpus, Subset(own, inside))
        yield


def fill_by_windows(connection: Connection, view: str) -> None:
    """Put a table in the place of a view that has no row from two documents.

    The tables may have been narrowed or renamed, so each window is a view over them as they are.
    """
    ranges = connection.execute(f"""
        SELECT min(doc_key), max(doc_key) FROM (
            SELECT doc_key, sum(words) OVER (ORDER BY doc_key) AS words FROM documents
        ) GROUP BY words // {FILLING_WORDS} ORDER BY 1
    """).fetchall()
    if len(ranges) < 2:
        return
    inside = "doc_key BETWEEN getvariable('first_key') AND getvariable('last_key')"
    names = [(quote_name(table), quote_name(f"whole_{table}")) for table in keyed_tables()]
    for table, whole in names:
        connection.execute(f"ALTER VIEW {table} RENAME TO {whole}")
        connection.execute(f"CREATE VIEW {table} AS FROM {whole} WHERE {inside}")
    for window, (first, last) in enumerate(ranges):
        into = "INSERT INTO filled" if window else "CREATE OR REPLACE TEMP TABLE filled AS"
        connection.execute(f"SET VARIABLE first_key = {first}; SET VARIABLE last_key = {last}")
        connection.execute(f"{into} FROM {view}")
    for table, whole in names:
        connection.execute(f"DROP VIEW {table}; ALTER VIEW {whole} RENAME TO {table}")
    connection.execute(f"CREATE OR REPLACE VIEW {view} AS FROM filled")


def _plan(connection: Connection, parts: list[str], sizes: Iterator[int]) -> list[KeyRange]:
    files, by_name = list(map(glob.escape, parts)), {posixpath.basename(p): p for p in parts}
    groups = connection.execute(_ROW_GROUPS, [files]).fetchall() if files else []
    windows: list[KeyRange] = []
    # The last key of each part seen so far: parts may interleave, so one can reach far ahead.
    reach: dict[str, int] = {}
    first_key, rows, words = 0, 0, next(sizes)
    for index, (_, high, count, file) in enumerate(groups):
        part = by_name[posixpath.basename(file)]
        reach[part] = max(high, reach.get(part, high))
        rows += count
        is_last = index + 1 == len(groups)
        last_key = max(reach.values()) if is_last else groups[index + 1][0] - 1
        if is_last or (rows >= words and last_key >= first_key):
            windows.append(KeyRange(first_key, last_key, sorted(reach)))
            reach = {part: key for part, key in reach.items() if key > last_key}
            first_key, rows, words = last_key + 1, 0, next(sizes, words)
    return windows
