"""A shard's records, in batches that one model parses, without those that the plan drops."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arcmill.corpus.format.faults import InputFault, unreadable
from arcmill.corpus.format.hashes import fingerprint
from arcmill.corpus.format.parts import read_batches
from arcmill.corpus.format.shards import DECISIONS, RECORDS, Piece, Shard, work_file
from arcmill.corpus.format.tables import NO_MODEL_FOR, columns_of
from arcmill.corpus.job import Job
from arcmill.inputs.records import BATCH_CHARS, Counts, Interpreter, Record, batches, by_line
from arcmill.inputs.sources import KEYS_PER_SOURCE, SourceError, open_source
from arcmill.languages.codes import UNDETERMINED
from arcmill.models.routes import UNSUPPORTED
from arcmill.storage.folders import Storage

# What a record costs beside its text, so that a batch of rejects ends too.
_RECORD_BYTES = 100


class Routed(NamedTuple):
    """Records, the language of their model, and whether their texts are CoNLL-U."""

    language: str
    records: pa.RecordBatch
    in_words: bool


def rejecting_unsupported(job: Job, records: pa.RecordBatch) -> pa.RecordBatch:
    if not job.routes:
        return records
    columns, served = columns_of(records), pa.array([*job.routes, UNDETERMINED])
    language = columns["language"]
    refused = pc.and_(pc.is_null(columns["reason"]), pc.invert(pc.is_in(language, served)))
    detail = pc.binary_join_element_wise(NO_MODEL_FOR, language, "")
    for name, value in (("reason", UNSUPPORTED), ("detail", detail), ("text", "")):
        columns[name] = pc.if_else(refused, value, columns[name])
    return pa.record_batch(columns)


def routed(job: Job, batches: Iterable[tuple[pa.RecordBatch, bool]]) -> Iterator[Routed]:
    """A language's records wait until they fill a batch, since each batch has a fixed cost."""
    if not job.routes:
        yield from (Routed(job.language or "", *each) for each in batches)
        return
    for (in_words, _), alike in groupby(batches, lambda each: (each[1], by_line(each[0]))):
        for language, records in _by_language(job, (records for records, _ in alike)):
            yield Routed(language, records, in_words)


def _by_language(
    job: Job, batches: Iterable[pa.RecordBatch]
) -> Iterator[tuple[str, pa.RecordBatch]]:
    """Rejects go with the fallback, and so keep their order."""
    languages = list(job.routes)
    fallback = languages.index(job.options.fallback_language)
    waiting: dict[str, list[pa.RecordBatch]] = defaultdict(list)
    for records in batches:
        places = pc.index_in(records["language"], pa.array(languages))
        places = pc.if_else(pc.is_null(records["reason"]), places, None).fill_null(fallback)
        for place in np.unique(places).tolist():
            held, own = waiting[languages[place]], records.filter(pc.equal(places, place))
            size = sum(each.nbytes + _RECORD_BYTES * len(each) for each in (*held, own))
            if held and size > BATCH_CHARS:
                yield languages[place], pa.concat_batches(held)
                held.clear()
            held.append(own)
    yield from ((language, pa.concat_batches(held)) for language, held in waiting.items())


class ShardReader:
    """Leaves out the sources that `leave_out` has found fault with."""

    def __init__(self, job: Job, shard: Shard) -> None:
        self._storage, self._name, self._pieces = Storage(job.out), shard.name, shard.pieces
        self._job, self._interpreter = job, Interpreter(job.options, job.language)
        self._decisions = None
        if shard.decisions:
            stored = read_batches(self._storage, work_file(shard.stem, DECISIONS))
            self._decisions = pa.concat_batches(list(stored))
        # The pieces that the last reading got through, each with its tally.
        self.read: list[Piece] = []
        # The records that it left out, by their source's number and their fate.
        self.dropped: Counter[tuple[int, str]] = Counter()
        self.failures: list[InputFault] = []

    def __iter__(self) -> Iterator[tuple[pa.RecordBatch, bool]]:
        """Each batch, and whether its texts are CoNLL-U."""
        self.read, self.dropped = [], Counter()
        for in_words, run in groupby(self._pieces, lambda piece: piece.source.format == "conllu"):
            pieces = list(run)
            if pieces[0].copied:
                self.read += pieces
                found = read_batches(self._storage, work_file(self._name, RECORDS))
            else:
                found = batches(self._records(pieces), self._job.options)
            found = map(partial(rejecting_unsupported, self._job), found)
            yield from ((batch, in_words) for batch in filter(len, map(self._decided, found)))

    def leave_out(self, error: SourceError) -> None:
        """Also every other source that is at fault by now, or each would cost a fresh start."""
        faults = {error.source: unreadable(error)}
        for piece in self._pieces:
            try:
                with open_source(piece.source):
                    pass
            except SourceError as other:
                faults.setdefault(other.source, unreadable(other))
        self.failures += faults.values()
        self._pieces = tuple(piece for piece in self._pieces if piece.source not in faults)

    def _records(self, pieces: Sequence[Piece]) -> Iterator[Record]:
        for piece in pieces:
            counts, content = Counts(), piece.fingerprint or fingerprint(piece.source)
            yield from self._interpreter.read(piece.source, piece.span, counts, piece.after)
            self.read.append(piece._replace(tally=counts.total(), fingerprint=content))

    def _decided(self, records: pa.RecordBatch) -> pa.RecordBatch:
        if self._decisions is None:
            return records
        decided = self._decisions.take(_places(records["doc_key"], self._decisions["key"]))
        out = decided.drop_null()
        sources = (out["key"].to_numpy() // KEYS_PER_SOURCE).tolist()
        self.dropped.update(zip(sources, out["fate"].to_pylist(), strict=True))
        place = records.schema.get_field_index("doc_key")
        keys = pc.coalesce(decided["new_key"], records["doc_key"])
        return records.set_column(place, "doc_key", keys).filter(pc.is_null(decided["fate"]))


def _places(keys: pa.Array, ordered: pa.Array) -> pa.Array:
    """`pc.index_in`, which would hash all of `ordered` for each batch."""
    wanted, known = keys.to_numpy(), ordered.to_numpy()
    places = np.searchsorted(known, wanted) % len(known)
    return pa.array(places, mask=known[places] != wanted)
