"""Decides, before any record is parsed, which keep their keys and which are duplicates or deleted.

The workers survey their shards, by hashing each record. They then compare the hashes a partition at
a time, and hand tables on through the corpus's storage. The run itself sees only counts, and no
decision depends on the order of work or on the number of partitions.
"""

import hashlib
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arcmill.corpus.format.change_log import REMOVED
from arcmill.corpus.format.claim import check_claim
from arcmill.corpus.format.deleted import DELETED, DELETED_IDS, IDENTITY, take_out
from arcmill.corpus.format.faults import InputFault
from arcmill.corpus.format.hashes import (
    id_hashes,
    loose_hashes,
    loose_hashes_by_key,
    name_hashes,
    text_hashes,
)
from arcmill.corpus.format.ledger import Ledger
from arcmill.corpus.format.manifest import Bundle, StoredPart, stored_rows
from arcmill.corpus.format.parts import Draft, rows_of, runs_of
from arcmill.corpus.format.rewriting import bundles_holding
from arcmill.corpus.format.shards import (
    DECISIONS,
    UNCHANGED,
    WORK,
    Shard,
    short_digest,
    work_file,
)
from arcmill.corpus.format.tables import columns_of, in_schema, provenance_columns
from arcmill.corpus.job import Job
from arcmill.corpus.options import ParseOptions
from arcmill.corpus.plan.dedup_sql import (
    COMPARE_IDS,
    COMPARE_TEXTS,
    FIND_DUPLICATES,
    LAYOUTS,
    MACROS,
    PAIR,
    Step,
)
from arcmill.corpus.plan.index import TEXTS, Index, current_index
from arcmill.corpus.plan.partitions import (
    BLOCK_ROWS,
    EVERYTHING,
    Mapper,
    Range,
    SortedFile,
    as_numbers,
    each,
    gathered,
    groups,
    placed,
    ranges,
    read_sorted,
    rows_in,
    slots_of,
    write_sorted,
)
from arcmill.corpus.worker.reading import ShardReader
from arcmill.inputs.sources import KEYS_PER_SOURCE, Source, SourceError
from arcmill.storage.folders import Storage

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

Tables = dict[str, list[SortedFile]]
# A task can look through this many rows of an index for each row that it can compare.
_LOOKED_THROUGH = 16
_BATCH_ROWS = 100_000
# For each index, the table and the hashes that are looked up in it.
_LOOKED_UP = {
    TEXTS: ("matched", "hash", "loose"),
    DELETED: ("matched", "hash", "loose"),
    DELETED_IDS: ("named", "name"),
}


class Decisions(NamedTuple):
    shards: list[Shard]
    # The sources that are about to lose a text.
    losing: set[int]
    # By source, its documents that are to go: those that were `moved`, `edited` and `lost`.
    leaving: dict[int, Counter[str]]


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
            columns["own"] = pc.not_equal(columns["id"], _no_id())
            found["named"].append(placed(_table("named", columns), "name"))
        if (past := np.isin(sources, list(scope.with_past))).any():
            names = ["language", *(kept[name] for name in sorted(kept))]
            columns["metadata"] = _metadata_hashes([records[name] for name in names])
            found["seen"].append(_for_pairing(_table("seen", columns).filter(past), in_place))
        found["matched"].append(placed(_table("matched", columns).filter(~past), "hash"))
    check_claim(storage := Storage(job.out), job.claim)
    tables = {name: write_sorted(storage, WORK, rows) for name, rows in found.items()}
    return Survey(tables, dict(counts), [])


def surveyed(
    ledger: Ledger, mapper: Mapper, job: Job, shards: Sequence[Shard]
) -> tuple[Decisions, list[InputFault]]:
    """The shards lose the sources that could not be read: no record may go in unchecked."""
    ids = ledger.manifest.lists.get(DELETED_IDS)
    scope = Compared(ledger.manifest.loose, bool(ids and ids.rows))
    calls = (
        (job, shard, number, scope._replace(with_past=frozenset(_with_past(ledger, shard))))
        for number, shard in enumerate(shards)
    )
    surveys: list[Survey] = each(mapper, "survey", survey, calls)
    failed = {
        piece.source.number
        for shard, own in zip(shards, surveys, strict=True)
        for piece in shard.pieces
        if piece.source.number not in own.records
    }
    left = [
        shard.model_copy(
            update={"pieces": tuple(p for p in shard.pieces if p.source.number not in failed)}
        )
        for shard in shards
    ]
    faults = [fault for own in surveys for fault in own.faults]
    return decide(ledger, mapper, job, left, surveys), faults


