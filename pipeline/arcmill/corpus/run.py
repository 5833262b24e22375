"""A run: all of its stages at once, as `arcmill parse`, or one at a time, as `arcmill stage`."""

import time
import uuid
from collections.abc import Sequence
from contextlib import closing
from typing import Any

from arcmill.corpus.driver import Driver
from arcmill.corpus.inputs.sources import Source, list_sources
from arcmill.corpus.job import IMPORTED, Job
from arcmill.corpus.ledger.claim import claimed
from arcmill.corpus.ledger.summary import RUN_FILE, RunRecord, Summary
from arcmill.corpus.options import ParseOptions, RunOptions, Stage
from arcmill.corpus.planning.plan import PLAN_FILE, Plan
from arcmill.corpus.progress import say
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
    started, storage = time.time(), Storage(out)
    sources = _list(inputs, storage, options, allow_empty=allow_empty)
    return _run_whole(storage, Job.for_parsing(storage.url, options), sources, started, run_id)


def import_trees(inputs: Sequence[str], out: str, options: ParseOptions) -> Summary:
    """Add the trees of CoNLL-U files to the corpus at `out`."""
    started, storage = time.time(), Storage(out)
    # In a folder only the files of that name count, but one that is named is taken at its word.
    listed = _list(inputs, storage, options, allow_empty=False, named_format="conllu")
    if not (sources := [source for source in listed if source.format == "conllu"]):
        raise ArcmillError(f"there is no CoNLL-U file in {', '.join(inputs)}")
    return _run_whole(
        storage, Job(out=storage.url, options=options, model=IMPORTED), sources, started
    )


def plan_stage(
    inputs: Sequence[str], out: str, run_id: str, options: ParseOptions
) -> dict[str, Any]:
    """The first stage. An empty inbox is no error here, since a schedule will often find one."""
    started, storage = time.time(), Storage(out)
    sources = _list(inputs, storage, options, allow_empty=True)
    job = Job.for_parsing(storage.url, options)
    with claimed(storage, run_id, options.lease) as claim:
        with closing(Driver(storage, options, claim.number)) as driver:
            plan, files = driver.plan(run_id, job, sources, started, then_predicts=False)
        storage.save(PLAN_FILE, plan)
        claim.outlasts_process = True
    return {"model": job.options.model, "files": files, "shards": len(plan.shards)}


def later_stage(
    stage: Stage, out: str, run_id: str, options: RunOptions, device: Device | None
) -> Summary | dict[str, Any]:
    """`publish` gives the run's summary. `device` stands in for the plan's."""
    storage = open_folder(out).storage
    with claimed(storage, run_id, options.lease) as claim:
        record = storage.load(RUN_FILE, RunRecord)
        plan = storage.load(PLAN_FILE, Plan)
        if not record or record.run_id != run_id or not (plan or record.finished):
            raise UsageError(f"{storage.url} has no plan for the run '{run_id}': start with plan")
        with closing(Driver(storage, options, claim.number)) as driver:
            if record.finished or not plan:
                return driver.finish() if stage == "publish" else {"shards": 0, "words": 0}
            # A stage that fails keeps the claim too, for its next try.
            claim.outlasts_process = True
            driver.check_order(plan, stage)
            figures = driver.run(plan, stage, device, predicts=stage == "predict")
            if stage != "publish":
                return figures
            summary = driver.finish()
        claim.outlasts_process = False
        return summary


def _run_whole(
    storage: Storage, job: Job, sources: list[Source], started: float, run_id: str | None = None
) -> Summary:
    run_id, predicts = run_id or f"parse-{uuid.uuid4().hex[:8]}", not job.importing
    with (
        claimed(storage, run_id, job.options.lease) as claim,
        closing(Driver(storage, job.options, claim.number)) as driver,
    ):
        plan, _ = driver.plan(run_id, job, sources, started, then_predicts=predicts)
        driver.run(plan, "publish", None, predicts=predicts)
        return driver.finish()


def _list(
    inputs: Sequence[str], storage: Storage, options: ParseOptions, **how: Any
) -> list[Source]:
    check_output(storage)
    listing = list_sources(inputs, options.format, storage.url, **how)
    if unknown := listing.unknown:
        say(f"left out {len(unknown):,} files whose names give no format, such as {unknown[0]!r}")
    return list(listing.sources.values())
