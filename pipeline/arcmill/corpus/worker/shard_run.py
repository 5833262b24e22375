"""One shard through one stage, or through all. Every way of running Arcmill calls `run_shard`."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from arcmill.corpus.inputs.sources import SourceError
from arcmill.corpus.job import Job
from arcmill.corpus.ledger.claim import check_claim
from arcmill.corpus.ledger.deleted import with_unquoted_details
from arcmill.corpus.ledger.draft import Draft
from arcmill.corpus.ledger.parts import Drafts, drafting, read_batches
from arcmill.corpus.ledger.shards import Shard, short_digest, work_file
from arcmill.corpus.options import STAGES, Stage
from arcmill.corpus.tables.manifest import Bundle
from arcmill.corpus.worker import rows, stages, tree_rows
from arcmill.corpus.worker.account import Account, Accountant
from arcmill.corpus.worker.reading import ShardReader
from arcmill.corpus.worker.routing import routed
from arcmill.corpus.worker.stopwatch import Stopwatch
from arcmill.settings import Settings
from arcmill.storage.folders import Storage
from arcmill.trees.graphs import Edges, read_deps, without_unreadable_deps
from arcmill.trees.sentences import Sentences

# These tables are known in full after `segment`.
_EARLY_TABLES = ("documents", "rejects")


class Milestone(Settings):
    """How far a shard has come. Its file is written last, so the stage's other files are whole."""

    stage: Stage
    account: Account
    words: int
    seconds: dict[str, float]
    # The model's language for each batch that it has stored. Models differ in their columns, so
    # each language has a file.
    batches: tuple[str, ...] = ()
    # After `publish`: its parts, which are the corpus's once the manifest names them.
    bundle: Bundle | None = None
    confidence: float = 0


# Sentences, and the job of their model.
Batch = tuple[Job, Sentences]


def milestone_file(shard: Shard, stage: Stage) -> str:
    return work_file(shard.stem, f"{stage}.json")


def run_shard(
    job: Job, shard: Shard, until: Stage, faults: stages.Faults | None = None
) -> Milestone:
    """Take a shard from the last stage that it has stored to the end of `until`.

    With `faults` it starts afresh, and rejects those records.
    """
    storage, reader = Storage(job.out), ShardReader(job, shard)
    earlier = reversed(STAGES[: STAGES.index(until)]) if faults is None else ()
    stored = (storage.load(milestone_file(shard, stage), Milestone) for stage in earlier)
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
        self._words, self._accountant = 0, Accountant()

    def run(self, start: Milestone | None, until: Stage, faults: stages.Faults | None) -> Milestone:
        clock = self._clock
        clock.seconds.update(start.seconds if start else {})
        if start:
            stream = clock.each("read", self._stored(start))
        else:
            stream = clock.each("segment", self._segmented(faults or {}))
        ahead = STAGES[STAGES.index(start.stage if start else "segment") + 1 :]
        for name, step in (("predict", stages.predict), ("decode", stages.decode)):
            if name in ahead and STAGES.index(name) <= STAGES.index(until):
                stream = clock.each(name, map(partial(_through, step), stream))
        if until == "publish":
            return self._publish(stream, start)
        return self._store(stream, start, until)

    def _segmented(self, faults: stages.Faults) -> Iterator[Batch]:
        drafts, accountant = self._drafts, self._accountant
        for job, batch, in_words in self._clock.each("read", routed(self._job, self._reader)):
            records, parts = stages.segment(job, stages.rejecting(batch, faults), in_words)
            outlines = []
            for sentences in parts:
                if job.importing:
                    sentences, unread = without_unreadable_deps(sentences)
                    accountant.unread_graphs += unread
                outlines.append(rows.outline_of(sentences))
                yield from ((job, each) for each in stages.slices(sentences))
            with self._clock.timing("write"):
                documents = rows.document_rows(records, Sentences.concat(outlines), job, in_words)
                drafts.add("documents", documents)
                accountant.add_documents(documents)
                accountant.add_languages(records)
                if rows.has_rejects(records):
                    records = with_unquoted_details(records) if job.has_deletions else records
                    drafts.add("rejects", rows.reject_rows(records))
                    accountant.add_rejects(records)

    def _stored(self, start: Milestone) -> Iterator[Batch]:
        files = {
            language: read_batches(self._storage, self._file(start.stage, language))
            for language in set(start.batches)
        }
        for language in start.batches:
            yield self._job.for_language(language), Sentences.from_arrow(next(files[language]))

    def _store(self, stream: Iterator[Batch], start: Milestone | None, stage: Stage) -> Milestone:
        order, drafts = [], dict[str, Draft]()
        with self._clock.timing("write"), ExitStack() as stack:
            for job, sentences in stream:
                order.append(language := job.language or "")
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
        progress = Milestone(
            stage=stage,
            account=start.account if start else self._accountant.account(self._reader),
            words=self._words,
            seconds=self._seconds(),
            batches=tuple(order),
        )
        self._storage.save(milestone_file(self._shard, stage), progress)
        return progress

    def _publish(self, stream: Iterator[Batch], start: Milestone | None) -> Milestone:
        drafts, storage, job, shard = self._drafts, self._storage, self._job, self._shard
        confidence = 0.0
        with self._clock.timing("write"):
            for table in _EARLY_TABLES if start else ():
                for batch in read_batches(storage, self._file(table)):
                    drafts.add(table, batch)
            for own, trees in stream:
                self._words += trees.word_count
                drafts.add("arcs", arcs := tree_rows.encoded_arc_rows(trees))
                drafts.add("sentences", tree_rows.sentence_rows(trees))
                if "entity" in trees.words:
                    drafts.add("entities", tree_rows.entity_rows(trees))
                if job.importing or job.options.enhanced:
                    drafts.add("edges", tree_rows.encoded_edge_rows(trees, _graphs(own, trees)))
                confidence += pc.sum(arcs["confidence"]).as_py() or 0
            account = start.account if start else self._accountant.account(self._reader)
            drafts.rejected = account.rejected
            check_claim(storage, job.claim)
            # Of this claim's own, so that a worker of an earlier one can overwrite nothing.
            name = f"{shard.name[:-11]}-{short_digest(f'{shard.stem} {job.claim} {job.started}')}"
            bundle = drafts.publish(storage, name, staged=shard.replaces)
        progress = Milestone(
            stage="publish",
            account=account,
            words=self._words,
            seconds=self._seconds(),
            bundle=bundle,
            confidence=confidence,
        )
        if shard.replaces:
            # It may have long to wait for the other shards of its source.
            storage.save(milestone_file(shard, "publish"), progress)
        return progress

    def _seconds(self) -> dict[str, float]:
        return {name: round(value, 4) for name, value in self._clock.seconds.items()}

    def _file(self, *name: str) -> str:
        return work_file(self._shard.stem, ".".join([*filter(None, name), "parquet"]))


def _through(step: Callable[[Job, Sentences], Sentences], batch: Batch) -> Batch:
    return batch[0], step(*batch)


def _graphs(job: Job, trees: Sentences) -> Edges:
    if job.importing or "deps" in trees.words:
        return read_deps(trees, reattach=job.importing)
    from arcmill.trees.enhancing.rules import enhance

    return enhance(trees, job.language)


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
