"""A shard's records, as batches."""

from collections.abc import Iterator, Sequence
from itertools import groupby

import pyarrow as pa

from arcmill.corpus.inputs.records import Counts, Interpreter, Record, batches
from arcmill.corpus.inputs.sources import SourceError, open_source
from arcmill.corpus.job import Job
from arcmill.corpus.ledger.parts import read_batches
from arcmill.corpus.ledger.shards import Piece, Shard, work_file
from arcmill.corpus.planning.cutting import RECORDS
from arcmill.storage.folders import Storage


class ShardReader:
    """Leaves out the sources that `leave_out` has found fault with."""

    def __init__(self, job: Job, shard: Shard) -> None:
        self._job, self._name, self._pieces = job, shard.name, shard.pieces
        self._interpreter = Interpreter(job.options)
        # The pieces that the last reading got through, each with its tally.
        self.read: list[Piece] = []
        self.failures: list[str] = []

    def __iter__(self) -> Iterator[tuple[pa.RecordBatch, bool]]:
        """Each batch, and whether its texts are CoNLL-U."""
        self.read = []
        for in_words, run in groupby(self._pieces, lambda piece: piece.source.format == "conllu"):
            pieces = list(run)
            if pieces[0].copied:
                self.read += pieces
                found = read_batches(Storage(self._job.out), work_file(self._name, RECORDS))
            else:
                found = batches(self._records(pieces), self._job.options)
            yield from ((batch, in_words) for batch in found)

    def leave_out(self, error: SourceError) -> None:
        """Also every other source that is at fault by now, or each would cost a fresh start."""
        faults = {error.source: str(error)}
        for piece in self._pieces:
            try:
                with open_source(piece.source):
                    pass
            except SourceError as other:
                faults.setdefault(other.source, str(other))
        self.failures += faults.values()
        self._pieces = tuple(piece for piece in self._pieces if piece.source not in faults)

    def _records(self, pieces: Sequence[Piece]) -> Iterator[Record]:
        for piece in pieces:
            counts = Counts()
            yield from self._interpreter.read(piece.source, piece.span, counts)
            self.read.append(piece._replace(tally=counts.total()))
