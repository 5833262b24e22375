"""A corpus a range of documents at a time, in input order.

No tree crosses a document, so a query about trees can run on each range in turn. Its memory then
follows the size of a range, and its first rows come before the rest is read.
"""

import glob
import posixpath
from collections.abc import Iterator
from typing import NamedTuple

from arcmill.analytics.database.connection import Connection, table_rows
from arcmill.corpus.format.folder import CorpusFolder
from arcmill.corpus.format.tables import keyed_tables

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


def visit_windows(connection: Connection, corpus: CorpusFolder, words: int) -> Iterator[None]:
    """Narrow the connection's tables to each run of about `words` words; at least once."""
    snapshot = corpus.snapshot()
    bundles = {bundle["arcs"]: bundle for bundle in snapshot.bundles if "arcs" in bundle}
    ranges = _plan(connection, list(bundles), words) or [KeyRange(1, 0, [])]
    for first_key, last_key, parts in ranges:
        for table in keyed_tables():
            rows = table_rows(connection, corpus, snapshot, table, [bundles[p] for p in parts])
            rows.filter(f"doc_key BETWEEN {first_key} AND {last_key}").create_view(table)
        yield


def _plan(connection: Connection, parts: list[str], words: int) -> list[KeyRange]:
    files, by_name = list(map(glob.escape, parts)), {posixpath.basename(p): p for p in parts}
    groups = connection.execute(_ROW_GROUPS, [files]).fetchall() if files else []
    windows: list[KeyRange] = []
    # The last key of each part seen so far: parts may interleave, so one can reach far ahead.
    reach: dict[str, int] = {}
    first_key, rows = 0, 0
    for index, (_, high, count, file) in enumerate(groups):
        part = by_name[posixpath.basename(file)]
        reach[part] = max(high, reach.get(part, high))
        rows += count
        is_last = index + 1 == len(groups)
        last_key = max(reach.values()) if is_last else groups[index + 1][0] - 1
        if is_last or (rows >= words and last_key >= first_key):
            windows.append(KeyRange(first_key, last_key, sorted(reach)))
            reach = {part: key for part, key in reach.items() if key > last_key}
            first_key, rows = last_key + 1, 0
    return windows
