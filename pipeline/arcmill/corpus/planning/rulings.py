"""Rules on a run's records before any is parsed: which keep a key, and which stay out.

That takes all of them at once, so the workers first survey their shards, and DuckDB, which can
spill to disk, compares the surveys with the corpus. So no ruling depends on the order of work.
"""

import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa

from arcmill.corpus.inputs.sources import KEYS_PER_SOURCE, Source
from arcmill.corpus.ledger.commits import Ledger
from arcmill.corpus.ledger.deleted import (
    IDENTITY,
    LISTS,
    SURVEYED,
    identities,
    read_deleted,
    take_out,
)
from arcmill.corpus.ledger.draft import Draft
from arcmill.corpus.ledger.hashes import loose_hashes_by_key, text_hashes
from arcmill.corpus.ledger.parts import read_batches, rows_of
from arcmill.corpus.ledger.rewriting import bundles_holding
from arcmill.corpus.ledger.shards import RULINGS, SURVEY, Shard, short_digest, work_file
from arcmill.corpus.options import ParseOptions
from arcmill.corpus.planning.rules import RULES
from arcmill.corpus.tables.manifest import Bundle
from arcmill.corpus.tables.schema import provenance_columns

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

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
_LEAVING = "SELECT source, cause, count(*) FROM leaving GROUP BY ALL"
_FOREBEARS = f"""
    CREATE TABLE forebears AS SELECT heir, former.* FROM former
    JOIN (SELECT unnest(?::BIGINT[]) AS source, unnest(?::BIGINT[]) AS heir)
        ON source = key // {KEYS_PER_SOURCE}
"""
# A document of format 1 has only a loose hash, which a later one's must be compared with.
_LOOSEN = """
    UPDATE held SET hash = loose.hash FROM loose
    WHERE held.key = loose.key AND loose.hash IN (SELECT hash FROM held)
"""
_DUPLICATES = """
    CREATE TABLE duplicates AS SELECT key, first
    FROM held JOIN (SELECT hash, min(key) AS first FROM held GROUP BY hash) USING (hash)
    WHERE key != first
"""
_DUPLICATES_LEANING = f"""
    SELECT DISTINCT key // {KEYS_PER_SOURCE} AS source, first // {KEYS_PER_SOURCE} AS holder
    FROM duplicates WHERE source != holder
"""


class Rulings(NamedTuple):
    shards: list[Shard]
    # The sources that are about to lose a text.
    losing: set[int]
    # By source, its documents that are to go: those that were `moved`, `edited` and `lost`.
    leaving: dict[int, Counter[str]]


def rule(ledger: Ledger, shards: Sequence[Shard], options: ParseOptions) -> Rulings:
    """For shards that were surveyed."""
    with _database() as database:
        _load(database, ledger, shards, options)
        database.execute(RULES)
        leans: dict[int, tuple[int, ...]] = defaultdict(tuple)
        for source, holder in database.execute(_LEANING).fetchall():
            leans[source] += (holder,)
        leaving: dict[int, Counter[str]] = defaultdict(Counter)
        for source, cause, count in database.execute(_LEAVING).fetchall():
            leaving[source][cause] = count
        unusual = database.execute(f"SELECT DISTINCT shard FROM ruled WHERE {_UNUSUAL}").fetchall()
        ruled = [_with_removals(shard, leaving) for shard in shards]
        for (index,) in unusual:
            query = f"SELECT key, new_key, fate FROM ruled WHERE shard = {index} AND {_UNUSUAL}"
            rows = database.sql(f"{query} ORDER BY key").to_arrow_table()
            ruled[index] = _with_rulings(ledger, ruled[index], rows, leans)
        losing = {source for (source,) in database.execute(_LOSING).fetchall()}
        return Rulings(ruled, losing, dict(leaving))


def drop_duplicates(ledger: Ledger) -> int:
    """Take out the stored documents whose text an earlier one has, and say how many went."""
    if not ledger.manifest.documents_by_model():
        return 0
    with _database() as database:
        _create(database, "held", IDENTITY.remove(1), _text_hashes(ledger, ledger.manifest.bundles))
        if ledger.manifest.loose:
            _create(database, "loose", IDENTITY.remove(1), _loose_hashes(ledger))
            database.execute(_LOOSEN)
        database.execute(_DUPLICATES)
        keys = database.execute("SELECT key FROM duplicates ORDER BY key").fetchnumpy()["key"]
        for source, holder in database.execute(_DUPLICATES_LEANING).fetchall():
            origin = ledger.register[source]
            ledger.register.put(origin._replace(leans_on=sorted({*origin.leans_on, holder})))
    if len(keys):
        ledger.commit(*take_out(ledger, np.asarray(keys), "duplicates"))
    return len(keys)


