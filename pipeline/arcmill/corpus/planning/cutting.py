"""Cuts a large file into shards: as ranges if it can be read from the middle, else as copies."""

from collections.abc import Collection, Iterator
from itertools import chain, count

from arcmill.corpus.inputs.readers import reader_class
from arcmill.corpus.inputs.records import Counts, Interpreter, batches, take_records
from arcmill.corpus.inputs.sources import Source, SourceError, open_source
from arcmill.corpus.inputs.tally import Tally
from arcmill.corpus.job import Job
from arcmill.corpus.ledger.draft import Draft
from arcmill.corpus.ledger.shards import Piece, Shard, shard_name, weight_of, work_file
from arcmill.storage.folders import Storage

RECORDS = "records.parquet"


def cut(job: Job, source: Source, size: int, published: Collection[int]) -> list[Shard] | str:
    """The shards of about `size` bytes whose places are not `published`; or why there are none."""
    try:
        with open_source(source) as stream:
            spans = reader_class(source.format)(stream, job.options).spans(size)
        if spans is None:
            pieces = list(_copy(job, source, size, published))
        else:
            last = len(spans) - 1
            pieces = [Piece(source, i, i == last, size, span) for i, span in enumerate(spans)]
    except SourceError as error:
        return str(error)
    weight = weight_of(source) // len(pieces) + 1
    return [
        Shard(name=shard_name([piece], job.recipe), pieces=(piece,), weight=weight)
        for piece in pieces
        if piece.place not in published
    ]


def _copy(job: Job, source: Source, size: int, published: Collection[int]) -> Iterator[Piece]:
    storage, counts, before = Storage(job.out), Counts(), Tally()
    records = Interpreter(job.options).read(source, None, counts)
    ahead = next(records, None)
    for place in count():
        piece = Piece(source, place, cut_bytes=size)
        with Draft() as draft:
            for batch in batches(
                take_records(chain(filter(None, [ahead]), records), size), job.options
            ):
                draft.add(batch)
            after = counts.total()
            if (ahead := next(records, None)) is None:
                after = counts.total()
            if place not in published:
                draft.put(storage, work_file(shard_name([piece], job.recipe), RECORDS))
        tally = Tally(*(late - early for late, early in zip(after, before, strict=True)))
        yield piece._replace(last=ahead is None, tally=tally)
        if ahead is None:
            return
        before = after
