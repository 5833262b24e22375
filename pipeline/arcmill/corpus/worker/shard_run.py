"""One shard through one stage, or through all. Every way of running Arcmill calls `run_shard`."""

from collections.abc import Iterator
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from arcmill.corpus.inputs.sources import SourceError
from arcmill.corpus.job import Job
from arcmill.corpus.ledger.claim import check_claim
from arcmill.corpus.ledger.draft import Draft
from arcmill.corpus.ledger.manifest import Entry, entry_file
from arcmill.corpus.ledger.parts import Drafts, drafting, read_batches
from arcmill.corpus.ledger.shards import Piece, Shard, work_file
from arcmill.corpus.options import STAGES, Stage
from arcmill.corpus.tables.folder import CorpusFolder
from arcmill.corpus.worker import rows, stages, tree_rows
from arcmill.corpus.worker.entity_rows import entity_rows
from arcmill.corpus.worker.reading import ShardReader
from arcmill.corpus.worker.stopwatch import Stopwatch
from arcmill.settings import Settings
from arcmill.storage.folders import Storage
from arcmill.trees.sentences import Sentences

# These tables are known in full after `segment`.
_EARLY_TABLES = ("documents", "rejects")


class Milestone(Settings):
    """How far a shard has come. Its file is written last, so the stage's other files are whole."""

    stage: Stage
    pieces: tuple[Piece, ...]
    failures: tuple[str, ...]
    words: int
    seconds: dict[str, float]


def milestone_file(shard: str, stage: Stage) -> str:
    return work_file(shard, f"{stage}.json")


def run_shard(
    job: Job, shard: Shard, until: Stage, faults: stages.Faults | None = None
) -> Milestone:
    """Take a shard from the last stage that it has stored to the end of `until`.

    With `faults` it starts afresh, and rejects those records.
    """
    storage, reader = Storage(job.out), ShardReader(job, shard)
    earlier = reversed(STAGES[: STAGES.index(until)]) if faults is None else ()
    stored = (storage.load(milestone_file(shard.name, stage), Milestone) for stage in earlier)
    start = next(filter(None, stored), None)
    while True:
        try:
            with drafting(CorpusFolder(storage, job.options.kept_types)) as drafts:
                return _Attempt(job, storage, shard.name, reader, drafts).run(start, until, faults)
        except SourceError as error:
            reader.leave_out(error)


class _Attempt:
    def __init__(
        self, job: Job, storage: Storage, name: str, reader: ShardReader, drafts: Drafts
    ) -> None:
        self._job, self._storage, self._name = job, storage, name
        self._reader, self._drafts, self._clock = reader, drafts, Stopwatch()
        self._words, self._confidence = 0, 0.0

    def run(self, start: Milestone | None, until: Stage, faults: stages.Faults | None) -> Milestone:
        clock = self._clock
        clock.seconds.update(start.seconds if start else {})
        if start:
            stream = clock.each("read", self._stored(start.stage))
        else:
            stream = clock.each("segment", self._segmented(faults or {}))
        ahead = STAGES[STAGES.index(start.stage if start else "segment") + 1 :]
        for name, step in (("predict", stages.predict), ("decode", stages.decode)):
            if name in ahead and STAGES.index(name) <= STAGES.index(until):
                stream = clock.each(name, map(partial(step, self._job), stream))
        if until == "publish":
            return self._publish(stream, start)
        return self._store(stream, start, until)

    def _segmented(self, faults: stages.Faults) -> Iterator[Sentences]:
        job = self._job
        schema = CorpusFolder(self._storage, job.options.kept_types).schema("documents")
        for batch, in_words in self._clock.each("read", self._reader):
            records, sentences = stages.segment(job, stages.rejecting(batch, faults), in_words)
            with self._clock.timing("write"):
                self._drafts.add(
                    "documents", rows.document_rows(records, sentences, job.model, schema)
                )
                self._drafts.add("rejects", rows.reject_rows(records))
            yield from stages.slices(sentences)

    def _stored(self, stage: Stage) -> Iterator[Sentences]:
        return map(Sentences.from_arrow, read_batches(self._storage, self._file(stage)))

    def _store(
        self, stream: Iterator[Sentences], start: Milestone | None, stage: Stage
    ) -> Milestone:
        with self._clock.timing("write"), Draft() as draft:
            for sentences in stream:
                self._words += sentences.word_count
                draft.add(_plain(sentences).to_arrow())
            check_claim(self._storage, self._job.claim)
            if not start:
                for table in _EARLY_TABLES:
                    self._drafts.put(self._storage, table, self._file(table))
            draft.put(self._storage, self._file(stage))
        progress = self._progress(start, stage)
        self._storage.save(milestone_file(self._name, stage), progress)
        return progress

    def _publish(self, stream: Iterator[Sentences], start: Milestone | None) -> Milestone:
        drafts, storage, job = self._drafts, self._storage, self._job
        with self._clock.timing("write"):
            for table in _EARLY_TABLES if start else ():
                for batch in read_batches(storage, self._file(table)):
                    drafts.add(table, batch)
            for trees in stream:
                self._words += trees.word_count
                if "confidence" in trees.words:
                    self._confidence += pc.sum(trees.words["confidence"]).as_py() or 0
                drafts.add("arcs", tree_rows.arc_rows(trees))
                drafts.add("sentences", tree_rows.sentence_rows(trees))
                drafts.add("entities", entity_rows(trees))
            if not (start.pieces if start else self._reader.read):
                return self._progress(start, "publish")
            check_claim(storage, job.claim)
            parts = drafts.publish(storage, self._name)
        progress = self._progress(start, "publish")
        entry = Entry(
            name=self._name,
            model=job.model,
            reading=job.reading,
            pieces=progress.pieces,
            parts=parts,
            reasons=dict(drafts.reasons),
            seconds=progress.seconds,
            failures=progress.failures,
            confidence=self._confidence,
        )
        # A run that took over meanwhile may have swept those parts away.
        check_claim(storage, job.claim)
        storage.save(entry_file(self._name), entry)
        return progress

    def _progress(self, start: Milestone | None, stage: Stage) -> Milestone:
        return Milestone(
            stage=stage,
            pieces=start.pieces if start else tuple(self._reader.read),
            failures=start.failures if start else tuple(self._reader.failures),
            words=self._words,
            seconds={name: round(value, 4) for name, value in self._clock.seconds.items()},
        )

    def _file(self, name: str) -> str:
        return work_file(self._name, f"{name}.parquet")


def _plain(sentences: Sentences) -> Sentences:
    """With the same columns and types in every batch, as one Parquet file needs."""

    def plain(column: pa.Array) -> pa.Array:
        numeric = pa.types.is_primitive(column.type) and not pa.types.is_null(column.type)
        return column if numeric else column.cast(pa.large_string())

    words, info = (
        {name: plain(columns[name]) for name in sorted(columns)}
        for columns in (sentences.words, sentences.info)
    )
    return Sentences(sentences.offsets, words, info)
