"""The hashes of new records and of stored documents, as the tables that are compared."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arcmill.corpus.format.claim import check_claim
from arcmill.corpus.format.deleted import IDENTITY
from arcmill.corpus.format.faults import InputFault
from arcmill.corpus.format.hashes import (
    id_hashes,
    loose_hashes,
    loose_hashes_by_key,
    name_hashes,
    text_hashes,
)
from arcmill.corpus.format.manifest import Bundle, StoredPart, stored_rows
from arcmill.corpus.format.parts import rows_of, runs_of
from arcmill.corpus.format.shards import (
    WORK,
    Shard,
)
from arcmill.corpus.format.tables import columns_of, in_schema, provenance_columns
from arcmill.corpus.job import Job
from arcmill.corpus.plan.dedup_sql import (
    LAYOUTS,
)
from arcmill.corpus.plan.partitions import (
    SortedFile,
    as_numbers,
    placed,
    slots_of,
    write_sorted,
)
from arcmill.corpus.worker.reading import ShardReader
from arcmill.inputs.sources import KEYS_PER_SOURCE, SourceError
from arcmill.storage.folders import Storage

if TYPE_CHECKING:
    pass


Tables = dict[str, list[SortedFile]]
BATCH_ROWS = 100_000


class Survey(NamedTuple):
    tables: Tables
    # For each source that was read, the number of its records that are no rejects.
    records: dict[int, int]
    faults: list[InputFault]


class Compared(NamedTuple):
    """What a survey must know of the corpus."""

    loose: bool = False
    has_deleted_ids: bool = False
    # The sources whose records are paired with the documents that they have had.
    with_past: frozenset[int] = frozenset()


def survey(job: Job, shard: Shard, number: int, scope: Compared) -> Survey:
    """`number` is the shard's place among those that are decided on together."""
    reader = ShardReader(job, shard)
    while True:
        try:
            hashed = _hashed(job, shard, number, scope, (batch for batch, _ in reader))
            counts = {p.source.number: hashed.records.get(p.source.number, 0) for p in reader.read}
            return Survey(hashed.tables, counts, reader.failures)
        except SourceError as error:
            reader.leave_out(error)


def _hashed(
    job: Job, shard: Shard, number: int, scope: Compared, batches: Iterable[pa.RecordBatch]
) -> Survey:
    found, counts = defaultdict[str, list[pa.Table]](list), Counter[int]()
    in_place = [piece.source.number for piece in shard.pieces if piece.in_place]
    kept = {field.column: f"kept_{i}" for i, field in enumerate(job.options.kept_fields)}
    for batch in batches:
        if not len(records := batch.filter(pc.is_null(batch["reason"]))):
            continue
        sources, no = (
            records["doc_key"].to_numpy() // KEYS_PER_SOURCE,
            pa.repeat(False, len(records)),
        )
        counts.update(dict(runs_of(sources)))
        columns = {"key": records["doc_key"], "shard": pa.repeat(number, len(records))}
        columns |= {"dead": no, "unchanged": no, "id": as_numbers(id_hashes(records))}
        columns["hash"] = as_numbers(text_hashes(records["text"]))
        if scope.loose:
            columns["loose"] = as_numbers(loose_hashes(records["text"]))
        if scope.has_deleted_ids:
            columns["name"] = as_numbers(name_hashes(records["doc_id"]))
            columns["own"] = pc.not_equal(columns["id"], no_id())
            found["named"].append(placed(laid_out("named", columns), "name"))
        if (past := np.isin(sources, list(scope.with_past))).any():
            names = ["language", *(kept[name] for name in sorted(kept))]
            columns["metadata"] = _metadata_hashes([records[name] for name in names])
            found["seen"].append(_for_pairing(laid_out("seen", columns).filter(past), in_place))
        found["matched"].append(placed(laid_out("matched", columns).filter(~past), "hash"))
    check_claim(storage := Storage(job.out), job.claim)
    tables = {name: write_sorted(storage, WORK, rows) for name, rows in found.items()}
    return Survey(tables, dict(counts), [])


