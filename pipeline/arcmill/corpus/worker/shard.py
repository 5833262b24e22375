"""One shard through one stage, or through all. Every way of running Arcmill calls `run_shard`."""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import TypeVar

import pyarrow as pa
import pyarrow.compute as pc

from arcmill.corpus.format.claim import check_claim
from arcmill.corpus.format.deleted import with_unquoted_details
from arcmill.corpus.format.manifest import Bundle
from arcmill.corpus.format.parts import Draft, Drafts, counted, drafting, read_batches
from arcmill.corpus.format.shards import Shard, short_digest, work_file
from arcmill.corpus.job import Job
from arcmill.corpus.options import STAGES, Stage
from arcmill.corpus.worker import rows, stages
from arcmill.corpus.worker.counts import ShardCounter, ShardCounts
from arcmill.corpus.worker.reading import ShardReader, routed
from arcmill.inputs.sources import SourceError
from arcmill.models.passages import UNPARSED, Batch, in_order
from arcmill.models.prose import with_prose
from arcmill.settings import Settings
from arcmill.storage.folders import Storage
from arcmill.trees.graphs import without_unreadable_deps
from arcmill.trees.sentences import Sentences

# These tables are known in full after `segment`.
_EARLY_TABLES = ("documents", "rejects")


class ShardResult(Settings):
    """How far a shard has come. Its file is written last, so the stage's other files are whole."""

    stage: Stage
    counts: ShardCounts
    words: int
    seconds: dict[str, float]
    # The model's language for each batch that it has stored. Models differ in their columns, so
    # each language has a file.
    batches: tuple[str, ...] = ()
    # The places of those that hold other passages of the same texts as the one before.
    joined: tuple[int, ...] = ()
    # After `publish`: its parts, which are the corpus's once the manifest names them.
    bundle: Bundle | None = None
    confidence: float = 0


def result_file(shard: Shard, stage: Stage) -> str:
    return work_file(shard.stem, f"{stage}.json")


def run_shard(
    job: Job, shard: Shard, until: Stage, faults: stages.Faults | None = None
) -> ShardResult:
    """Take a shard from the last stage that it has stored to the end of `until`.

    With `faults` it starts afresh, and rejects those records.
    """
    storage, reader = Storage(job.out), ShardReader(job, shard)
    earlier = reversed(STAGES[: STAGES.index(until)]) if faults is None else ()
    stored = (storage.load(result_file(shard, stage), ShardResult) for stage in earlier)
    start = next(filter(None, stored), None)
    # The gaps that earlier shards left in the heap would add up over a long run.
    pa.default_memory_pool().release_unused()
    while True:
        try:
            with drafting(job.kept) as drafts:
                return _Attempt(job, storage, shard, reader, drafts).run(start, until, faults)
        except SourceError as error:
            reader.leave_out(error)


