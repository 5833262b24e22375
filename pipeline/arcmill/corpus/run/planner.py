"""Makes a run's plan: finds what is to be read, cuts it into shards, and drops duplicates."""

import time
from collections.abc import Iterable
from itertools import chain
from typing import NamedTuple

from arcmill.corpus.format.deleted import DELETED
from arcmill.corpus.format.faults import InputFault
from arcmill.corpus.format.ledger import Ledger
from arcmill.corpus.format.opening import set_columns, set_tables
from arcmill.corpus.format.runs import RunRecord
from arcmill.corpus.format.shards import Piece, pack
from arcmill.corpus.format.tables import chosen_tables
from arcmill.corpus.job import Job
from arcmill.corpus.plan.changes import SourceChanges, find_changes, mark_dependents
from arcmill.corpus.plan.dedup import Decisions, drop_duplicates, surveyed
from arcmill.corpus.plan.growth import ends_in_reject, tails
from arcmill.corpus.plan.kept_columns import fill_kept_columns
from arcmill.corpus.plan.models import check_model_change
from arcmill.corpus.plan.overwrites import OverwriteGuard
from arcmill.corpus.plan.partitions import each, ranges
from arcmill.corpus.plan.rereading import remember_other_texts
from arcmill.corpus.plan.sharding import Outline, Plan, cut, kept_columns, outline, shard_bytes
from arcmill.corpus.progress import say
from arcmill.corpus.remembered import Recalled
from arcmill.corpus.run.driver import Driver
from arcmill.corpus.run.lifecycle import begin_run, note_skipped_files
from arcmill.inputs.listing import Listing
from arcmill.inputs.preflight import check_language_field, check_text_field, preview
from arcmill.inputs.sources import shown


class Request(NamedTuple):
    job: Job
    listing: Listing
    # None for a run whose options the corpus is not to remember.
    recalled: Recalled | None = None


def plan_run(ledger: Ledger, driver: Driver, request: Request, staged: bool) -> Plan:
    """The plan of a run that has now begun. Unless it is `staged`, its pool goes on to parse."""
    job, listing, recalled = request
    manifest, files = ledger.manifest, list(listing.sources.values())
    kept = kept_columns(manifest, job.options.kept_types, job.out)
    wanted = chosen_tables(job.options.tables) if job.options.tables else manifest.tables
    own = {
        "kept": kept,
        "tables": wanted,
        "claim": ledger.claim,
        "has_deletions": DELETED in manifest.lists,
    }
    job = job.model_copy(update=own)
    notes = [*(note.message for note in listing.notes() if not note.loss)]
    notes += check_model_change(manifest, job)
    ledger.register.reveal(listing.sources)
    changes = find_changes(ledger, job, files)
    if not ledger.register.has_documents(job.options_id):
        check_text_field((piece.source for piece in changes.pending), job.options)
    notes += check_language_field((piece.source for piece in changes.pending), job.options)
    doubts = preview((piece.source for piece in changes.pending), job.options)
    notes += recalled.notes() if recalled else []

    if added := set_tables(ledger, wanted):
        notes.append(f"added {', '.join(added)} for the earlier documents")
    moved, copies, guard = changes.moved, changes.copies, OverwriteGuard(ledger, job, changes)
    duplicates = 0
    stored = manifest.documents_by_model().total()
    if recalled and job.options.dedup and stored and not manifest.deduplicated:
        driver.open(len(ranges(stored)), None)
        duplicates = drop_duplicates(ledger, driver.map)
        driver.close()
    while True:
        (shards, uncut), faults, decisions = _shards(ledger, driver, job, changes, staged)
        if guard.intervenes(changes, decisions.leaving):
            files = [file for file in files if file.path not in guard.held]
        elif not mark_dependents(ledger.register, decisions.losing | changes.abandoned):
            break
        changes = find_changes(ledger, job, files)
        moved, copies = changes.moved | moved, changes.copies | copies

    set_columns(ledger, kept)
    faults += fill_kept_columns(ledger, job, changes.lacking)
    if changes.lacking:
        notes.append(f"read {len(changes.lacking):,} earlier files again for the added --keep")
    if changes.held_back:
        notes.append(
            f"{changes.held_back:,} earlier files have records whose language has a model now, "
            "and also rows of another model: --on-model-change reparse reads them again"
        )
    hidden = {entry.path for entry in ledger.register.hidden()}
    notes += _recognised(moved, hidden, "moved here")
    notes += _recognised(copies, hidden, "copied", " (--keep-copies)")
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
        notes=(*notes, *guard.notes),
        doubts={doubt.column or "": doubt.message for doubt in doubts},
        started=job.started,
        planned=time.time(),
    ).counting(duplicates=duplicates)
    faults += note_skipped_files(ledger.storage, listing) + guard.faults(listing.sources)
    remembered, unique = dict(manifest.remembered), ledger.manifest.deduplicated
    if recalled:
        remembered[run.command] = recalled.to_remember(job.options, listing)
    begin_run(
        ledger,
        job,
        run,
        shards,
        faults,
        chosen=manifest.chosen if job.importing else (job.model,),
        options_by_id=manifest.options_by_id | job.options_by_id,
        remembered=remembered,
        newlines=recalled.newlines if recalled else manifest.newlines,
        deduplicated=bool(recalled or unique)
        if job.options.dedup
        else unique and not (shards or uncut),
    )
    for note in run.notes:
        say(note)
    return Plan.model_construct(job=job, shards=tuple(shards), uncut=tuple(uncut))