@contextmanager
def _database() -> Iterator["DuckDBPyConnection"]:
    # Most runs need no rulings, and are spared this import.
    import duckdb

    with tempfile.TemporaryDirectory(prefix="arcmill-") as spill:
        config: dict[str, str | bool | int | float | list[str]] = {
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "temp_directory": spill,
            "memory_limit": "1GB",
            "threads": 1,
        }
        with duckdb.connect(config=config) as database:
            yield database.execute("SET enable_progress_bar = false")


def _create(
    database: "DuckDBPyConnection",
    name: str,
    schema: pa.Schema,
    batches: Iterable[pa.RecordBatch],
) -> None:
    # Not one stream, since DuckDB would hide an error of the storage within one of its own.
    database.from_arrow(pa.Table.from_batches([], schema)).create(name)
    for rows in _gathered(batches):
        database.from_arrow(rows).insert_into(name)


def _load(
    database: "DuckDBPyConnection", ledger: Ledger, shards: Sequence[Shard], options: ParseOptions
) -> None:
    table, manifest, register = partial(_create, database), ledger.manifest, ledger.register
    pieces = {piece.source.number: piece for shard in shards for piece in shard.pieces}
    replaced = {number for number, piece in pieces.items() if piece.replaces}
    sources = {
        "source": pa.array(pieces.keys(), pa.int64()),
        "in_place": [piece.in_place for piece in pieces.values()],
        "replaces": [piece.replaces for piece in pieces.values()],
        "top": [register[number].top for number in pieces],
        "renamed": [register[number].renamed for number in pieces],
        "whole": [is_one_document(piece.source, options) for piece in pieces.values()],
    }
    database.from_arrow(pa.table(sources)).create("sources")
    database.execute("SET VARIABLE dedup = ?", [options.dedup])
    database.execute("SET VARIABLE no_id = ?", text_hashes(pa.array([""])).to_pylist())
    seen = (
        batch.append_column("shard", pa.repeat(index, len(batch)))
        for index, shard in enumerate(shards)
        for batch in read_batches(ledger.storage, work_file(shard.name, SURVEY))
    )
    table("seen", SURVEYED.append(pa.field("shard", pa.int64())), seen)
    for name, schema in LISTS.items():
        table(name, schema, read_deleted(ledger, name).to_batches())
    table("live", IDENTITY, _identities(ledger, replaced))

    by_path = {piece.source.path: number for number, piece in pieces.items()}
    heirs = {o.number: by_path[o.path] for o in register.retired() if o.path in by_path}
    table("former", IDENTITY, _identities(ledger, heirs))
    database.execute(_FOREBEARS, [list(heirs), list(heirs.values())])

    bundles = manifest.bundles if options.dedup else ()
    table("elsewhere", IDENTITY.remove(1), _text_hashes(ledger, bundles))
    leaving = [*replaced, *(origin.number for origin in register.in_state("obsolete"))]
    gone = f"key // {KEYS_PER_SOURCE} IN (SELECT unnest(?::BIGINT[]))"
    database.execute(f"DELETE FROM elsewhere WHERE {gone}", [leaving])


def is_one_document(source: Source, options: ParseOptions) -> bool:
    return source.format == "text" and options.documents == "file"


def _identities(ledger: Ledger, sources: Iterable[int]) -> Iterator[pa.RecordBatch]:
    for bundle in bundles_holding(ledger.manifest, sources):
        yield from identities(ledger, bundle).to_batches()


def _text_hashes(ledger: Ledger, bundles: Iterable[Bundle]) -> Iterator[pa.RecordBatch]:
    columns = ["doc_key", provenance_columns(ledger.manifest.kept)["text_hash"]]
    for bundle in bundles:
        for batch in rows_of(ledger.storage, bundle, "documents", columns):
            yield batch.rename_columns(["key", "hash"])


def _loose_hashes(ledger: Ledger) -> Iterator[pa.RecordBatch]:
    for bundle in ledger.manifest.bundles:
        hashes = loose_hashes_by_key(
            rows_of(ledger.storage, bundle, "sentences", ["doc_key", "text"])
        )
        yield pa.record_batch([list(hashes), list(hashes.values())], IDENTITY.remove(1))


def _with_removals(shard: Shard, leaving: Mapping[int, Counter[str]]) -> Shard:
    counts = (leaving.get(piece.source.number, Counter()).total() for piece in shard.pieces)
    pieces = (p._replace(removes=count) for p, count in zip(shard.pieces, counts, strict=True))
    return shard.model_copy(update={"pieces": tuple(pieces)})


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
