"""The process that holds a run's claim: it plans, hands out shards, and tidies up."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import Any

from arcmill.corpus.inputs.readers.base import DAMAGED
from arcmill.corpus.inputs.sources import Source
from arcmill.corpus.job import Job
from arcmill.corpus.ledger.faults import InputFault, open_faults, update_faults
from arcmill.corpus.ledger.history import record_run
from arcmill.corpus.ledger.manifest import entry_names, read_entries
from arcmill.corpus.ledger.parts import part_file, read_batches, retire, sweep
from arcmill.corpus.ledger.shards import WORK, Shard
from arcmill.corpus.ledger.summary import RUN_FILE, RunRecord, Summary, Totals
from arcmill.corpus.options import STAGES, RunOptions, Stage
from arcmill.corpus.planning.cutting import cut
from arcmill.corpus.planning.plan import Outline, Plan, begin_run, outline_run
from arcmill.corpus.pools import Pool, Task
from arcmill.corpus.pools.dispatch import Work, open_pool, run_all
from arcmill.corpus.progress import ShardProgress
from arcmill.corpus.tables.folder import open_folder
from arcmill.corpus.worker.isolation import run_shard_carefully
from arcmill.corpus.worker.shard_run import milestone_file, run_shard
from arcmill.errors import UsageError
from arcmill.network.gpus import usable_gpus
from arcmill.storage.folders import SCRATCH, Storage
from arcmill.store.options import Device


class Driver:
    def __init__(self, storage: Storage, options: RunOptions, claim: int) -> None:
        self._storage, self._options, self._claim = storage, options, claim
        self._pool: Pool | None = None
        self._failures: list[str] = []

    def close(self) -> None:
        if self._pool:
            self._pool.close()
            self._pool = None

    def plan(
        self, run_id: str, job: Job, sources: Sequence[Source], started: float, then_predicts: bool
    ) -> tuple[Plan, int]:
        """The plan of a run that has now begun, and the number of files in it."""
        outline = outline_run(self._storage, job, sources)
        if then_predicts and outline.tasks:
            self._open(outline.tasks, job.options.device)
        elif outline.uncut:
            self._open(outline.tasks if job.importing else len(outline.uncut), None)
        shards, failures = self._cut(job, outline)
        ordered = tuple(sorted(shards, key=lambda shard: shard.name))
        plan = Plan(run_id=run_id, job=job, shards=ordered, stale=outline.stale)
        begin_run(self._storage, plan, outline.files, failures, started)
        return plan, outline.files

    def check_order(self, plan: Plan, stage: Stage) -> None:
        if earlier := STAGES[: STAGES.index(stage)]:
            missing = {shard.name for shard in self._missing(plan, earlier[-1])}
            if missing & {shard.name for shard in self._missing(plan, stage)}:
                raise UsageError(f"the stage '{earlier[-1]}' has not finished: run it first")

    def run(
        self, plan: Plan, stage: Stage, device: Device | None, predicts: bool
    ) -> dict[str, Any]:
        """Take every shard that needs it to the end of `stage`."""
        shards, words = self._missing(plan, stage), 0
        options = plan.job.options.model_copy(update={"device": device} if device else {})
        job = plan.job.model_copy(update={"claim": self._claim, "options": options})
        if shards:
            pool = self._open(len(shards), options.device if predicts else None)
            weights = {shard.name: shard.weight for shard in shards}
            works = (
                _work(job, shard, stage, predicts and options.device == "cuda")
                for shard in (self._retiring(plan, shards) if stage == "publish" else shards)
            )
            title = "parse" if predicts and stage == "publish" else stage
            with closing(ShardProgress(title, len(shards), sum(weights.values()))) as progress:
                for name, result in run_all(pool, works, len(shards), progress.tick):
                    progress.advance(weights[name], result.words)
                    words += result.words
                    self._failures += result.failures
        return {"shards": len(shards), "words": words}

    def finish(self) -> Summary:
        self.close()
        storage = self._storage
        record = storage.load(RUN_FILE, RunRecord)
        assert record is not None
        sweep(open_folder(storage.url), entry_names(storage))
        if not record.finished:
            failures = (*record.failures, *self._failures)
            record = record.model_copy(update={"finished": time.time(), "failures": failures})
            storage.save(RUN_FILE, record)
        for folder in (WORK, SCRATCH):
            storage.clear(folder)
        entries = list(read_entries(storage, record.shards))
        read = {piece.source.path for entry in entries for piece in entry.pieces}
        met = [
            InputFault(
                source=row["source"],
                kind="damaged",
                detail="is damaged, and was read only in part",
                run_id=record.run_id,
                since=record.started,
            )
            for entry in entries
            if DAMAGED in entry.reasons
            for batch in read_batches(storage, part_file("rejects", entry.name))
            for row in batch.to_pylist()
            if row["reason"] == DAMAGED
        ]
        update_faults(storage, met, lambda fault: fault.source in read)
        summary = Summary(record, Totals.of(entries), tuple(open_faults(storage)))
        if record.files or summary.faults():
            record_run(storage, summary.figures())
        return summary

    def _open(self, tasks: int, device: Device | None) -> Pool:
        """With a `device`, the pool is one that can predict there."""
        if self._pool is None:
            gpus = usable_gpus(device) if device and not self._options.scheduler else []
            self._pool = open_pool(self._options, tasks, gpus, device == "cuda")
        return self._pool

    def _cut(self, job: Job, outline: Outline) -> tuple[list[Shard], list[str]]:
        shards, failures = list(outline.shards), list[str]()
        if self._pool and outline.uncut:
            works = (
                Work(large.source.path, large.source.path, (Task(cut, (job, *large)),) * 2)
                for large in outline.uncut
            )
            with closing(ShardProgress("cut", len(outline.uncut), len(outline.uncut))) as progress:
                for _, result in run_all(self._pool, works, len(outline.uncut), progress.tick):
                    progress.advance(1, 0)
                    if isinstance(result, str):
                        failures.append(result)
                    else:
                        shards += result
        return shards, failures

    def _missing(self, plan: Plan, stage: Stage) -> list[Shard]:
        """The shards that have not reached the end of `stage`."""
        published = set(entry_names(self._storage))
        files = {f"{WORK}/{name}" for name in self._storage.sizes(WORK)}
        onward = STAGES[STAGES.index(stage) :]
        return [
            shard
            for shard in plan.shards
            if shard.name not in published
            and not any(milestone_file(shard.name, later) in files for later in onward)
        ]

    def _retiring(self, plan: Plan, shards: list[Shard]) -> Iterator[Shard]:
        """Each shard, once the rows that it replaces are gone. They stay as long as they can."""
        corpus, holders = open_folder(self._storage.url), defaultdict(list)
        for name, paths in plan.stale.items():
            for path in paths:
                holders[path].append(name)
        for shard in shards:
            leaving = defaultdict(set)
            for piece in shard.pieces:
                for name in holders.pop(piece.source.path, ()):
                    leaving[name].add(piece.source.path)
            for name, gone in leaving.items():
                retire(corpus, name, gone)
            yield shard


def _work(job: Job, shard: Shard, stage: Stage, needs_gpu: bool) -> Work:
    plain, careful = (
        Task(function, (job, shard, stage), needs_gpu)
        for function in (run_shard, run_shard_carefully)
    )
    # A worker may die of anything, so only the second death raises suspicion of the shard.
    return Work(shard.name, shard.pieces[0].source.path, (plain, plain, careful, careful))
