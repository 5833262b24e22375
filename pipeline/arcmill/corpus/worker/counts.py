"""Counts a shard's documents, rejects and languages, for the list of sources and the summary."""

from collections import Counter, defaultdict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field

from arcmill.corpus.format.faults import InputFault
from arcmill.corpus.format.parts import Runs, awaited_languages, counted, runs_of
from arcmill.corpus.format.shards import Piece, PieceOutcome
from arcmill.corpus.worker.reading import ShardReader
from arcmill.inputs.reader import DAMAGED
from arcmill.inputs.sources import KEYS_PER_SOURCE
from arcmill.settings import Settings


class ShardCounts(Settings):
    # Those that were read, each with its tally and outcome.
    pieces: tuple[Piece, ...]
    faults: tuple[InputFault, ...]
    first_reject: str
    languages: dict[str, int]
    unsupported: dict[str, int] = Field(default_factory=dict)
    # The paragraphs in a language with no model, by that language.
    unparsed: dict[str, int] = Field(default_factory=dict)
    # The columns of `documents` that got a value.
    filled: tuple[str, ...]
    # The imported sentences whose DEPS could not be read.
    unread_graphs: int = 0

    @property
    def rejected(self) -> Runs:
        counts = ((piece.source.number, piece.outcome.rejects) for piece in self.pieces)
        return tuple((number, count) for number, count in counts if count)


class ShardCounter:
    def __init__(self) -> None:
        self._documents, self._rejects = Counter[int](), Counter[int]()
        self._tops: dict[int, int] = defaultdict(int)
        self._faults: list[InputFault] = []
        self._first_reject, self._filled = "", set[str]()
        self._languages, self._unsupported = Counter[str](), Counter[str]()
        self.unread_graphs, self.unparsed = 0, Counter[str]()

    def add_documents(self, rows: pa.RecordBatch) -> None:
        sources, serials = np.divmod(rows["doc_key"].to_numpy(), KEYS_PER_SOURCE)
        end = 0
        for number, count in runs_of(sources):
            self._documents[number] += count
            top = int(serials[end : (end := end + count)].max())
            self._tops[number] = max(self._tops[number], top)
        self._filled.update(n for n in rows.schema.names if rows[n].null_count < len(rows))

    def add_languages(self, records: pa.RecordBatch) -> None:
        self._languages.update(counted(records["language"].filter(pc.is_null(records["reason"]))))

    def add_rejects(self, records: pa.RecordBatch) -> None:
        rejects = records.select(["doc_key", "source", "reason", "detail"])
        rejects = rejects.filter(pc.is_valid(rejects["reason"]))
        self._rejects.update((rejects["doc_key"].to_numpy() // KEYS_PER_SOURCE).tolist())
        awaited = awaited_languages(rejects)
        self._unsupported.update(counted(awaited.drop_null()))
        for first in rejects.filter(pc.is_null(awaited)).slice(0, 1).to_pylist():
            self._first_reject = self._first_reject or f"{first['source']}, {first['detail'][:300]}"
        for row in rejects.filter(pc.equal(rejects["reason"], DAMAGED)).to_pylist():
            detail = f"is damaged, and was read only in part ({row['detail']})"
            self._faults.append(InputFault(source=row["source"], kind="damaged", detail=detail))

    def counts(self, reader: ShardReader) -> ShardCounts:
        def outcome(number: int) -> PieceOutcome:
            dropped = (reader.dropped[number, fate] for fate in ("duplicates", "deleted"))
            rows = self._documents[number], self._rejects[number]
            return PieceOutcome(*rows, *dropped, self._tops[number])  # type: ignore[call-arg]

        return ShardCounts.model_construct(
            pieces=tuple(p._replace(outcome=outcome(p.source.number)) for p in reader.read),
            faults=(*reader.failures, *self._faults),
            first_reject=self._first_reject,
            languages=dict(self._languages),
            unsupported=dict(self._unsupported),
            unparsed=dict(self.unparsed),
            filled=tuple(sorted(self._filled)),
            unread_graphs=self.unread_graphs,
        )
