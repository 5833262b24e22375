"""Runs one partition of a step of `dedup_sql`, on a worker."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from arcmill.corpus.format.deleted import DELETED, DELETED_IDS
from arcmill.corpus.format.shards import (
    WORK,
)
from arcmill.corpus.plan.dedup_sql import (
    FIND_DUPLICATES,
    LAYOUTS,
    MACROS,
    Step,
)
from arcmill.corpus.plan.index import TEXTS, Index
from arcmill.corpus.plan.partitions import (
    EVERYTHING,
    Range,
    groups,
    placed,
    read_sorted,
    slots_of,
    write_sorted,
)
from arcmill.corpus.plan.surveys import (
    BATCH_ROWS,
    Tables,
    no_id,
)
from arcmill.storage.folders import Storage

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

# For each index, the table and the hashes that are looked up in it.
_LOOKED_UP = {
    TEXTS: ("matched", "hash", "loose"),
    DELETED: ("matched", "hash", "loose"),
    DELETED_IDS: ("named", "name"),
}


def compare(
    out: str,
    step: Step,
    dedup: bool,
    common: Tables,
    tables: Tables,
    indexes: Sequence[Index],
    within: Range,
) -> tuple[Tables, list[pa.Table]]:
    """One partition of a step."""
    storage = Storage(out)
    with _database() as database:
        database.execute(MACROS).execute("SET VARIABLE dedup = ?", [dedup])
        database.execute(f"SET VARIABLE no_id = '{no_id()}'::DECIMAL(38)")
        for name, files in (common | tables).items():
            schema, own = LAYOUTS[name].schema, EVERYTHING if name in common else within
            _create(database, name, schema, read_sorted(storage, files, schema, own))
        if "matched" in tables:
            # A source of which another shard could not be read is left out.
            database.execute(
                "DELETE FROM matched WHERE source_of(key) NOT IN (SELECT source FROM sources)"
            )
        for index in indexes:
            asked = index.files and step != FIND_DUPLICATES
            wanted = _slots(database, *_LOOKED_UP[index.kind]) if asked else None
            _create(database, index.kind, index.schema, index.read(storage, within, wanted))
        database.execute(step.sql)
        outputs = {
            name: write_sorted(storage, WORK, _output(database, name)) for name in step.outputs
        }
        return outputs, [database.sql(query).to_arrow_table() for query in step.reports]


@contextmanager
def _database() -> Iterator["DuckDBPyConnection"]:
    # Most runs need no decisions, and are spared this import.
    import duckdb

    with tempfile.TemporaryDirectory(prefix="arcmill-") as spill:
        # One text may be most of the records, and its partition then spills.
        config: dict[str, str | bool | int | float | list[str]] = {
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "temp_directory": spill,
            "memory_limit": "512MB",
            "threads": 1,
        }
        with duckdb.connect(config=config) as database:
            yield database.execute("SET enable_progress_bar = false")


def _create(
    database: "DuckDBPyConnection", name: str, schema: pa.Schema, tables: Iterable[pa.Table]
) -> None:
    # Not one stream, since DuckDB would hide an error of the storage within one of its own.
    database.from_arrow(schema.empty_table()).create(name)
    for own in groups(filter(len, tables), len):
        database.from_arrow(pa.concat_tables(own).select(schema.names)).insert_into(name)


def _slots(database: "DuckDBPyConnection", table: str, *columns: str) -> np.ndarray:
    query = " UNION ".join(f"SELECT {c} FROM {table} WHERE {c} IS NOT NULL" for c in columns)
    return np.sort(slots_of(database.sql(query).to_arrow_table().column(0)))


def _output(database: "DuckDBPyConnection", name: str) -> Iterator[pa.Table]:
    layout = LAYOUTS[name]
    found = database.sql(f"SELECT {', '.join(layout.schema.names)} FROM {name}")
    for batch in found.to_arrow_reader(BATCH_ROWS):
        rows = pa.table(batch).cast(layout.schema)
        by_shard = layout.by == "shard"
        yield rows.append_column("slot", rows["shard"]) if by_shard else placed(rows, layout.by)
