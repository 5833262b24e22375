"""Decides, before any record is parsed, which keep their keys and which are duplicates or deleted.

That takes all records at once. The workers first survey their shards, by hashing each record, and
DuckDB, which can spill to disk, compares the hashes with the corpus's. So no decision depends on
the order of work.
"""

import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arcmill.corpus.format.claim import check_claim
from arcmill.corpus.format.deleted import (
    IDENTITY,
    LISTS,
    SURVEYED,
    identities,
    read_deleted,
    take_out,
)
from arcmill.corpus.format.faults import InputFault
from arcmill.corpus.format.hashes import (
    id_hashes,
    loose_hashes,
    loose_hashes_by_key,
    name_hashes,
    text_hashes,
)
from arcmill.corpus.format.ledger import Ledger
from arcmill.corpus.format.manifest import Bundle
from arcmill.corpus.format.parts import Draft, read_batches, rows_of
from arcmill.corpus.format.rewriting import bundles_holding
from arcmill.corpus.format.shards import DECISIONS, SURVEY, Shard, short_digest, work_file
from arcmill.corpus.format.tables import provenance_columns
from arcmill.corpus.job import Job
from arcmill.corpus.options import ParseOptions
from arcmill.corpus.plan.dedup_sql import DECIDE
from arcmill.corpus.worker.reading import ShardReader
from arcmill.inputs.sources import KEYS_PER_SOURCE, Source, SourceError
from arcmill.storage.folders import Storage

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


def survey(job: Job, shard: Shard, loosely: bool) -> tuple[set[int], list[InputFault]]:
    """Gives the numbers of the sources that it read, and the faults of the others."""
    storage, reader = Storage(job.out), ShardReader(job, shard)
    while True:
        try:
            with Draft(SURVEYED) as draft:
                for batch, _ in reader:
                    records = batch.filter(pc.is_null(batch["reason"]))
                    texts = records["text"]
                    loose = loose_hashes(texts) if loosely else pa.nulls(len(texts), pa.string())
                    hashes = id_hashes(records), text_hashes(texts), loose
                    columns = [records["doc_key"], *hashes, name_hashes(records["doc_id"])]
                    draft.add(pa.record_batch(columns, SURVEYED))
                check_claim(storage, job.claim)
                draft.put(storage, work_file(shard.name, SURVEY))
            return {piece.source.number for piece in reader.read}, reader.failures
        except SourceError as error:
            reader.leave_out(error)


_UNUSUAL = "(fate IS NOT NULL OR new_key != key)"
_DEPENDING = """
    SELECT DISTINCT source, holder FROM decided
    WHERE fate = 'duplicates' AND holder NOT IN (0, source) ORDER BY ALL
"""
_LOSING = """
    SELECT DISTINCT source FROM earlier e SEMI JOIN (FROM sources WHERE replaces) USING (source)
    ANTI JOIN (SELECT source, unnest([hash, loose]) AS hash FROM decided WHERE fate IS NULL) r
        ON r.source = e.source AND r.hash = e.hash
    WHERE NOT dead
"""
_LEAVING = "SELECT source, cause, count(*) FROM leaving GROUP BY ALL"
_PREDECESSORS = f"""
    CREATE TABLE predecessors AS SELECT successor, former.* FROM former
    JOIN (SELECT unnest(?::BIGINT[]) AS source, unnest(?::BIGINT[]) AS successor)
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
_DUPLICATES_DEPENDING = f"""
    SELECT DISTINCT key // {KEYS_PER_SOURCE} AS source, first // {KEYS_PER_SOURCE} AS holder
    FROM duplicates WHERE source != holder
"""


class Decisions(NamedTuple):
    shards: list[Shard]
    # The sources that are about to lose a text.
    losing: set[int]
    # By source, its documents that are to go: those that were `moved`, `edited` and `lost`.
    leaving: dict[int, Counter[str]]


def decide(ledger: Ledger, shards: Sequence[Shard], options: ParseOptions) -> Decisions:
    """For shards that were surveyed."""
    with _database() as database:
        _load(database, ledger, shards, options)
        database.execute(DECIDE)
        holders: dict[int, tuple[int, ...]] = defaultdict(tuple)
        for source, holder in database.execute(_DEPENDING).fetchall():
            holders[source] += (holder,)
        leaving: dict[int, Counter[str]] = defaultdict(Counter)
        for source, cause, count in database.execute(_LEAVING).fetchall():
            leaving[source][cause] = count
        unusual = database.execute(
            f"SELECT DISTINCT shard FROM decided WHERE {_UNUSUAL}"
        ).fetchall()
        decided = [_with_removals(shard, leaving) for shard in shards]
        for (index,) in unusual:
            query = f"SELECT key, new_key, fate FROM decided WHERE shard = {index} AND {_UNUSUAL}"
            rows = database.sql(f"{query} ORDER BY key").to_arrow_table()
            decided[index] = _with_decisions(ledger, decided[index], rows, holders)
        losing = {source for (source,) in database.execute(_LOSING).fetchall()}
        return Decisions(decided, losing, dict(leaving))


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
        for source, holder in database.execute(_DUPLICATES_DEPENDING).fetchall():
            entry = ledger.register[source]
            ledger.register.put(entry._replace(depends_on=sorted({*entry.depends_on, holder})))
    if len(keys):
        ledger.commit(*take_out(ledger, np.asarray(keys), "duplicates"))
    return len(keys)


@contextmanager
def _database() -> Iterator["DuckDBPyConnection"]:
    # Most runs need no decisions, and are spared this import.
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
    successors = {o.number: by_path[o.path] for o in register.retired() if o.path in by_path}
    table("former", IDENTITY, _identities(ledger, successors))
    database.execute(_PREDECESSORS, [list(successors), list(successors.values())])

    bundles = manifest.bundles if options.dedup else ()
    table("elsewhere", IDENTITY.remove(1), _text_hashes(ledger, bundles))
    leaving = [*replaced, *(entry.number for entry in register.in_state("obsolete"))]
    gone = f"key // {KEYS_PER_SOURCE} IN (SELECT unnest(?::BIGINT[]))"
    database.execute(f"DELETE FROM elsewhere WHERE {gone}", [leaving])


def is_one_document(source: Source, options: ParseOptions) -> bool:
    plain = source.format == "text" and options.documents == "file"
    return plain or source.format in ("html", "markdown")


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


def _with_decisions(
    ledger: Ledger, shard: Shard, rows: pa.Table, holders: dict[int, tuple[int, ...]]
) -> Shard:
    pieces = tuple(
        piece._replace(depends_on=holders[piece.source.number]) for piece in shard.pieces
    )
    digest = short_digest(repr([rows.to_pydict(), [piece.depends_on for piece in pieces]]))
    shard = shard.model_copy(update={"pieces": pieces, "decisions": digest})
    with Draft() as draft:
        draft.add(rows.combine_chunks().to_batches()[0])
        draft.put(ledger.storage, work_file(shard.stem, DECISIONS))
    return shard
