"""Stores each shard's judged records, with the keys that they get."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arcmill.corpus.format.claim import check_claim
from arcmill.corpus.format.ledger import Ledger
from arcmill.corpus.format.parts import Draft, runs_of
from arcmill.corpus.format.shards import (
    DECISIONS,
    UNCHANGED,
    Shard,
    short_digest,
    work_file,
)
from arcmill.corpus.plan.dedup_sql import (
    LAYOUTS,
)
from arcmill.corpus.plan.partitions import (
    SortedFile,
    read_sorted,
)
from arcmill.inputs.sources import KEYS_PER_SOURCE
from arcmill.storage.folders import Storage

if TYPE_CHECKING:
    pass


class _Task(NamedTuple):
    number: int
    shard: Shard
    rows: int
    # By source: the highest serial number that was given out before this shard's, and the sources
    # that hold the texts of its duplicates.
    tops: dict[int, int]
    holders: dict[int, tuple[int, ...]]


def decision_tasks(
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


def store_decisions(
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
