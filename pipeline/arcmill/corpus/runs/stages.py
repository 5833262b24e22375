"""Takes the shards of a plan through one stage, or through all that are left."""

from typing import Any

from arcmill.corpus.driver import Driver
from arcmill.corpus.ledger.commits import Ledger
from arcmill.corpus.ledger.shards import WORK, Shard
from arcmill.corpus.ledger.summary import RunRecord, Summary
from arcmill.corpus.options import STAGES, Stage
from arcmill.corpus.planning.changes import mark_dependents
from arcmill.corpus.planning.plan import Plan
from arcmill.corpus.runs.compaction import compact_if_crowded
from arcmill.corpus.runs.publishing import Publisher
from arcmill.corpus.runs.records import end_run
from arcmill.corpus.worker.shard_run import Milestone, milestone_file
from arcmill.errors import UsageError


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
    with publisher.publishing():
        for shard in (shard for shard in left if shard.name not in missing):
            receipt = ledger.storage.load(milestone_file(shard, "publish"), Milestone)
            assert receipt is not None
            publisher.add(shard, receipt)
        tasks = ((job, shard) for shard in missing.values())
        weights = {name: shard.weight for name, shard in missing.items()}
        title, parser = ("parse", job.options) if predicts else ("publish", None)
        for name, result in driver.run(title, tasks, weights, "publish", parser, publisher.tick):
            publisher.add(missing[name], result)
        driver.close()
    if publisher.run.faults:
        # What was dropped as a duplicate of a text that never came is read again.
        unread = (p for s in left for p in s.pieces if not ledger.register.holds(p.source))
        mark_dependents(ledger.register, {piece.source.number for piece in unread})
    compacted = compact_if_crowded(ledger, job.options.compact_above)
    return end_run(ledger, publisher.run.model_copy(update={"compacted": compacted}))


def _missing(ledger: Ledger, plan: Plan, stage: Stage) -> list[Shard]:
    """The shards that have not reached the end of `stage`."""
    run = RunRecord.of(ledger.manifest)
    done = set(run.done if run else ())
    files = {f"{WORK}/{name}" for name in ledger.storage.sizes(WORK)}
    onward = STAGES[STAGES.index(stage) :]
    return [
        shard
        for shard in plan.shards
        if shard.name not in done and files.isdisjoint(milestone_file(shard, s) for s in onward)
    ]
