"""Makes a run's plan: finds what is to be read, cuts it into shards, and rules on its records."""

import time

from arcmill.corpus.driver import Driver
from arcmill.corpus.inputs.listing import Listing
from arcmill.corpus.inputs.preflight import check_language_field, check_text_field, preview
from arcmill.corpus.inputs.urls import shown
from arcmill.corpus.job import Job
from arcmill.corpus.ledger.commits import Ledger
from arcmill.corpus.ledger.deleted import DELETED
from arcmill.corpus.ledger.faults import InputFault
from arcmill.corpus.ledger.opening import set_columns
from arcmill.corpus.ledger.shards import Shard
from arcmill.corpus.ledger.summary import RunRecord
from arcmill.corpus.planning.changes import Changes, find_changes, mark_dependents
from arcmill.corpus.planning.cutting import cut
from arcmill.corpus.planning.filling import fill_kept_columns
from arcmill.corpus.planning.models import check_model_change
from arcmill.corpus.planning.plan import Plan, kept_columns, outline
from arcmill.corpus.progress import say
from arcmill.corpus.runs.records import begin_run, note_skipped_files
from arcmill.corpus.worker.survey import survey


def plan_run(
    ledger: Ledger, driver: Driver, job: Job, listing: Listing, then_predicts: bool
) -> Plan:
    """The plan of a run that has now begun."""
    manifest, files = ledger.manifest, list(listing.sources.values())
    kept = kept_columns(manifest, job.options.kept_types, job.out)
    job = job.model_copy(update={"kept": kept, "claim": ledger.claim})
    notes = [*(note.message for note in listing.notes() if not note.loss)]
    notes += check_model_change(manifest, job)
    changes = find_changes(ledger, job, files)
    moved, copies = changes.moved, changes.copies
    if not ledger.register.has_documents(job.reading):
        check_text_field((piece.source for piece in changes.pending), job.options)
    notes += check_language_field((piece.source for piece in changes.pending), job.options)
    doubts = preview((piece.source for piece in changes.pending), job.options)
    while True:
        moved, copies = changes.moved | moved, changes.copies | copies
        shards, faults, losing = _shards(ledger, driver, job, changes, then_predicts)
        if not mark_dependents(ledger.register, losing | changes.abandoned):
            break
        changes = find_changes(ledger, job, files)

    set_columns(ledger, kept)
    faults += fill_kept_columns(ledger, job, changes.lacking)
    if changes.lacking:
        notes.append(f"read {len(changes.lacking):,} earlier files again for the added --keep")
    if changes.held_back:
        notes.append(
            f"{changes.held_back:,} earlier files have records whose language has a model now, "
            "and also rows of another model: --on-model-change reparse reads them again"
        )
    notes += _recognised(moved, "moved here") + _recognised(copies, "copied", " (--keep-copies)")
    run = RunRecord(
        run_id=job.run_id,
        command="import" if job.importing else "parse",
        model=job.model,
        model_name="" if job.importing else job.options.model,
        language=job.language,
        max_rejects=job.options.max_rejects,
        files=len(changes.pending),
        moved=len(moved),
        copies=len(copies),
        notes=tuple(notes),
        doubts={doubt.column or "": doubt.message for doubt in doubts},
        started=job.started,
        planned=time.time(),
    )
    faults += note_skipped_files(ledger.storage, listing)
    chosen = manifest.chosen if job.importing else (job.model,)
    begin_run(
        ledger, job, run, shards, faults, chosen=chosen, readings=manifest.readings | job.readings
    )
    for note in notes:
        say(note)
    return Plan.model_construct(job=job, shards=tuple(shards))


def _shards(
    ledger: Ledger, driver: Driver, job: Job, changes: Changes, then_predicts: bool
) -> tuple[list[Shard], list[InputFault], set[int]]:
    """The shards, the inputs that could not be read, and the sources that are to lose a text."""
    sketch = outline(job, changes.pending)
    shards, faults = sketch.shards, []
    everything = job.options.dedup or DELETED in ledger.manifest.lists
    surveys = everything or not all(piece.in_place for piece in changes.pending)
    if sketch.tasks and then_predicts:
        driver.open(sketch.tasks, job.options)
    elif sketch.uncut or (sketch.tasks and surveys):
        driver.open(sketch.tasks if job.importing or surveys else len(sketch.uncut), None)
    if sketch.uncut:
        places = (
            () if p.replaces else ledger.register[p.source.number].places for p in sketch.uncut
        )
        calls = {
            shown(piece.source.path): (job, piece, frozenset(published))
            for piece, published in zip(sketch.uncut, places, strict=True)
        }
        for _, result in driver.map("cut", cut, calls):
            if isinstance(result, InputFault):
                faults.append(result)
            else:
                shards += result
    losing = set[int]()
    if wanted := [s for s in shards if everything or not all(p.in_place for p in s.pieces)]:
        from arcmill.corpus.planning.rulings import rule

        names = {shard.name for shard in wanted}
        surveyed = _surveyed(driver, job, wanted, ledger.manifest.loose, faults)
        ruled, losing = rule(ledger, surveyed, job.options.dedup) if surveyed else ([], losing)
        shards = [*(shard for shard in shards if shard.name not in names), *ruled]
    return sorted(shards, key=lambda shard: shard.name), faults, losing


def _surveyed(
    driver: Driver, job: Job, shards: list[Shard], loosely: bool, faults: list[InputFault]
) -> list[Shard]:
    """The shards without the sources that could not be read: no record goes in unruled."""
    by_name, failed = {shard.name: shard for shard in shards}, set[int]()
    calls = {name: (job, shard, loosely) for name, shard in by_name.items()}
    for name, (read, failures) in driver.map("survey", survey, calls):
        failed |= {piece.source.number for piece in by_name[name].pieces} - read
        faults += failures
    left = ((s, tuple(p for p in s.pieces if p.source.number not in failed)) for s in shards)
    return [shard.model_copy(update={"pieces": pieces}) for shard, pieces in left if pieces]


def _recognised(files: dict[str, str], how: str, advice: str = "") -> list[str]:
    if not files:
        return []
    path, earlier = map(shown, next(iter(files.items())))
    more = f", and {len(files) - 1:,} more like it" if len(files) > 1 else ""
    return [f"not parsed again{advice}: {path}, which was {how} from {earlier}{more}"]
