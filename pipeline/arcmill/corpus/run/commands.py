"""A run: all of its stages at once, as `arcmill parse`, or one at a time, as `arcmill stage`."""

import time
from collections.abc import Sequence
from contextlib import closing
from itertools import chain
from typing import Any

from arcmill.corpus.compaction import compact_if_crowded
from arcmill.corpus.format.claim import claimed, new_run_id
from arcmill.corpus.format.folder import check_output, open_folder
from arcmill.corpus.format.ledger import Ledger
from arcmill.corpus.format.opening import open_ledger
from arcmill.corpus.format.runs import RunRecord, Summary
from arcmill.corpus.format.shards import WORK, Shard
from arcmill.corpus.job import Job
from arcmill.corpus.options import STAGES, ParseOptions, RunOptions, Stage
from arcmill.corpus.plan.changes import mark_dependents
from arcmill.corpus.plan.index import TEXTS, current_index
from arcmill.corpus.plan.partitions import ranges
from arcmill.corpus.plan.sharding import PLAN_FILE, Outline, Plan
from arcmill.corpus.remembered import recall
from arcmill.corpus.run.cutting import Parsing
from arcmill.corpus.run.driver import Driver
from arcmill.corpus.run.lifecycle import end_run, with_faults
from arcmill.corpus.run.planner import Request, plan_run
from arcmill.corpus.run.publishing import Publisher
from arcmill.corpus.worker.shard import ShardResult, result_file
from arcmill.errors import ArcmillError, UsageError
from arcmill.inputs.listing import list_sources
from arcmill.models.options import Device
from arcmill.storage.folders import Storage


def parse(
    inputs: Sequence[str],
    out: str,
    options: ParseOptions,
    run_id: str | None = None,
    allow_empty: bool = False,
) -> Summary:
    """Add what is new in `inputs` to the corpus at `out`."""
    storage = Storage(out)
    request = _request(inputs, storage, options, run_id or new_run_id("parse"), allow_empty)
    return _run_whole(storage, request)


def import_trees(inputs: Sequence[str], out: str, options: ParseOptions) -> Summary:
    """Add the trees of CoNLL-U files to the corpus at `out`."""
    started, storage = time.time(), Storage(out)
    check_output(storage)
    recalled = recall(storage, options, "import")
    # In a folder only the files of that name count, but one that is named is taken at its word.
    listing = list_sources(inputs, None, storage.url, allow_empty=False, named_format="conllu")
    listing.sources = {path: s for path, s in listing.sources.items() if s.format == "conllu"}
    if not listing.sources:
        raise ArcmillError(f"there is no CoNLL-U file in {', '.join(inputs)}")
    job = Job.for_importing(storage.url, recalled.options).begun(new_run_id("import"), started)
    return _run_whole(storage, Request(job, listing, recalled))


def plan_stage(
    inputs: Sequence[str], out: str, run_id: str, options: ParseOptions
) -> dict[str, Any]:
    """The first stage. An empty inbox is no error here, since a schedule will often find one."""
    storage = Storage(out)
    request = _request(inputs, storage, options, run_id, allow_empty=True)
    with claimed(storage, run_id, options.lease) as claim:
        ledger = open_ledger(storage, claim.number, request.job.options.kept_types)
        with closing(Driver(options)) as driver:
            plan = plan_run(ledger, driver, request, staged=True)
        storage.save(PLAN_FILE, plan)
        claim.outlasts_process = True
    run = RunRecord.of(ledger.manifest)
    assert run is not None
    figures = {"model": plan.job.options.model, "files": run.files, "shards": len(plan.shards)}
    return {**figures, "notes": list(run.notes)}


def later_stage(
    stage: Stage, out: str, run_id: str, options: RunOptions, device: Device | None
) -> Summary | dict[str, Any]:
    """`publish` gives the run's summary. `device` stands in for the plan's."""
    storage = open_folder(out).storage
    with claimed(storage, run_id, options.lease) as claim:
        ledger = open_ledger(storage, claim.number)
        run, plan = RunRecord.of(ledger.manifest), storage.load(PLAN_FILE, Plan)
        plan = plan if plan and run and plan.job.started == run.started else None
        if not run or run.run_id != run_id or not (plan or run.finished):
            raise UsageError(f"{storage.url} has no plan for the run '{run_id}': start with plan")
        if run.finished or not plan:
            return end_run(ledger, run) if stage == "publish" else {"shards": 0, "words": 0}
        # A stage that fails keeps the claim too, for its next try.
        claim.outlasts_process = True
        chosen = plan.job.options.model_copy(update={"device": device} if device else {})
        job = plan.job.model_copy(update={"claim": claim.number, "options": chosen})
        plan = plan.model_copy(update={"job": job})
        check_order(ledger, plan, stage)
        with closing(Driver(options)) as driver:
            if stage != "publish":
                return run_stage(ledger, driver, plan, stage)
            summary = publish(ledger, driver, plan, predicts=False)
        claim.outlasts_process = False
        return summary


