"""Keeps deleted records out when other options, such as --html, give them another text."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arcmill.corpus.format.deleted import DELETED, IDENTITY, read_deleted
from arcmill.corpus.format.hashes import id_hashes, loose_hashes, text_hashes
from arcmill.corpus.format.ledger import Ledger
from arcmill.corpus.format.shards import Piece
from arcmill.corpus.job import AT_FIRST, Job
from arcmill.corpus.plan.partitions import Mapper, each
from arcmill.inputs.options import ReadOptions
from arcmill.inputs.records import Counts, Interpreter, batches
from arcmill.inputs.sources import KEYS_PER_SOURCE, Source, SourceError

# These decide what a record is. Under others, a position is another record's.
_FRAMING = ("documents", "columns", "quotes")
_UNFILTERED = {"where": (), "sample": 1, "languages": (), "keep": ()}


def remember_other_texts(
    ledger: Ledger, mapper: Mapper, job: Job, pending: Iterable[Piece]
) -> None:
    """Adds a deleted document to the list once more, under its key, as this run would read it."""
    known = ledger.manifest.options_by_id
    entries = ((piece.source, ledger.register[piece.source.number]) for piece in pending)
    reread = [
        (source, ReadOptions.stored(AT_FIRST | known.get(entry.options_id, {})))
        for source, entry in entries
        if entry.deleted and entry.options_id not in job.options_by_id
    ]
    if not reread:
        return
    deleted = read_deleted(ledger)
    numbers = deleted["key"].to_numpy() // KEYS_PER_SOURCE
    calls = (
        (source, before, job.options, deleted.filter(numbers == source.number))
        for source, before in reread
        if all(getattr(before, name) == getattr(job.options, name) for name in _FRAMING)
    )
    if found := list(filter(len, each(mapper, "compare", _as_read_now, calls))):
        ledger.commit(lists={DELETED: pa.concat_tables([deleted, *found])})


def _as_read_now(
    source: Source, before: ReadOptions, now: ReadOptions, deleted: pa.Table
) -> pa.Table:
    known = list(zip(*deleted.to_pydict().values(), strict=True))
    waiting: dict[tuple[str, str], list[int]] = {}
    for key, *identity in sorted(known):
        waiting.setdefault((identity[0], identity[1]), []).append(key)
    hashes, keys, found = deleted["hash"].combine_chunks(), dict[int, int](), list[Any]()
    # Whoever reads the file next reports its fault.
    with suppress(SourceError):
        for rows in _records(source, before):
            for own in (text_hashes(rows["text"]), loose_hashes(rows["text"])):
                near = pc.is_in(own, hashes)
                columns = (
                    c.filter(near).to_pylist() for c in (rows["position"], id_hashes(rows), own)
                )
                for position, *identity in zip(*columns, strict=True):
                    if twins := waiting.get((identity[0], identity[1])):
                        keys[position] = twins.pop(0)
        for rows in _records(source, now) if keys else ():
            rows = rows.filter(np.isin(rows["position"], list(keys)))
            columns = (
                c.to_pylist()
                for c in (rows["position"], id_hashes(rows), text_hashes(rows["text"]))
            )
            found += (
                (keys[position], *identity) for position, *identity in zip(*columns, strict=True)
            )
    new = sorted(set(found) - set(known))
    return pa.Table.from_pylist(
        [dict(zip(IDENTITY.names, row, strict=True)) for row in new], IDENTITY
    )


def _records(source: Source, options: ReadOptions) -> Iterator[pa.RecordBatch]:
    """Also those that a filter leaves out, since a later run may have none."""
    options = options.model_copy(update=_UNFILTERED)
    records = Interpreter(options, detecting=False).read(source, None, Counts())
    return batches((record for record in records if not record.reason), options)
