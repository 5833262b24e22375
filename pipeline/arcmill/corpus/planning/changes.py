"""Compares a run's inputs with what the corpus holds: which files are to be read, and how."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arcmill.corpus.inputs.options import ReadOptions
from arcmill.corpus.inputs.sources import Source
from arcmill.corpus.job import Job
from arcmill.corpus.ledger.commits import Ledger
from arcmill.corpus.ledger.register import Origin, Register
from arcmill.corpus.ledger.shards import Piece
from arcmill.corpus.ledger.summary import RunRecord
from arcmill.corpus.planning.models import CHOICE, sources_awaiting, sources_of_other_models
from arcmill.corpus.planning.recognition import Recogniser
from arcmill.errors import UsageError

_UNFINISHED = ["new", "partial", "obsolete"]


@dataclass
class Changes:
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


def find_changes(ledger: Ledger, job: Job, files: Sequence[Source]) -> Changes:
    """New files get their numbers in the register, where moves and copies are noted too."""
    register, choice = ledger.register, job.options.on_model_change
    reading, readings = job.reading, job.readings
    awaiting = sources_awaiting(ledger, job)
    outdated = sources_of_other_models(ledger, job) if awaiting or choice == "reparse" else set()
    # A source is read again as a whole, which would replace the rows that are to be kept.
    held_back = set() if choice == "reparse" else awaiting & outdated
    outdated = awaiting | outdated if choice == "reparse" else awaiting - held_back

    def alike(origin: Origin) -> bool:
        return origin.reading in readings and origin.imported == job.importing

    doubtful, numbers = _doubtful(register, job, files, outdated)
    found = Recogniser(register, numbers, alike).recognise(doubtful, job.options.keep_copies)
    changes = Changes(moved=found.moved, copies=found.copies, held_back=len(held_back))
    changes.overwritten = found.overwritten
    if job.options.on_overwrite == "replace":
        for origin in map(register.__getitem__, found.overwritten):
            register.put(origin._replace(state="obsolete"))
    changes.abandoned = _abandoned(ledger, found.sources)
    for source in found.sources:
        origin = register[source.number]
        changed, has_rows = origin.source != source, origin.state not in ("new", "copy")
        in_place = not origin.top or (origin.in_place and not changed and alike(origin))
        piece = Piece(source, fingerprint=found.fingerprints.get(source.path), in_place=in_place)
        reread = not alike(origin) or origin.format != source.format
        # A list of sources that was made anew has no readings.
        at_stake = has_rows and origin.reading and (origin.documents or origin.deleted)
        if reread and at_stake and choice is None and (changed or not origin.stale):
            raise UsageError(f"{source.path} is in {job.out}, read with other options: {CHOICE}")
        if changed and not (reread and choice == "reparse"):
            changes.edited.add(source.number)
        if not has_rows and in_place:
            fresh = Origin(source.number, *source[:4], reading=reading, imported=job.importing)
            register.put(fresh._replace(top=origin.top, removed=origin.removed))
        elif changed or origin.stale or origin.state not in ("whole", "partial"):
            piece = piece._replace(replaces=True)
        elif not alike(origin) and not (origin.documents or origin.deleted):
            # Nothing of worth is lost, as after a first try with the wrong --encoding.
            piece = piece._replace(replaces=True)
        elif origin.number in outdated if alike(origin) else choice == "reparse":
            piece = piece._replace(replaces=True)
        elif origin.state == "partial":
            # Other options may count records in another way, so a file is not finished with them.
            resumed = origin.reading == reading and alike(origin)
            piece = piece._replace(replaces=not resumed, cut_bytes=origin.cut_bytes * resumed)
        else:
            changes.lacking += [origin.number] * (alike(origin) and origin.reading != reading)
            continue
        if origin.deleted and _id_field(ledger, origin) != job.options.id_field:
            register.put(origin._replace(renamed=True))
        changes.pending.append(piece)
    return changes


def _id_field(ledger: Ledger, origin: Origin) -> str:
    return ReadOptions.stored(ledger.manifest.readings.get(origin.reading, {})).id_field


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
        "reading": job.reading,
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
    return {origin.number for origin in unfinished if origin.source not in resumed}


def mark_dependents(register: Register, numbers: set[int]) -> bool:
    """Have the sources that lean on these read again, and say whether that is news."""
    dependents = [o for o in register.leaning_on(numbers) if not o.stale] if numbers else []
    for origin in dependents:
        register.put(origin._replace(stale=True))
    return bool(dependents)