def _shards(
    ledger: Ledger, driver: Driver, job: Job, changes: SourceChanges, staged: bool
) -> tuple[Outline, list[InputFault], Decisions]:
    """The shards, the inputs that could not be read, and what a survey of the records found."""
    everything = job.options.dedup or DELETED in ledger.manifest.lists
    reused = {entry.path for entry in ledger.register.retired()}

    def needs_survey(pieces: Iterable[Piece]) -> bool:
        return everything or any(
            not p.in_place or (p.reuses and not p.after) or p.source.path in reused for p in pieces
        )

    def open_pool(sketch: Outline, busy: bool) -> None:
        if sketch.tasks and not (staged or job.importing):
            driver.open(sketch.tasks, job.options)
        elif sketch.uncut or (sketch.tasks and busy):
            driver.open(sketch.tasks if job.importing or busy else len(sketch.uncut), None)

    if grown := [piece for piece in changes.pending if piece.after]:
        open_pool(outline(job, changes.pending), True)
        checked = _checked_tails(ledger, driver, job, grown)
        changes.pending = [checked.get(piece.source.number, piece) for piece in changes.pending]
        if not all(piece.after for piece in checked.values()):
            # There is more work than the pool was made for.
            driver.close()
    open_pool(sketch := outline(job, changes.pending), needs_survey(changes.pending))
    shards, faults = sketch.shards, []
    remember_other_texts(ledger, driver.map, job, changes.pending)
    # A decision takes all records, and a replacement all of its shards.
    streamed = [
        piece
        for piece in sketch.uncut
        if piece.source.compression and not (staged or piece.replaces or needs_survey([piece]))
    ]
    numbers = {piece.source.number for piece in streamed}
    if uncut := [piece for piece in sketch.uncut if piece.source.number not in numbers]:
        places = (() if p.replaces else ledger.register[p.source.number].places for p in uncut)
        calls = {
            shown(piece.source.path): (job, piece, frozenset(published))
            for piece, published in zip(uncut, places, strict=True)
        }
        for _, result in driver.map("cut", cut, calls):
            if isinstance(result, InputFault):
                faults.append(result)
            else:
                shards += result
    shards.sort(key=lambda shard: shard.name)
    decisions = Decisions([], set(), {})
    if wanted := [shard for shard in shards if needs_survey(shard.pieces)]:
        names = {shard.name for shard in wanted}
        decisions, unread = surveyed(ledger, driver.map, job, wanted)
        faults += unread
        shards = [*(shard for shard in shards if shard.name not in names), *decisions.shards]
    return Outline(sorted(shards, key=lambda shard: shard.name), streamed), faults, decisions


def _checked_tails(
    ledger: Ledger, driver: Driver, job: Job, grown: list[Piece]
) -> dict[int, Piece]:
    """By source. One in which an earlier document has changed counts as edited."""
    wholes = [piece._replace(after=0, after_bytes=0) for piece in grown]
    by_number = {piece.source.number: piece for piece in grown}
    packed = pack(wholes, shard_bytes(job, [piece.weight for piece in wholes]), "")
    calls = ((job.options, [by_number[p.source.number] for p in own.pieces]) for own in packed)
    found = chain.from_iterable(each(driver.map, "compare", tails, calls))
    checked = {}
    for whole, tail in zip(wholes, found, strict=True):
        entry = ledger.register[whole.source.number]
        checked[entry.number] = whole
        if tail and (tail.after == entry.records or ends_in_reject(ledger, entry)):
            checked[entry.number] = tail._replace(in_place=entry.top <= tail.after)
    return checked


def _recognised(files: dict[str, str], hidden: set[str], how: str, advice: str = "") -> list[str]:
    if not (files := {path: earlier for path, earlier in files.items() if path not in hidden}):
        return []
    path, earlier = map(shown, next(iter(files.items())))
    more = f", and {len(files) - 1:,} more like it" if len(files) > 1 else ""
    return [f"not parsed again{advice}: {path}, which was {how} from {earlier}{more}"]
