"""A corpus a range of documents at a time, in input order.

No tree crosses a document, so a query about trees can run on each range in turn. Its memory then
follows the size of a range, and its first rows come before the rest is read.
"""

import glob
import posixpath
from collections.abc import Iterator
from typing import NamedTuple

from arcmill.analytics.database.connection import Connection
from arcmill.corpus.tables.folder import CorpusFolder

_ROW_GROUPS = """
    SELECT stats_min_value::BIGINT, stats_max_value::BIGINT, row_group_num_rows, file_name
    FROM parquet_metadata(?)
    WHERE path_in_schema = 'doc_key' AND row_group_num_rows > 0
    ORDER BY ALL
"""
_TABLES = ("arcs", "sentences", "documents")


class KeyRange(NamedTuple):
    first_key: int
    last_key: int
    # File names, which are the same in each table.
    parts: list[str]


def visit_windows(connection: Connection, corpus: CorpusFolder, words: int) -> Iterator[None]:
    """Narrow the connection's tables to each run of about `words` words; at least once."""
    windows = _plan(connection, corpus, words)
    if not windows:
        for table in _TABLES:
            _narrow(connection, table, corpus.parts(table)[:1], "false")
        yield
    for first_key, last_key, parts in windows:
        for table in _TABLES:
            files = [f"{corpus.storage.url}/{table}/{part}" for part in parts]
            _narrow(connection, table, files, f"doc_key BETWEEN {first_key} AND {last_key}")
        if files := corpus.parts("entities"):
            _narrow(connection, "entities", files, f"doc_key BETWEEN {first_key} AND {last_key}")
        yield


def _narrow(connection: Connection, table: str, files: list[str], condition: str) -> None:
    rows = connection.read_parquet([glob.escape(file) for file in files], hive_partitioning=False)
    rows.filter(condition).create_view(table, replace=True)


def _plan(connection: Connection, corpus: CorpusFolder, words: int) -> list[KeyRange]:
    # A shard is published once its `documents` part is there, so a running job does no harm.
    published = {posixpath.basename(part) for part in corpus.parts("documents")}
    files = [glob.escape(f) for f in corpus.parts("arcs") if posixpath.basename(f) in published]
    groups = connection.execute(_ROW_GROUPS, [files]).fetchall() if files else []
    windows: list[KeyRange] = []
    # The last key of each part seen so far: parts may interleave, so one can reach far ahead.
    reach: dict[str, int] = {}
    first_key, rows = 0, 0
    for index, (_, high, count, file) in enumerate(groups):
        part = posixpath.basename(file)
        reach[part] = max(high, reach.get(part, high))
        rows += count
        is_last = index + 1 == len(groups)
        last_key = max(reach.values()) if is_last else groups[index + 1][0] - 1
        if is_last or (rows >= words and last_key >= first_key):
            windows.append(KeyRange(first_key, last_key, sorted(reach)))
            reach = {part: key for part, key in reach.items() if key > last_key}
            first_key, rows = last_key + 1, 0
    return windows