def decide(
    ledger: Ledger, mapper: Mapper, job: Job, shards: Sequence[Shard], surveys: Sequence[Survey]
) -> Decisions:
    if not any(shard.pieces for shard in shards):
        return Decisions([], set(), {})
    comparison = _Comparison(ledger, mapper, job.options.dedup)
    for own in surveys:
        comparison.add(own.tables)
    records = Counter[int]()
    for own in surveys:
        records.update(own.records)
    comparison.describe(job, shards, records)
    if comparison.size("seen", "earlier"):
        comparison.run(PAIR, "seen earlier")
    if comparison.size("named", "unmatched_ids"):
        names = current_index(ledger, mapper, DELETED_IDS)
        comparison.run(COMPARE_IDS, "named fresh_ids unmatched_ids", names)
    texts = current_index(ledger, mapper, TEXTS) if job.options.dedup else Index(TEXTS)
    indexes = texts, current_index(ledger, mapper, DELETED)
    inputs = "matched former barred edited predecessors"
    depending, going, losing, judged = map(_tuples, comparison.run(COMPARE_TEXTS, inputs, *indexes))

    holders: dict[int, tuple[int, ...]] = defaultdict(tuple)
    for source, holder in sorted(set(depending)):
        holders[source] += (holder,)
    leaving: dict[int, Counter[str]] = defaultdict(Counter)
    for source, cause, count in going:
        leaving[source][cause] += count
    decided = [_with_removals(shard, leaving) for shard in shards]
    tasks = groups(_tasks(ledger, decided, judged, holders), lambda task: task.rows)
    calls = ((job.out, job.claim, comparison.tables["judged"], own) for own in tasks)
    for number, shard in chain.from_iterable(each(mapper, "decide", _store_decisions, calls)):
        decided[number] = shard
    decided = [shard for shard in decided if shard.pieces]
    return Decisions(decided, {source for (source,) in losing}, dict(leaving))


def drop_duplicates(ledger: Ledger, mapper: Mapper) -> int:
    """Take out the stored documents whose text an earlier one has, and say how many went."""
    comparison, manifest = _Comparison(ledger, mapper, True), ledger.manifest
    if manifest.loose:
        bundles = groups(manifest.bundles, lambda bundle: bundle.rows("sentences"))
        calls = ((ledger.storage.url, own) for own in bundles)
        for tables in each(mapper, "survey", _loose_hashes, calls):
            comparison.add(tables)
    found, depending = comparison.run(
        FIND_DUPLICATES, "loose", current_index(ledger, mapper, TEXTS)
    )
    for source, holder in set(_tuples(depending)):
        entry = ledger.register[source]
        ledger.register.put(entry._replace(depends_on=sorted({*entry.depends_on, holder})))
    if len(found):
        keys = np.sort(found["key"].to_numpy())
        ledger.commit(*take_out(ledger, keys, "duplicates"), logged=[(REMOVED, pa.array(keys))])
    return len(found)


def is_one_document(source: Source, options: ParseOptions) -> bool:
    plain = source.format == "text" and options.documents == "file"
    return plain or source.format in ("html", "markdown")


def _with_past(ledger: Ledger, shard: Shard) -> Iterator[int]:
    """What was appended to a source has none."""
    entries = (ledger.register[piece.source.number] for piece in shard.pieces if not piece.after)
    return (entry.number for entry in entries if entry.top or entry.state != "new")


