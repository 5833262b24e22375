"""Begins and ends a run: its record, its work files, its faults and the history."""

import time
from collections.abc import Iterable, Sequence
from typing import Any

from arcmill.corpus.format.claim import check_claim
from arcmill.corpus.format.faults import InputFault, known_faults, open_faults, update_faults
from arcmill.corpus.format.ledger import Ledger
from arcmill.corpus.format.manifest import STAGED, staged_file
from arcmill.corpus.format.runs import RunRecord, Summary, record_run
from arcmill.corpus.format.shards import RECORDS, WORK, Shard, work_file
from arcmill.corpus.job import Job
from arcmill.corpus.worker.shard import ShardResult, result_file
from arcmill.inputs.listing import Listing
from arcmill.inputs.sources import shown
from arcmill.languages.shares import language_notice
from arcmill.models.options import AUTO
from arcmill.storage.folders import SCRATCH, Storage, exists


def begin_run(
    ledger: Ledger,
    job: Job,
    run: RunRecord,
    shards: Sequence[Shard],
    faults: Iterable[InputFault] = (),
    **changes: Any,
) -> None:
    """Work files stay if their shard is planned again, as after a kill or a failed stage."""
    storage = ledger.storage
    close_interrupted_run(ledger)
    sizes = {"planned_shards": len(shards), "planned_weight": sum(s.weight for s in shards)}
    run = with_faults(storage, run.model_copy(update=sizes), faults)
    models = ledger.manifest.models | job.models
    routes = {code: tuple(route) for code, route in job.routes.items()} or ledger.manifest.routes
    ledger.commit(run=run.model_dump(), models=models, routes=routes, **changes)

    stems, work = {shard.stem for shard in shards}, {f"{WORK}/{n}" for n in storage.sizes(WORK)}
    wanted = {name for name in work if name[len(WORK) + 1 :].partition(".")[0] in stems}
    wanted |= {work_file(shard.name, RECORDS) for shard in shards}
    staged = {f"{STAGED}/{name}" for name in storage.sizes(STAGED)}
    for file in wanted.intersection(result_file(shard, "publish") for shard in shards):
        receipt = storage.load(file, ShardResult)
        parts = receipt.bundle.parts if receipt and receipt.bundle else {}
        own = {staged_file(table, part.name) for table, part in parts.items()}
        wanted = wanted | own if own <= staged else wanted - {file}
    check_claim(storage, ledger.claim)
    storage.remove(sorted((work | staged) - wanted))


def close_interrupted_run(ledger: Ledger) -> None:
    """Its documents name it, so it belongs in the history."""
    run = RunRecord.of(ledger.manifest)
    if run and not run.finished and run.totals.shards:
        figures = Summary(run).figures()
        record_run(ledger.storage, {**figures, "faults": ["it did not finish", *figures["faults"]]})


def with_faults(
    storage: Storage,
    run: RunRecord,
    faults: Iterable[InputFault],
    read: Iterable[str] = (),
    resumed: Iterable[str] = (),
) -> RunRecord:
    """List the faults that the run has met, and take those of the files that it `read` off.

    A file that it `resumed` to its end is no longer unreadable, but may be damaged as before.
    """
    met = [
        fault.model_copy(update={"run_id": run.run_id, "since": run.started}) for fault in faults
    ]
    mended, readable = set(map(shown, read)), {(shown(path), "unreadable") for path in resumed}
    if mended or readable or met:
        update_faults(storage, met, lambda f: f.source in mended or (f.source, f.kind) in readable)
    by_source = {fault.source: fault for fault in (*run.faults, *met)}
    return run.model_copy(update={"faults": tuple(by_source.values())})


def note_skipped_files(storage: Storage, listing: Listing) -> list[InputFault]:
    """The faults of those that no earlier run has met. One that is gone or read now is mended."""
    skipped = {shown(path) for note in listing.notes() if note.loss for path in note.paths}
    faults = known_faults(storage)
    known = {fault.source for fault in faults if fault.kind == "skipped"}
    mended = {fault.source for fault in faults} & set(map(shown, listing.opened))
    if mended := mended | {path for path in known - skipped if not exists(path)}:
        update_faults(storage, (), lambda fault: fault.source in mended)
    detail = "is an archive of a kind that is not read: unpack it"
    return [InputFault(source=p, kind="skipped", detail=detail) for p in sorted(skipped - known)]


def end_run(ledger: Ledger, run: RunRecord) -> Summary:
    """No worker may be writing."""
    storage = ledger.storage
    if not run.finished:
        ended = {"finished": time.time(), "done": (), "closing_notes": tuple(_closing_notes(run))}
        change = ledger.manifest.change + 1 if ledger.manifest.change_files else None
        run = run.model_copy(update={**ended, "change": change})
        if run.files or run.faults or any(run.totals.counts.values()):
            record_run(storage, Summary(run).figures())
        ledger.commit(last=True, run=run.model_dump())
    clear_work(ledger)
    return Summary(run, tuple(open_faults(storage)))


def clear_work(ledger: Ledger) -> None:
    ledger.settle()
    storage = ledger.storage
    files = [f"{f}/{name}" for f in (WORK, STAGED, SCRATCH) for name in storage.sizes(f)]
    if files:
        check_claim(storage, ledger.claim)
        storage.remove(files)


def _closing_notes(run: RunRecord) -> list[str]:
    totals, notes = run.totals, list(run.closing_notes)
    for column, doubt in run.doubts.items():
        nothing_passed = totals.count("filtered") and not totals.count("documents")
        notes += [doubt] if (totals.count("documents") if column else nothing_passed) else []
    of_one_model = run.command == "parse" and run.model_name != AUTO
    if of_one_model and (notice := language_notice(totals.languages, run.language)):
        notes.append(notice)
    if unread := totals.count("unread_graphs"):
        notes.append(
            f"the DEPS of {unread:,} sentences are not edges between their words: "
            "their trees are imported, and their graphs are not"
        )
    return notes
