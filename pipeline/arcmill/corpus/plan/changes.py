"""Compares a run's inputs with what the corpus holds: which files are to be read, and how."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arcmill.corpus.format.deleted import read_deleted
from arcmill.corpus.format.hashes import text_hashes
from arcmill.corpus.format.ledger import Ledger
from arcmill.corpus.format.parts import rows_of
from arcmill.corpus.format.rewriting import bundles_holding
from arcmill.corpus.format.runs import RunRecord
from arcmill.corpus.format.shards import Piece
from arcmill.corpus.format.sources import Register, SourceEntry
from arcmill.corpus.format.tables import provenance_columns
from arcmill.corpus.job import Job
from arcmill.corpus.plan.models import CHOICE, sources_awaiting, sources_of_other_models
from arcmill.corpus.plan.recognition import Recogniser
from arcmill.errors import UsageError
from arcmill.inputs.archives import member_of
from arcmill.inputs.options import ReadOptions
from arcmill.inputs.reader import reader_class
from arcmill.inputs.records import Counts, Interpreter
from arcmill.inputs.sources import KEYS_PER_SOURCE, Source

_UNFINISHED = ["new", "partial", "obsolete"]
_SAMPLED = 50


@dataclass
class SourceChanges:
    # A piece for each file to be read. One that is partly published has the cut that it had.
    pending: list[Piece] = field(default_factory=list)
    # Sources that were read before a kept column was added.
    lacking: list[int] = field(default_factory=list)
    # Sources whose texts may never be published, though others' were dropped as their duplicates.
    abandoned: set[int] = field(default_factory=set)
    # How many have rejects that could be parsed now, beside rows of another model.
    held_back: int = 0
    moved: dict[str, str] = field(default_factory=dict)
    copies: dict[str, str] = field(default_factory=dict)
    # Sources whose files have other content now, and those whose files became another source's.
    edited: set[int] = field(default_factory=set)
    overwritten: list[int] = field(default_factory=list)


def find_changes(ledger: Ledger, job: Job, files: Sequence[Source]) -> SourceChanges:
    """New files get their numbers in the register, where moves and copies are noted too."""
    register, choice = ledger.register, job.options.on_model_change
    digest, digests = job.options_id, job.options_by_id
    awaiting = sources_awaiting(ledger, job)
    outdated = sources_of_other_models(ledger, job) if awaiting or choice == "reparse" else set()
    # A source is read again as a whole, which would replace the rows that are to be kept.
    held_back = set() if choice == "reparse" else awaiting & outdated
    outdated = awaiting | outdated if choice == "reparse" else awaiting - held_back

    def alike(entry: SourceEntry) -> bool:
        return entry.options_id in digests and entry.imported == job.importing

    def same_dialect(entry: SourceEntry) -> bool:
        dialect = reader_class(entry.format).dialect
        return dialect(found.left.get(entry.number, entry.path)) == dialect(entry.path)

    def only_adds(entry: SourceEntry) -> bool:
        """Once a file was edited, only all of its records tell which deleted ones it still has."""
        sound = entry.state == "whole" and not entry.stale and not member_of(entry.path)
        return sound and (entry.in_place or entry.number not in with_deletions())

    @cache
    def with_deletions() -> set[int]:
        return set(np.unique(read_deleted(ledger)["key"].to_numpy() // KEYS_PER_SOURCE).tolist())

    doubtful, numbers = _doubtful(register, job, files, outdated)
    found = Recogniser(register, numbers, alike, partial(_resembles, ledger, job)).recognise(
        doubtful, job.options.keep_copies
    )
    changes = SourceChanges(moved=found.moved, copies=found.copies, held_back=len(held_back))
    changes.overwritten = found.overwritten
    if job.options.on_overwrite == "replace":
        for entry in map(register.__getitem__, found.overwritten):
            register.put(entry._replace(state="obsolete"))
    changes.abandoned = _abandoned(ledger, found.sources)
    for source in found.sources:
        entry = register[source.number]
        changed, has_rows = entry.source != source, entry.state not in ("new", "copy")
        in_place = not entry.top or (entry.in_place and not changed and alike(entry))
        piece = Piece(source, fingerprint=found.fingerprints.get(source.path), in_place=in_place)
        reread = not alike(entry) or entry.format != source.format
        # A list of sources that was rebuilt has no options.
        at_stake = has_rows and entry.options_id and (entry.documents or entry.deleted)
        if reread and at_stake and choice is None and (changed or not entry.stale):
            raise UsageError(f"{source.path} is in {job.out}, read with other options: {CHOICE}")
        # One that only grew has lost nothing, though its last record may have changed.
        grew = source.number in found.grown and not reread
        if changed and not grew and not (reread and choice == "reparse"):
            changes.edited.add(source.number)
        if not has_rows and in_place:
            fresh = SourceEntry(
                source.number, *source[:4], options_id=digest, imported=job.importing
            )
            register.put(fresh._replace(top=entry.top, removed=entry.removed))
        elif changed or entry.stale or entry.state not in ("whole", "partial"):
            piece = piece._replace(replaces=True)
            as_before = not reread and entry.options_id == digest and entry.number not in outdated
            if as_before and not entry.lost and same_dialect(entry):
                piece = piece._replace(reuses=True)
                if grew and only_adds(entry):
                    piece = piece._replace(
                        after=entry.records, after_bytes=found.grown[entry.number]
                    )
        elif not alike(entry) and not (entry.documents or entry.deleted):
            # Nothing of worth is lost, as after a first try with the wrong --encoding.
            piece = piece._replace(replaces=True)
        elif entry.number in outdated if alike(entry) else choice == "reparse":
            piece = piece._replace(replaces=True)
        elif entry.state == "partial":
            # Other options may count records in another way, so a file is not finished with them.
            resumed = entry.options_id == digest and alike(entry)
            piece = piece._replace(replaces=not resumed, cut_bytes=entry.cut_bytes * resumed)
        else:
            changes.lacking += [entry.number] * (alike(entry) and entry.options_id != digest)
            continue
        if entry.deleted and _id_field(ledger, entry) != job.options.id_field:
            register.put(entry._replace(renamed=True))
        changes.pending.append(piece)
    return changes


def _resembles(ledger: Ledger, job: Job, entry: SourceEntry, file: Source) -> bool:
    """Whether nine in ten of a source's first texts are among the file's first."""
    columns, stored = (
        ["doc_key", provenance_columns(ledger.manifest.kept)["text_hash"]],
        list[str](),
    )
    bundles = bundles_holding(ledger.manifest, [entry.number])
    for rows in (r for b in bundles for r in rows_of(ledger.storage, b, "documents", columns)):
        own = rows.column(1).filter(rows["doc_key"].to_numpy() // KEYS_PER_SOURCE == entry.number)
        stored += own[: _SAMPLED - len(stored)].to_pylist()
        if len(stored) == min(_SAMPLED, entry.documents):
            break
    unsorted = job.options.model_copy(update={"languages": ()})
    records = Interpreter(unsorted, detecting=False).read(file, None, Counts())
    texts = pa.array([record.text for record in islice(records, 10 * _SAMPLED)], pa.large_string())
    lacking = set(stored) - set(text_hashes(texts).to_pylist())
    return len(set(stored)) > 1 and 10 * len(lacking) <= len(set(stored))


def _id_field(ledger: Ledger, entry: SourceEntry) -> str:
    return ReadOptions.stored(ledger.manifest.options_by_id.get(entry.options_id, {})).id_field


def _doubtful(
    register: Register, job: Job, files: Sequence[Source], outdated: set[int]
) -> tuple[list[Source], dict[str, int]]:
    """The files that are not plainly in the corpus as they are, and the numbers that they have.

    In a feed's folder nearly all are, so this looks at columns and not at each file.
    """
    rows = register.rows
    if not len(rows) or not files:
        return list(files), {}
    paths, formats, sizes, stamps, _ = zip(*files, strict=True)
    listed = pa.array(map(os.fsencode, paths), pa.large_binary(), size=len(paths))
    place = pc.index_in(listed, pc.if_else(rows["retired"], None, rows["path"]).combine_chunks())
    expected = {
        "format": pa.array(formats, pa.string()),
        "size": pa.array(sizes, pa.int64()),
        "stamp": pa.array(stamps, pa.string()),
        "state": "whole",
        "stale": False,
        "options_id": job.options_id,
        "imported": job.importing,
    }
    numbers = pc.add(place, 1).fill_null(0).to_numpy()
    plain = ~np.isin(numbers, list(outdated))
    for name, value in expected.items():
        plain &= np.asarray(pc.equal(rows[name].take(place), value).fill_null(False))
    others = np.flatnonzero(~plain).tolist()
    return [files[i] for i in others], {paths[i]: int(numbers[i]) for i in others if numbers[i]}


def _abandoned(ledger: Ledger, listed: list[Source]) -> set[int]:
    """The sources that lose their rows, or that the last run left unfinished and this one skips."""
    register, last = ledger.register, RunRecord.of(ledger.manifest)
    if not register.totals()["duplicates"]:
        return set()
    resumed, states = set(listed), ["obsolete"] if last and last.finished else _UNFINISHED
    unfinished = register.where(pc.is_in(register.rows["state"], pa.array(states)))
    return {entry.number for entry in unfinished if entry.source not in resumed}


def mark_dependents(register: Register, numbers: set[int]) -> bool:
    """Mark the sources that depend on these to be read again. Says whether any is newly marked."""
    dependents = [o for o in register.depending_on(numbers) if not o.stale] if numbers else []
    for entry in dependents:
        register.put(entry._replace(stale=True))
    return bool(dependents)