class _Attempt:
    def __init__(
        self, job: Job, storage: Storage, shard: Shard, reader: ShardReader, drafts: Drafts
    ) -> None:
        self._job, self._storage, self._shard = job, storage, shard
        self._reader, self._drafts, self._clock = reader, drafts, Stopwatch()
        self._words, self._counter = 0, ShardCounter()

    def run(
        self, start: ShardResult | None, until: Stage, faults: stages.Faults | None
    ) -> ShardResult:
        clock = self._clock
        clock.seconds.update(start.seconds if start else {})
        if start:
            stream = clock.each("read", self._stored(start))
        else:
            stream = clock.each("segment", self._segmented(faults or {}))
        ahead = STAGES[STAGES.index(start.stage if start else "segment") + 1 :]
        for name, step in (("predict", stages.predict), ("decode", stages.decode)):
            if name in ahead and STAGES.index(name) <= STAGES.index(until):
                stream = clock.each(name, map(partial(step, self._job), stream))
        if until == "publish":
            return self._publish(stream, start)
        return self._store(stream, start, until)

    def _segmented(self, faults: stages.Faults) -> Iterator[Batch]:
        job, drafts, counter = self._job, self._drafts, self._counter
        for language, given, in_words in self._clock.each("read", routed(job, self._reader)):
            records, found = stages.segment(
                job, language, stages.rejecting(given, faults), in_words
            )
            outlines = []
            for batch in found:
                if job.importing:
                    for key in batch:
                        batch[key], unread = without_unreadable_deps(batch[key])
                        counter.unread_graphs += unread
                if UNPARSED in batch:
                    counter.unparsed.update(counted(batch[UNPARSED].info["language"]))
                outlines.append(in_order({key: rows.outline_of(own) for key, own in batch.items()}))
                yield from stages.slices(batch)
            with self._clock.timing("write"):
                main = job.for_language(language)
                documents = rows.document_rows(records, Sentences.concat(outlines), main, in_words)
                drafts.add("documents", documents)
                counter.add_documents(documents)
                counter.add_languages(records)
                if rows.has_rejects(records):
                    records = with_unquoted_details(records) if job.has_deletions else records
                    drafts.add("rejects", rows.reject_rows(records))
                    counter.add_rejects(records)

    def _stored(self, start: ShardResult) -> Iterator[Batch]:
        files = {
            language: read_batches(self._storage, self._file(start.stage, language))
            for language in set(start.batches)
        }
        joined = set(start.joined)
        batch: Batch = {}
        for place, language in enumerate(start.batches, 1):
            batch[language] = Sentences.from_arrow(next(files[language]))
            if place not in joined:
                yield batch
                batch = {}

    def _store(
        self, stream: Iterator[Batch], start: ShardResult | None, stage: Stage
    ) -> ShardResult:
        order, joined, drafts = list[str](), list[int](), dict[str, Draft]()
        with self._clock.timing("write"), ExitStack() as stack:
            for batch in stream:
                joined += range(len(order) + 1, len(order) + len(batch))
                order += batch
                for language, sentences in batch.items():
                    if language not in drafts:
                        drafts[language] = stack.enter_context(Draft())
                    self._words += sentences.word_count
                    drafts[language].add(_plain(sentences).to_arrow())
            check_claim(self._storage, self._job.claim)
            if not start:
                for table in _EARLY_TABLES:
                    self._drafts.put(self._storage, table, self._file(table))
            for language, draft in drafts.items():
                draft.put(self._storage, self._file(stage, language))
        progress = ShardResult(
            stage=stage,
            counts=start.counts if start else self._counter.counts(self._reader),
            words=self._words,
            seconds=self._seconds(),
            batches=tuple(order),
            joined=tuple(joined),
        )
        self._storage.save(result_file(self._shard, stage), progress)
        return progress

    def _publish(self, stream: Iterator[Batch], start: ShardResult | None) -> ShardResult:
        drafts, storage, job, shard = self._drafts, self._storage, self._job, self._shard
        confidence = 0.0
        with self._clock.timing("write"):
            for table in _EARLY_TABLES if start else ():
                for batch in read_batches(storage, self._file(table)):
                    drafts.add(table, batch)
            for batch in stream if job.importing else with_prose(stream):
                for name, found in rows.table_rows(batch, job):
                    drafts.add(name, found)
                for trees in batch.values():
                    self._words += trees.word_count
                    if "confidence" in trees.words:
                        confidence += pc.sum(trees.words["confidence"]).as_py() or 0
            counts = start.counts if start else self._counter.counts(self._reader)
            drafts.rejected = counts.rejected
            check_claim(storage, job.claim)
            # Of this claim's own, so that a worker of an earlier one can overwrite nothing.
            name = f"{shard.name[:-11]}-{short_digest(f'{shard.stem} {job.claim} {job.started}')}"
            bundle = drafts.publish(storage, name, staged=shard.replaces)
        progress = ShardResult(
            stage="publish",
            counts=counts,
            words=self._words,
            seconds=self._seconds(),
            bundle=bundle,
            confidence=confidence,
        )
        if shard.replaces:
            # It may have long to wait for the other shards of its source.
            storage.save(result_file(shard, "publish"), progress)
        return progress

    def _seconds(self) -> dict[str, float]:
        return {name: round(value, 4) for name, value in self._clock.seconds.items()}

    def _file(self, *name: str) -> str:
        return work_file(self._shard.stem, ".".join([*filter(None, name), "parquet"]))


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


Item = TypeVar("Item")


class Stopwatch:
    def __init__(self) -> None:
        self.seconds: dict[str, float] = defaultdict(float)
        self._running: list[str] = []
        self._since = 0.0

    @contextmanager
    def timing(self, name: str) -> Iterator[None]:
        self._charge()
        self._running.append(name)
        try:
            yield
        finally:
            self._charge()
            self._running.pop()

    def each(self, name: str, items: Iterable[Item]) -> Iterator[Item]:
        """The items, with the time that it takes to make them charged to `name`."""
        remaining = iter(items)
        while True:
            with self.timing(name):
                try:
                    item = next(remaining)
                except StopIteration:
                    return
            yield item

    def _charge(self) -> None:
        now = time.perf_counter()
        if self._running:
            self.seconds[self._running[-1]] += now - self._since
        self._since = now