class _Comparison:
    def __init__(self, ledger: Ledger, mapper: Mapper, dedup: bool) -> None:
        self._ledger, self._mapper, self._dedup = ledger, mapper, dedup
        self.tables: Tables = defaultdict(list)

    def add(self, tables: Tables) -> None:
        for name, files in tables.items():
            self.tables[name] += files

    def size(self, *names: str) -> int:
        return sum(rows_in(self.tables[name]) for name in names)

    def describe(self, job: Job, shards: Sequence[Shard], records: Mapping[int, int]) -> None:
        """Adds the sources, and what they and the earlier files at their paths have had."""
        ledger, manifest, register = self._ledger, self._ledger.manifest, self._ledger.register
        pieces = {piece.source.number: piece for shard in shards for piece in shard.pieces}
        with_past = {number for shard in shards for number in _with_past(ledger, shard)}
        replaced = {number for number, piece in pieces.items() if piece.supersedes}
        obsolete = [entry.number for entry in register.in_state("obsolete")]
        columns = {
            "source": pa.array(pieces.keys(), pa.int64()),
            "in_place": pa.array(piece.in_place for piece in pieces.values()),
            "reuses": pa.array(piece.reuses for piece in pieces.values()),
            "renamed": pa.array(register[number].renamed for number in pieces),
            # A text file may turn out to be a table.
            "whole": pa.array(
                is_one_document(p.source, job.options) and records[n] <= 1 and not p.after
                for n, p in pieces.items()
            ),
        }
        going = {"source": pa.array([*replaced, *obsolete], pa.int64())}
        for name, own in (("sources", columns), ("going", going)):
            rows = placed(_table(name, own), "source")
            self.add({name: write_sorted(ledger.storage, WORK, [rows])})

        reused = {entry.number: entry.path for entry in register.retired()}
        by_path = {piece.source.path: number for number, piece in pieces.items()} if reused else {}
        successors = {number: by_path[path] for number, path in reused.items() if path in by_path}
        past = _Past(
            job.out,
            manifest.kept,
            sorted(field.column for field in job.options.kept_fields),
            [number for number in with_past if pieces[number].in_place],
        )
        bundles = bundles_holding(manifest, replaced | successors.keys())
        calls = [
            (past, own, list(replaced), successors)
            for own in groups(bundles, lambda bundle: bundle.rows("documents"))
        ]
        found = each(self._mapper, "survey", _stored_documents, calls)
        if with_past and (deleted := manifest.lists.get(DELETED)):
            found += each(self._mapper, "survey", _deleted, [(past, deleted, list(with_past))])
        for tables in found:
            self.add(tables)

    def run(self, step: Step, inputs: str, *indexes: Index) -> list[pa.Table]:
        """Gives its reports."""
        storage, names = self._ledger.storage, inputs.split()
        rows, indexed = self.size(*names), sum(rows_in(index.files) for index in indexes)
        if step == FIND_DUPLICATES:
            rows += indexed
        rows = max(rows, min(indexed, rows * BLOCK_ROWS) // _LOOKED_THROUGH)
        # A record's loose hash would lie in another partition than its exact one.
        partitions = [EVERYTHING] if self._ledger.manifest.loose else ranges(rows)
        tables = {
            name: gathered(
                self._mapper, storage, WORK, self.tables.pop(name, []), LAYOUTS[name].schema
            )
            for name in names
        }
        common = {name: self.tables[name] for name in ("sources", "going")}
        calls = (
            (storage.url, step, self._dedup, common, tables, indexes, own) for own in partitions
        )
        results = each(self._mapper, step.title, _compare, calls)
        for outputs, _ in results:
            self.add(outputs)
        storage.remove(file.name for files in tables.values() for file in files)
        return list(map(pa.concat_tables, zip(*(reports for _, reports in results), strict=True)))


def _compare(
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
        database.execute(f"SET VARIABLE no_id = '{_no_id()}'::DECIMAL(38)")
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
    for batch in found.to_arrow_reader(_BATCH_ROWS):
        rows = pa.table(batch).cast(layout.schema)
        by_shard = layout.by == "shard"
        yield rows.append_column("slot", rows["shard"]) if by_shard else placed(rows, layout.by)


def _tuples(rows: pa.Table) -> list[tuple[Any, ...]]:
    return list(zip(*(column.to_pylist() for column in rows.columns), strict=True))


def _table(name: str, columns: Mapping[str, pa.Array]) -> pa.Table:
    return pa.table(in_schema(columns, LAYOUTS[name].schema))


def _no_id() -> pa.Scalar:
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


class _Past(NamedTuple):
    out: str
    # The corpus's kept columns, and those of this run.
    kept: dict[str, str]
    compared: list[str]
    in_place: list[int]


def _stored_documents(
    past: _Past, bundles: list[Bundle], replaced: list[int], successors: Mapping[int, int]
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
            earlier = _table("earlier", columns).filter(np.isin(sources, replaced))
            found["earlier"].append(_for_pairing(earlier, past.in_place))
            followed = _table("predecessors", columns).filter(columns["successor"].is_valid())
            found["predecessors"].append(placed(followed, "hash"))
    return {name: write_sorted(storage, WORK, rows) for name, rows in found.items()}


def _deleted(past: _Past, stored: StoredPart, sources: list[int]) -> Tables:
    def earlier(rows: pa.RecordBatch) -> pa.Table:
        columns = {name: as_numbers(rows[name]) for name in ("id", "hash")}
        columns |= {"key": rows["key"], "dead": pa.repeat(True, len(rows))}
        return _for_pairing(_table("earlier", columns), past.in_place)

    rows = stored_rows(storage := Storage(past.out), stored, IDENTITY)
    rows = rows.filter(np.isin(rows["key"].to_numpy() // KEYS_PER_SOURCE, sources))
    return {
        "earlier": write_sorted(
            storage, WORK, map(earlier, filter(len, rows.to_batches(_BATCH_ROWS)))
        )
    }


def _loose_hashes(out: str, bundles: list[Bundle]) -> Tables:
    def hashed(bundle: Bundle) -> pa.Table:
        hashes = loose_hashes_by_key(rows_of(storage, bundle, "sentences", ["doc_key", "text"]))
        columns = {"key": pa.array(hashes), "hash": as_numbers(pa.array(hashes.values()))}
        return placed(_table("loose", columns), "hash")

    storage, with_text = Storage(out), (bundle for bundle in bundles if bundle.rows("sentences"))
    return {"loose": write_sorted(storage, WORK, map(hashed, with_text))}


def _with_removals(shard: Shard, leaving: Mapping[int, Counter[str]]) -> Shard:
    pieces = (
        piece._replace(removes=leaving[number].total()) if number in leaving else piece
        for piece in shard.pieces
        for number in [piece.source.number]
    )
    return shard.model_copy(update={"pieces": tuple(pieces)})


class _Task(NamedTuple):
    number: int
    shard: Shard
    rows: int
    # By source: the highest serial number that was given out before this shard's, and the sources
    # that hold the texts of its duplicates.
    tops: dict[int, int]
    holders: dict[int, tuple[int, ...]]


def _tasks(
    ledger: Ledger,
    shards: Sequence[Shard],
    judged: Iterable[tuple[int, int, int, int]],
    holders: Mapping[int, tuple[int, ...]],
) -> Iterator[_Task]:
    """For the shards that have judged records. A source's shards come in their order."""
    rows, numbered, given = Counter[int](), Counter[tuple[int, int]](), Counter[int]()
    for number, source, count, new in judged:
        rows[number] += count
        numbered[number, source] += new
    for number in sorted(rows):
        sources = [piece.source.number for piece in shards[number].pieces]
        tops = {n: ledger.register[n].top + given[n] for n in sources if numbered[number, n]}
        given.update({n: numbered[number, n] for n in tops})
        own = {n: holders[n] for n in sources if n in holders}
        yield _Task(number, shards[number], rows[number], tops, own)


def _store_decisions(
    out: str, claim: int, files: list[SortedFile], tasks: list[_Task]
) -> list[tuple[int, Shard]]:
    storage, within = Storage(out), (tasks[0].number, tasks[-1].number + 1)
    judged = pa.concat_tables(read_sorted(storage, files, LAYOUTS["judged"].schema, within))
    judged = judged.take(np.lexsort((judged["key"].to_numpy(), judged["shard"].to_numpy())))
    check_claim(storage, claim)
    decided, start = [], 0
    for task in tasks:
        rows = _decisions(
            judged.slice(start, task.rows).combine_chunks().to_batches()[0], task.tops
        )
        start += task.rows
        if len(rows):
            decided.append((task.number, shard := _with_decisions(task, rows)))
            with Draft() as draft:
                draft.add(rows)
                draft.put(storage, work_file(shard.stem, DECISIONS))
    return decided


def _decisions(judged: pa.RecordBatch, tops: Mapping[int, int]) -> pa.RecordBatch:
    """A new document has its position for a serial number, unless that one has been given out."""
    keys = judged["key"].to_numpy()
    given, new = (
        pc.coalesce(judged["old_key"], judged["key"]).to_numpy().copy(),
        np.flatnonzero(judged["numbered"]),
    )
    free = (
        source * KEYS_PER_SOURCE + tops[source] + np.arange(1, count + 1)
        for source, count in runs_of(keys[new] // KEYS_PER_SOURCE)
    )
    given[new] = np.maximum(keys[new], np.concatenate([keys[:0], *free]))
    rows = pa.record_batch({"key": keys, "new_key": given, "fate": judged["fate"]})
    return rows.filter(np.asarray(judged["fate"].is_valid()) | (given != keys))


def _with_decisions(task: _Task, rows: pa.RecordBatch) -> Shard:
    same = np.sort(rows["new_key"].filter(pc.equal(rows["fate"], UNCHANGED)))
    pieces, digest = [], hashlib.sha256()
    for piece in task.shard.pieces:
        number = piece.source.number
        first, end = np.searchsorted(
            same, np.array([number, number + 1]) * KEYS_PER_SOURCE
        ).tolist()
        if first < end:
            piece = piece._replace(
                unchanged=end - first, unchanged_keys=(int(same[first]), int(same[end - 1]))
            )
        pieces.append(piece._replace(depends_on=task.holders.get(number, ())))
    for column in (
        rows["key"],
        rows["new_key"],
        pc.index_in(rows["fate"], pa.array(["deleted", "duplicates", UNCHANGED, None])),
    ):
        digest.update(column.to_numpy())
    name = short_digest(repr([digest.hexdigest(), task.holders]))
    return task.shard.model_copy(update={"pieces": tuple(pieces), "decisions": name})
