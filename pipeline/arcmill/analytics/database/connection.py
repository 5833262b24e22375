"""A DuckDB connection to a corpus."""

import glob
import os
import re
import tempfile
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache, partial
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple, TypeVar

import duckdb
import pyarrow as pa
from pydantic import ByteSize, TypeAdapter

from arcmill.analytics.printable import printable
from arcmill.corpus.format.folder import CorpusFolder, CorpusSnapshot
from arcmill.corpus.format.tables import keyed_tables, tables
from arcmill.errors import ArcmillError, CorpusChanged, UsageError

Connection = duckdb.DuckDBPyConnection
Relation = duckdb.DuckDBPyRelation
Result = TypeVar("Result")

SQL = files("arcmill.data.sql")
_WRONG_QUERY = (duckdb.ParserException, duckdb.BinderException, duckdb.CatalogException)
_RESTARTS = 20
_MEMORY = "ARCMILL_QUERY_MEMORY"
# With less, a thread's own buffers can fill the limit, and those do not spill.
_THREAD_BYTES = 256 << 20
_NEEDS = re.compile(r"^-- Needs: (.+)", re.MULTILINE)


class Subset(NamedTuple):
    """Some of a corpus: the bundles that hold it, and conditions on their rows."""

    snapshot: CorpusSnapshot
    # On `doc_key`; and on that and `sentence`, for the tables that have both.
    of_documents: str = ""
    of_sentences: str = ""


# It may make views of the tables that it needs, and tables of its own.
Chooser = Callable[[Connection, CorpusSnapshot], Subset]


def connect(corpus: CorpusFolder, *views: str, choose: Chooser | None = None) -> Connection:
    """The tables of one manifest as views, with the named files of `sql/views`, or all of them.

    With `choose`, they hold only that subset, and no other part is opened.
    """
    storage, snapshot = corpus.storage, corpus.snapshot()
    connection = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            # By default a large query spills into the working directory.
            "temp_directory": str(Path(tempfile.gettempdir(), f"arcmill-{uuid.uuid4().hex}")),
        }
    )
    _limit_memory(connection)
    if not storage.local:
        connection.register_filesystem(storage.fs)
    # The progress bar would go to stdout, and dates would depend on the machine.
    connection.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
    connection.execute("SET VARIABLE corpus = ?", [glob.escape(storage.url)])
    # Each view and each scan would read its parts' footers again.
    connection.execute("SET parquet_metadata_cache = true")
    with explained():
        show_tables(
            connection, corpus, choose(connection, snapshot) if choose else Subset(snapshot)
        )
        show_tables(connection, corpus, Subset(snapshot), tables().keys() - set(keyed_tables()))
        for text in view_files(views or _every_view()).values():
            connection.execute(text)
    return connection


def show_tables(
    connection: Connection, corpus: CorpusFolder, subset: Subset, names: Iterable[str] | None = None
) -> None:
    """Point these views at a subset; by default, those of every table that has `doc_key`."""
    snapshot = subset.snapshot
    for table in keyed_tables() if names is None else names:
        rows = _table_rows(connection, corpus, snapshot, table)
        of_sentences = subset.of_sentences if table != "documents" else ""
        for condition in filter(None, (subset.of_documents, of_sentences)):
            rows = rows.filter(condition)
        rows.create_view(table)


def _every_view() -> list[str]:
    return sorted(file.name.removesuffix(".sql") for file in (SQL / "views").iterdir())


@cache
def view_names() -> tuple[set[str], set[str]]:
    """The views and the macros that `sql/views` makes."""
    text = "".join(view_files(_every_view()).values())
    views, macros = (set(re.findall(rf"REPLACE {kind} (\w+)", text)) for kind in ("VIEW", "MACRO"))
    return views, macros


def _limit_memory(connection: Connection) -> None:
    """The default grows with the cores, and never with the corpus. Past it, DuckDB spills."""
    size = TypeAdapter(ByteSize).validate_python
    # DuckDB's defaults heed a container's quotas: all its cores, and 80% of its memory.
    [(cores, most)] = connection.execute(
        "SELECT current_setting('threads'), current_setting('memory_limit')"
    ).fetchall()
    limit = min(max(cores, 4) * _THREAD_BYTES, size(most) // 2)
    if asked := os.getenv(_MEMORY, "").strip():
        try:
            limit = int(size(asked))
        except ValueError:
            limit = 0
        if limit < 64_000_000:
            raise UsageError(f"{_MEMORY} is '{asked}': give a size of 64MB or more, such as 8GB")
    threads = max(min(cores, limit // _THREAD_BYTES), 1)
    connection.execute(f"SET memory_limit = '{limit}B'; SET threads = {threads}")


def view_files(names: Iterable[str]) -> dict[str, str]:
    """The text of these files of `sql/views`, each after those that its header says it needs."""
    texts: dict[str, str] = {}
    for name in names:
        text = (SQL / "views" / f"{name}.sql").read_text("utf-8")
        texts |= view_files(" ".join(_NEEDS.findall(text)).split()) | {name: text}
    return texts


def _table_rows(
    connection: Connection, corpus: CorpusFolder, snapshot: CorpusSnapshot, table: str
) -> Relation:
    """With all that an earlier format lacks."""
    bundles = snapshot.bundles
    if snapshot.must_compute(table):
        return connection.from_arrow(_Stream(partial(corpus.computed, snapshot, table, bundles)))
    if paths := [glob.escape(bundle[table]) for bundle in bundles if table in bundle]:
        rows = connection.read_parquet(paths, hive_partitioning=False)
    else:
        rows = connection.from_arrow(snapshot.schema(table).empty_table())
    if lacking := snapshot.lacking(table):
        types = connection.from_arrow(tables()[table].schema.empty_table())
        added = (f"({c.sql})::{types[c.name].types[0]} AS {c.name}" for c in lacking)
        return rows.select(", ".join(["*", *added]))
    return rows


class _Stream:
    """DuckDB asks it for a new stream of rows each time that a query scans it."""

    def __init__(self, begin: Callable[[], pa.RecordBatchReader]) -> None:
        self._begin = begin

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._begin().__arrow_c_stream__(requested_schema)


@contextmanager
def explained(corpus: CorpusFolder | None = None) -> Iterator[None]:
    """Turn DuckDB's errors into the user's. Their messages can quote the corpus.

    With `corpus`, a failure while its files were replaced is a `CorpusChanged`.
    """
    before = corpus.snapshot() if corpus else None
    try:
        try:
            yield
        except duckdb.Error as error:
            lines = (printable(line) for line in str(error).splitlines() if line.strip())
            if isinstance(error, duckdb.OutOfMemoryException):
                raise ArcmillError(f"{next(lines)}\nRaise the limit, as in {_MEMORY}=8GB") from None
            kind = UsageError if isinstance(error, _WRONG_QUERY) else ArcmillError
            raise kind("\n".join(lines)) from None
    except (UsageError, CorpusChanged):
        raise
    except (ArcmillError, FileNotFoundError):
        if corpus is None or corpus.snapshot() == before:
            raise
        raise CorpusChanged(
            f"another command replaced files of {corpus.storage.url} while they were read: "
            "run this again"
        ) from None


def restarting(corpus: CorpusFolder, read: Callable[[], Result]) -> Result:
    """What `read` gives. It is begun again when a writer takes its files away."""
    for _ in range(_RESTARTS):
        with suppress(CorpusChanged), explained(corpus):
            return read()
    with explained(corpus):
        return read()


def quote_name(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def quote_text(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
