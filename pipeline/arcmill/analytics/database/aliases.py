"""A user's own aliases, which join names across documents at query time. Nothing is stored."""

import csv
import io
import os
from collections.abc import Iterator

import pyarrow as pa

from arcmill.analytics.database.connection import Connection, quote_name, view_files
from arcmill.errors import UsageError
from arcmill.trees.files import read_text

# The columns that hold names. Other views are built on these, and so follow.
_NAME_COLUMNS = {
    "entities": ("name",),
    "facts": ("subject_name", "object_name"),
    "arguments": ("name",),
    "quotations": ("speaker_name",),
}


def apply_aliases(connection: Connection, file: str | os.PathLike[str] | None) -> Connection:
    """Make every column of names give the main name, by a CSV file of `alias` and `name`."""
    if file is None:
        return connection
    connection.execute(view_files(["aliases"])["aliases"])
    connection.from_arrow(_main_names(connection, os.fspath(file))).insert_into("aliases")
    existing = connection.sql("SELECT table_name, column_name FROM duckdb_columns()").fetchall()
    for view, wanted in _NAME_COLUMNS.items():
        columns = [quote_name(column) for column in wanted if (view, column) in existing]
        if not columns:
            continue
        named = ", ".join(f"coalesce(a{n}.name, t.{c}) AS {c}" for n, c in enumerate(columns))
        joins = " ".join(
            f"LEFT JOIN aliases a{n} ON a{n}.alias = alias_key(t.{c})"
            for n, c in enumerate(columns)
        )
        connection.execute(
            f"ALTER VIEW {view} RENAME TO {unaliased(view)};"
            f"CREATE VIEW {view} AS SELECT t.* REPLACE ({named}) FROM {unaliased(view)} t {joins}"
        )
    return connection


def unaliased(view: str) -> str:
    """The view that has the names as they are stored, once aliases are applied."""
    return f"unaliased_{view}"


def _main_names(connection: Connection, file: str) -> pa.Table:
    """A row for the key of each alias and of each name. A chain of aliases leads to its end."""
    rows = list(_rows(file))
    texts = [text for _, alias, name in rows for text in (alias, name)]
    keys = connection.execute("SELECT [alias_key(t) FOR t IN ?::VARCHAR[]]", [texts]).fetchall()
    key = dict(zip(texts, keys[0][0], strict=True))
    written, leads = dict[str, str](), dict[str, str]()
    for line, alias, name in rows:
        written.setdefault(key[name], name)
        if key[alias] != key[name] and leads.setdefault(key[alias], key[name]) != key[name]:
            first = written[leads[key[alias]]]
            raise UsageError(
                f"{file}, line {line}: '{alias}' stands for both '{first}' and '{name}'"
            )
    main = {}
    for start in written | leads:
        at, seen = start, set()
        while at in leads:
            if at in seen:
                raise UsageError(f"{file}: '{written[at]}' is an alias of its own alias")
            seen.add(at)
            at = leads[at]
        main[start] = written[at]
    return pa.table([pa.array(c, pa.string()) for c in (main, main.values())], ["alias", "name"])


def _rows(file: str) -> Iterator[tuple[int, str, str]]:
    """Line, alias and name. The header says which delimiter the file has."""
    text = read_text(file)
    for delimiter in ",;\t":
        reader = csv.reader(io.StringIO(text, None), delimiter=delimiter, skipinitialspace=True)
        headers = ([cell.strip().lower() for cell in row] for row in reader)
        if header := next((row for row in headers if {"alias", "name"} <= set(row)), None):
            break
    else:
        raise UsageError(f"{file}: no line names the columns 'alias' and 'name'; add that header")
    line = reader.line_num + 1
    for row in reader:
        where, cells = f"{file}, line {line}", dict(zip(header, row, strict=False))
        written = [cells.get(column, "") for column in ("alias", "name")]
        alias, name = (" ".join(cell.split()) for cell in written)
        # An open quote would swallow the rows below it.
        if any("\n" in cell.strip() for cell in written):
            raise UsageError(f"{where}: a quote is not closed, or a name has a line break in it")
        if "".join(row[len(header) :]).strip():
            raise UsageError(f"{where}: too many cells; quote a name that has '{delimiter}' in it")
        if alias and not name:
            raise UsageError(f"{where}: the alias '{alias}' has no name")
        if name:
            yield line, alias or name, name
        line = reader.line_num + 1