def laid_out(name: str, columns: Mapping[str, pa.Array]) -> pa.Table:
    return pa.table(in_schema(columns, LAYOUTS[name].schema))


def no_id() -> pa.Scalar:
    return as_numbers(text_hashes(pa.array([""])))[0]


def _metadata_hashes(columns: Sequence[pa.Array]) -> pa.Array:
    """Each value is led by its length, so that no two rows run together in the same way."""
    texts = [
        (c.cast(pa.int64()) if pa.types.is_timestamp(c.type) else c).cast("string") for c in columns
    ]
    parts = (part for text in texts for part in (pc.binary_length(text).cast("string"), text))
    return as_numbers(
        text_hashes(pc.binary_join_element_wise(*parts, ":", null_handling="replace"))
    )


def _for_pairing(rows: pa.Table, in_place: Sequence[int]) -> pa.Table:
    by_key = np.isin(rows["key"].to_numpy() // KEYS_PER_SOURCE, in_place)
    slots = np.where(by_key, slots_of(rows["key"]), slots_of(rows["hash"]))
    return rows.append_column("slot", pa.array(slots))


class Past(NamedTuple):
    out: str
    # The corpus's kept columns, and those of this run.
    kept: dict[str, str]
    compared: list[str]
    in_place: list[int]


def stored_documents(
    past: Past, bundles: list[Bundle], replaced: list[int], successors: Mapping[int, int]
) -> Tables:
    storage, own = Storage(past.out), provenance_columns(past.kept)
    described = [own["text_language"], *past.compared]
    names = ["doc_key", "doc_id", "source", "position", own["text_hash"], own["text_language"]]
    found = defaultdict[str, list[pa.Table]](list)
    retired, heirs = (
        pa.array(numbers, pa.int64()) for numbers in (successors, successors.values())
    )
    for bundle in bundles:
        for rows in rows_of(storage, bundle, "documents", [*names, *past.kept]):
            stored, sources = columns_of(rows), rows["doc_key"].to_numpy() // KEYS_PER_SOURCE
            columns = {
                "key": rows["doc_key"],
                "id": as_numbers(id_hashes(rows)),
                "hash": as_numbers(rows[own["text_hash"]]),
                "metadata": _metadata_hashes(
                    [stored.get(n, pa.nulls(len(rows))) for n in described]
                ),
                "dead": pa.repeat(False, len(rows)),
                "successor": heirs.take(pc.index_in(sources, retired)),
            }
            earlier = laid_out("earlier", columns).filter(np.isin(sources, replaced))
            found["earlier"].append(_for_pairing(earlier, past.in_place))
            followed = laid_out("predecessors", columns).filter(columns["successor"].is_valid())
            found["predecessors"].append(placed(followed, "hash"))
    return {name: write_sorted(storage, WORK, rows) for name, rows in found.items()}


def deleted_documents(past: Past, stored: StoredPart, sources: list[int]) -> Tables:
    def earlier(rows: pa.RecordBatch) -> pa.Table:
        columns = {name: as_numbers(rows[name]) for name in ("id", "hash")}
        columns |= {"key": rows["key"], "dead": pa.repeat(True, len(rows))}
        return _for_pairing(laid_out("earlier", columns), past.in_place)

    rows = stored_rows(storage := Storage(past.out), stored, IDENTITY)
    rows = rows.filter(np.isin(rows["key"].to_numpy() // KEYS_PER_SOURCE, sources))
    return {
        "earlier": write_sorted(
            storage, WORK, map(earlier, filter(len, rows.to_batches(BATCH_ROWS)))
        )
    }


def stored_loose_hashes(out: str, bundles: list[Bundle]) -> Tables:
    def hashed(bundle: Bundle) -> pa.Table:
        hashes = loose_hashes_by_key(rows_of(storage, bundle, "sentences", ["doc_key", "text"]))
        columns = {"key": pa.array(hashes), "hash": as_numbers(pa.array(hashes.values()))}
        return placed(laid_out("loose", columns), "hash")

    storage, with_text = Storage(out), (bundle for bundle in bundles if bundle.rows("sentences"))
    return {"loose": write_sorted(storage, WORK, map(hashed, with_text))}
