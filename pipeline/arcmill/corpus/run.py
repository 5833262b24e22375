"""A run: all of its stages at once, as `arcmill parse`, or one at a time, as `arcmill stage`."""

import time
from collections.abc import Sequence
from contextlib import closing
from typing import Any

from arcmill.corpus.driver import Driver
from arcmill.corpus.inputs.listing import list_sources
from arcmill.corpus.job import Job
from arcmill.corpus.ledger.claim import claimed, new_run_id
from arcmill.corpus.ledger.commits import Ledger
from arcmill.corpus.ledger.opening import open_ledger
from arcmill.corpus.ledger.summary import RunRecord, Summary
from arcmill.corpus.options import ParseOptions, RunOptions, Stage
from arcmill.corpus.planning.plan import PLAN_FILE, Plan
from arcmill.corpus.remembered import recall
from arcmill.corpus.runs.planner import Request, plan_run
from arcmill.corpus.runs.records import end_run
from arcmill.corpus.runs.stages import check_order, publish, run_stage
from arcmill.corpus.tables.folder import check_output, open_folder
from arcmill.errors import ArcmillError, UsageError
from arcmill.storage.folders import Storage
from arcmill.store.options import Device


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
            plan = plan_run(ledger, driver, request, then_predicts=False)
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
        plan = plan_run(ledger, driver, request, then_predicts=not job.importing)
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
    job = Job.for_parsing(storage.url, recalled.options, recalled.newlines)
    return Request(job.begun(run_id, started), listing, recalled)
