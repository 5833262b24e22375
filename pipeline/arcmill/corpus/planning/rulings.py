"""Rules on a run's records before any is parsed: which keep a key, and which stay out.

That takes all of them at once, so the workers first survey their shards, and DuckDB, which can
spill to disk, compares the surveys with the corpus. So no ruling depends on the order of work.
"""

import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import duckdb
import pyarrow as pa

from arcmill.corpus.ledger.commits import Ledger
from arcmill.corpus.ledger.deleted import IDENTITY, SURVEYED, identities, read_deleted
from arcmill.corpus.ledger.draft import Draft
from arcmill.corpus.ledger.parts import read_batches, rows_of
from arcmill.corpus.ledger.rewriting import bundles_holding
from arcmill.corpus.ledger.shards import RULINGS, SURVEY, Shard, short_digest, work_file
from arcmill.corpus.planning.rules import RULES
from arcmill.corpus.tables.schema import KEYS_PER_SOURCE, provenance_columns

_UNUSUAL = "(fate IS NOT NULL OR new_key != key)"
_LEANING = """
    SELECT DISTINCT source, holder FROM ruled
    WHERE fate = 'duplicates' AND holder NOT IN (0, source) ORDER BY ALL
"""
_LOSING = """
    SELECT DISTINCT source FROM earlier e SEMI JOIN (FROM sources WHERE replaces) USING (source)
    ANTI JOIN (SELECT source, unnest([hash, loose]) AS hash FROM ruled WHERE fate IS NULL) r
        ON r.source = e.source AND r.hash = e.hash
    WHERE NOT dead
"""


def rule(ledger: Ledger, shards: Sequence[Shard], dedup: bool) -> tuple[list[Shard], set[int]]:
    """The surveyed shards with their rulings, and the sources that are about to lose a text."""
    with tempfile.TemporaryDirectory(prefix="arcmill-") as spill, _database(spill) as database:
        _load(database, ledger, shards, dedup)
        database.execute(RULES)
        leans: dict[int, tuple[int, ...]] = defaultdict(tuple)
        for source, holder in database.execute(_LEANING).fetchall():
            leans[source] += (holder,)
        unusual = database.execute(f"SELECT DISTINCT shard FROM ruled WHERE {_UNUSUAL}").fetchall()
        ruled = list(shards)
        for (index,) in unusual:
            query = f"SELECT key, new_key, fate FROM ruled WHERE shard = {index} AND {_UNUSUAL}"
            rows = database.sql(f"{query} ORDER BY key").to_arrow_table()
            ruled[index] = _with_rulings(ledger, shards[index], rows, leans)
        return ruled, {source for (source,) in database.execute(_LOSING).fetchall()}


def _database(spill: str) -> duckdb.DuckDBPyConnection:
    config: dict[str, str | bool | int | float | list[str]] = {
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "temp_directory": spill,
        "memory_limit": "1GB",
        "threads": 1,
    }
    return duckdb.connect(config=config).execute("SET enable_progress_bar = false")


def _load(
    database: duckdb.DuckDBPyConnection, ledger: Ledger, shards: Sequence[Shard], dedup: bool
) -> None:
    def table(name: str, schema: pa.Schema, batches: Iterable[pa.RecordBatch]) -> None:
        # Not one stream, since DuckDB would hide an error of the storage within one of its own.
        database.from_arrow(pa.Table.from_batches([], schema)).create(name)
        for rows in _gathered(batches):
            database.from_arrow(rows).insert_into(name)

    storage, manifest = ledger.storage, ledger.manifest
    pieces = {piece.source.number: piece for shard in shards for piece in shard.pieces}
    replaced = {number for number, piece in pieces.items() if piece.replaces}
    sources = {
        "source": pa.array(pieces.keys(), pa.int64()),
        "in_place": [piece.in_place for piece in pieces.values()],
        "replaces": [piece.replaces for piece in pieces.values()],
        "top": [ledger.register[number].top for number in pieces],
    }
    database.from_arrow(pa.table(sources)).create("sources")
    database.execute("SET VARIABLE dedup = ?", [dedup])
    seen = (
        batch.append_column("shard", pa.repeat(index, len(batch)))
        for index, shard in enumerate(shards)
        for batch in read_batches(storage, work_file(shard.name, SURVEY))
    )
    table("seen", SURVEYED.append(pa.field("shard", pa.int64())), seen)
    table("deleted", IDENTITY, read_deleted(ledger).to_batches())
    live = (identities(ledger, bundle) for bundle in bundles_holding(manifest, replaced))
    table("live", IDENTITY, (batch for rows in live for batch in rows.to_batches()))

    columns = ["doc_key", provenance_columns(manifest.kept)["text_hash"]]
    held = (
        batch.rename_columns(["key", "hash"])
        for bundle in (manifest.bundles if dedup else ())
        for batch in rows_of(storage, bundle, "documents", columns)
    )
    table("elsewhere", IDENTITY.remove(1), held)
    leaving = [*replaced, *(origin.number for origin in ledger.register.in_state("obsolete"))]
    gone = f"key // {KEYS_PER_SOURCE} IN (SELECT unnest(?::BIGINT[]))"
    database.execute(f"DELETE FROM elsewhere WHERE {gone}", [leaving])


def _gathered(batches: Iterable[pa.RecordBatch], rows: int = 200_000) -> Iterator[pa.Table]:
    held, count = [], 0
    for batch in batches:
        held.append(batch)
        if (count := count + len(batch)) >= rows:
            yield pa.Table.from_batches(held)
            held, count = [], 0
    if held:
        yield pa.Table.from_batches(held)


def _with_rulings(
    ledger: Ledger, shard: Shard, rows: pa.Table, leans: dict[int, tuple[int, ...]]
) -> Shard:
    pieces = tuple(piece._replace(leans_on=leans[piece.source.number]) for piece in shard.pieces)
    digest = short_digest(repr([rows.to_pydict(), [piece.leans_on for piece in pieces]]))
    shard = shard.model_copy(update={"pieces": pieces, "rulings": digest})
    with Draft() as draft:
        draft.add(rows.combine_chunks().to_batches()[0])
        draft.put(ledger.storage, work_file(shard.stem, RULINGS))
    return shard
