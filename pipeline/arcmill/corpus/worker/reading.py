"""A shard's records, as batches, with the plan's rulings carried out."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby

import pyarrow as pa
import pyarrow.compute as pc

from arcmill.corpus.inputs.records import Counts, Interpreter, Record, batches
from arcmill.corpus.inputs.sources import KEYS_PER_SOURCE, SourceError, open_source
from arcmill.corpus.job import Job
from arcmill.corpus.ledger.faults import InputFault
from arcmill.corpus.ledger.hashes import fingerprint
from arcmill.corpus.ledger.parts import read_batches
from arcmill.corpus.ledger.shards import RECORDS, RULINGS, Piece, Shard, work_file
from arcmill.corpus.planning.cutting import unreadable
from arcmill.corpus.worker.routing import rejecting_unsupported
from arcmill.storage.folders import Storage


class ShardReader:
    """Leaves out the sources that `leave_out` has found fault with."""

    def __init__(self, job: Job, shard: Shard) -> None:
        self._storage, self._name, self._pieces = Storage(job.out), shard.name, shard.pieces
        self._job, self._interpreter = job, Interpreter(job.options, job.language)
        self._rulings = None
        if shard.rulings:
            [self._rulings] = read_batches(self._storage, work_file(shard.stem, RULINGS))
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
            yield from ((batch, in_words) for batch in filter(len, map(self._ruled, found)))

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
            yield from self._interpreter.read(piece.source, piece.span, counts)
            self.read.append(piece._replace(tally=counts.total(), fingerprint=content))

    def _ruled(self, records: pa.RecordBatch) -> pa.RecordBatch:
        if self._rulings is None:
            return records
        ruled = self._rulings.take(pc.index_in(records["doc_key"], self._rulings["key"]))
        out = ruled.drop_null()
        sources = (out["key"].to_numpy() // KEYS_PER_SOURCE).tolist()
        self.dropped.update(zip(sources, out["fate"].to_pylist(), strict=True))
        place = records.schema.get_field_index("doc_key")
        keys = pc.coalesce(ruled["new_key"], records["doc_key"])
        return records.set_column(place, "doc_key", keys).filter(pc.is_null(ruled["fate"]))
