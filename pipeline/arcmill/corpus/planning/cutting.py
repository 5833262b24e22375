"""Cuts a large file into shards: as ranges if it can be read from the middle, else as copies."""

from collections.abc import Collection, Iterator
from itertools import chain, count

from arcmill.corpus.inputs.reader import reader_class
from arcmill.corpus.inputs.records import Counts, Interpreter, Tally, batches, take_records
from arcmill.corpus.inputs.sources import SourceError, open_source, shown
from arcmill.corpus.job import Job
from arcmill.corpus.ledger.draft import Draft
from arcmill.corpus.ledger.faults import InputFault
from arcmill.corpus.ledger.hashes import fingerprint
from arcmill.corpus.ledger.shards import RECORDS, Piece, Shard, shard_name, weight_of, work_file
from arcmill.storage.folders import Storage


def cut(job: Job, whole: Piece, published: Collection[int]) -> list[Shard] | InputFault:
    """The shards of about `cut_bytes` whose places are not `published`; or why there are none."""
    source = whole.source
    try:
        whole = whole._replace(fingerprint=whole.fingerprint or fingerprint(source))
        with open_source(source) as stream:
            spans = reader_class(source.format)(stream, job.options).spans(whole.cut_bytes)
        if spans is None:
            pieces = list(_copy(job, whole, published))
        else:
            last = len(spans) - 1
            pieces = [whole._replace(place=i, last=i == last, span=s) for i, s in enumerate(spans)]
    except SourceError as error:
        return unreadable(error)
    weight = weight_of(source) // len(pieces) + 1
    return [
        Shard(name=shard_name([piece], job.recipe), pieces=(piece,), weight=weight)
        for piece in pieces
        if piece.place not in published
    ]


def unreadable(error: SourceError) -> InputFault:
    detail = f"{error.fault}: run the command again"
    return InputFault(source=shown(error.source.path), kind="unreadable", detail=detail)


def _copy(job: Job, whole: Piece, published: Collection[int]) -> Iterator[Piece]:
    storage, counts, before = Storage(job.out), Counts(), Tally()
    records = Interpreter(job.options, job.language).read(whole.source, None, counts)
    ahead = next(records, None)
    for place in count():
        piece = whole._replace(place=place)
        with Draft() as draft:
            own = take_records(chain(filter(None, [ahead]), records), whole.cut_bytes)
            for batch in batches(own, job.options):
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
