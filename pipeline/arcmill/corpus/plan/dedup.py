"""Decides, before any record is parsed, which keep their keys and which are duplicates or deleted.

The workers survey their shards, by hashing each record. They then compare the hashes a partition at
a time, and hand tables on through the corpus's storage. The run itself sees only counts, and no
decision depends on the order of work or on the number of partitions.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa

from arcmill.corpus.format.change_log import REMOVED
from arcmill.corpus.format.deleted import DELETED, DELETED_IDS, take_out
from arcmill.corpus.format.faults import InputFault
from arcmill.corpus.format.ledger import Ledger
from arcmill.corpus.format.rewriting import bundles_holding
from arcmill.corpus.format.shards import (
    WORK,
    Shard,
)
from arcmill.corpus.job import Job
from arcmill.corpus.options import ParseOptions
from arcmill.corpus.plan.comparing import compare
from arcmill.corpus.plan.decisions import decision_tasks, store_decisions
from arcmill.corpus.plan.dedup_sql import (
    COMPARE_IDS,
    COMPARE_TEXTS,
    FIND_DUPLICATES,
    LAYOUTS,
    PAIR,
    Step,
)
from arcmill.corpus.plan.index import TEXTS, Index, current_index
from arcmill.corpus.plan.partitions import (
    BLOCK_ROWS,
    EVERYTHING,
    Mapper,
    each,
    gathered,
    groups,
    placed,
    ranges,
    rows_in,
    write_sorted,
)
from arcmill.corpus.plan.surveys import (
    Compared,
    Past,
    Survey,
    Tables,
    deleted_documents,
    laid_out,
    stored_documents,
    stored_loose_hashes,
    survey,
)
from arcmill.inputs.sources import Source

if TYPE_CHECKING:
    pass

# A task can look through this many rows of an index for each row that it can compare.
_LOOKED_THROUGH = 16


class Decisions(NamedTuple):
    shards: list[Shard]
    # The sources that are about to lose a text.
    losing: set[int]
    # By source, its documents that are to go: those that were `moved`, `edited` and `lost`.
    leaving: dict[int, Counter[str]]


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
    tasks = groups(decision_tasks(ledger, decided, judged, holders), lambda task: task.rows)
    calls = ((job.out, job.claim, comparison.tables["judged"], own) for own in tasks)
    for number, shard in chain.from_iterable(each(mapper, "decide", store_decisions, calls)):
        decided[number] = shard
    decided = [shard for shard in decided if shard.pieces]
    return Decisions(decided, {source for (source,) in losing}, dict(leaving))


def drop_duplicates(ledger: Ledger, mapper: Mapper) -> int:
    """Take out the stored documents whose text an earlier one has, and say how many went."""
    comparison, manifest = _Comparison(ledger, mapper, True), ledger.manifest
    if manifest.loose:
        bundles = groups(manifest.bundles, lambda bundle: bundle.rows("sentences"))
        calls = ((ledger.storage.url, own) for own in bundles)
        for tables in each(mapper, "survey", stored_loose_hashes, calls):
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
            rows = placed(laid_out(name, own), "source")
            self.add({name: write_sorted(ledger.storage, WORK, [rows])})

        reused = {entry.number: entry.path for entry in register.retired()}
        by_path = {piece.source.path: number for number, piece in pieces.items()} if reused else {}
        successors = {number: by_path[path] for number, path in reused.items() if path in by_path}
        past = Past(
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
        found = each(self._mapper, "survey", stored_documents, calls)
        if with_past and (deleted := manifest.lists.get(DELETED)):
            found += each(
                self._mapper, "survey", deleted_documents, [(past, deleted, list(with_past))]
            )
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
        results = each(self._mapper, step.title, compare, calls)
        for outputs, _ in results:
            self.add(outputs)
        storage.remove(file.name for files in tables.values() for file in files)
        return list(map(pa.concat_tables, zip(*(reports for _, reports in results), strict=True)))


def _tuples(rows: pa.Table) -> list[tuple[Any, ...]]:
    return list(zip(*(column.to_pylist() for column in rows.columns), strict=True))


def _with_removals(shard: Shard, leaving: Mapping[int, Counter[str]]) -> Shard:
    pieces = (
        piece._replace(removes=leaving[number].total()) if number in leaving else piece
        for piece in shard.pieces
        for number in [piece.source.number]
    )
    return shard.model_copy(update={"pieces": tuple(pieces)})