def run_claimed(ledger: Ledger, request: Request) -> Summary:
    """A whole run, by one who has opened the corpus."""
    job = request.job
    with closing(Driver(job.options)) as driver:
        plan = plan_run(ledger, driver, request, staged=False)
        # With very many files, publishing needs the room.
        request.listing.sources.clear()
        return publish(ledger, driver, plan, predicts=not job.importing)


def _run_whole(storage: Storage, request: Request) -> Summary:
    job = request.job
    with claimed(storage, job.run_id, job.options.lease) as claim:
        return run_claimed(open_ledger(storage, claim.number, job.options.kept_types), request)


def _request(
    inputs: Sequence[str], storage: Storage, given: ParseOptions, run_id: str, allow_empty: bool
) -> Request:
    started = time.time()
    check_output(storage)
    recalled = recall(storage, given)
    listing = list_sources(inputs, recalled.options.format, storage.url, allow_empty=allow_empty)
    recalled.restore_formats(listing)
    recalled = recalled.keeping_for(listing)
    job = Job.for_parsing(storage.url, recalled.options, recalled.newlines)
    return Request(job.begun(run_id, started), listing, recalled)


def check_order(ledger: Ledger, plan: Plan, stage: Stage) -> None:
    if (earlier := STAGES[: STAGES.index(stage)]) and _missing(ledger, plan, earlier[-1]):
        raise UsageError(f"the stage '{earlier[-1]}' has not finished: run it first")


def run_stage(ledger: Ledger, driver: Driver, plan: Plan, stage: Stage) -> dict[str, Any]:
    """One of those before `publish`."""
    shards, parser = _missing(ledger, plan, stage), plan.job.options if stage == "predict" else None
    tasks, weights = ((plan.job, shard) for shard in shards), {s.name: s.weight for s in shards}
    words = sum(result.words for _, result in driver.run(stage, tasks, weights, stage, parser))
    return {"shards": len(shards), "words": words}


def publish(ledger: Ledger, driver: Driver, plan: Plan, predicts: bool) -> Summary:
    job, run = plan.job, RunRecord.of(ledger.manifest)
    assert run is not None
    done, missing = (
        set(run.done),
        {shard.name: shard for shard in _missing(ledger, plan, "publish")},
    )
    left = [shard for shard in plan.shards if shard.name not in done]
    publisher = Publisher(ledger, job, run, left)
    publisher.expect(0, sum(piece.weight for piece in plan.uncut))
    parsing = Parsing(ledger, job, publisher, Outline(list(missing.values()), list(plan.uncut)))
    with publisher.publishing():
        for shard in (shard for shard in left if shard.name not in missing):
            receipt = ledger.storage.load(result_file(shard, "publish"), ShardResult)
            assert receipt is not None
            publisher.add(shard, receipt)
        parsing.run(driver, predicts)
    # Last, since a source's first rows take its earlier faults off the list.
    run = with_faults(ledger.storage, publisher.run, parsing.faults)
    if job.options.dedup and left:
        # Now, so that the next run pays only for its own records.
        driver.open(len(ranges(run.totals.count("documents"))), None)
        current_index(ledger, driver.map, TEXTS)
    driver.close()
    if run.faults:
        # What was dropped as a duplicate of a text that never came is read again.
        pieces = chain(plan.uncut, *(shard.pieces for shard in left))
        unread = (piece for piece in pieces if not ledger.register.holds(piece.source))
        mark_dependents(ledger.register, {piece.source.number for piece in unread})
    compacted = compact_if_crowded(ledger, job.options.compact_above)
    return end_run(ledger, run.model_copy(update={"compacted": compacted}))


def _missing(ledger: Ledger, plan: Plan, stage: Stage) -> list[Shard]:
    """The shards that have not reached the end of `stage`."""
    run = RunRecord.of(ledger.manifest)
    done = set(run.done if run else ())
    files = {f"{WORK}/{name}" for name in ledger.storage.sizes(WORK)}
    onward = STAGES[STAGES.index(stage) :]
    return [
        shard
        for shard in plan.shards
        if shard.name not in done and files.isdisjoint(result_file(shard, s) for s in onward)
    ]
