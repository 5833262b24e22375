"""Takes documents out of a corpus for good, with every trace of their text and ids."""

import posixpath
import re
from collections.abc import Collection, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arcmill.corpus.format.change_log import REMOVED
from arcmill.corpus.format.deleted import (
    DELETED,
    DELETED_IDS,
    NAMES,
    identities,
    read_deleted,
    take_out,
    unquoted,
    with_unquoted_details,
)
from arcmill.corpus.format.faults import edit_faults
from arcmill.corpus.format.hashes import name_hashes
from arcmill.corpus.format.ledger import Ledger
from arcmill.corpus.format.parts import check_parts, drafting, reject_sources, rows_of
from arcmill.corpus.format.rewriting import bundles_holding, holdings, without
from arcmill.corpus.format.runs import RunRecord, edit_history
from arcmill.corpus.format.sources import SourceEntry
from arcmill.corpus.run.lifecycle import clear_work
from arcmill.inputs.sources import KEYS_PER_SOURCE, shown


def delete(ledger: Ledger, keys: np.ndarray, ids: Sequence[str] = ()) -> None:
    """`keys` are in order, and all the corpus's. `ids` stay out, whether or not they have come.

    The documents go last and in one change, so that after a kill the same command finds them.
    """
    if not len(keys) and not ids:
        return
    clear_work(ledger)
    register, remembered = ledger.register, [read_deleted(ledger)]
    if DELETED not in ledger.manifest.lists:
        _unquote_rejects(ledger)
    _drop_files_named(ledger, set(ids), keys)
    for bundle, own in holdings(ledger.storage, ledger.manifest, keys):
        check_parts(ledger.storage, bundle, ["documents"])
        known = identities(ledger, bundle)
        remembered.append(known.filter(np.isin(known["key"].to_numpy(), own)))
    names = [
        *read_deleted(ledger, DELETED_IDS)["name"].chunks,
        name_hashes(pa.array(ids, pa.string())),
    ]
    lists = {
        DELETED: pa.concat_tables(remembered),
        DELETED_IDS: pa.table([pc.unique(pa.chunked_array(names))], NAMES),
    }
    remaining, old = take_out(ledger, keys, "deleted")
    run = _without_traces(ledger, {shown(entry.path) for entry in register.hidden()})
    ledger.commit(
        remaining,
        old,
        lists=lists,
        logged=[(REMOVED, pa.array(keys))],
        last=True,
        run=run.model_dump() if run else None,
    )


def _unquote_rejects(ledger: Ledger) -> None:
    """Once, since later runs write no quotes."""
    storage, old, new = ledger.storage, [], []
    for bundle in ledger.manifest.bundles:
        details = (rows["detail"] for rows in rows_of(storage, bundle, "rejects", ["detail"]))
        if not all(unquoted(each).equals(each) for each in details):
            check_parts(storage, bundle, ["rejects"])
            with drafting(ledger.manifest.kept) as drafts:
                drafts.rejected = bundle.rejected
                for rows in rows_of(storage, bundle, "rejects"):
                    drafts.add("rejects", with_unquoted_details(rows))
                old.append(bundle)
                new.append(drafts.amend(storage, bundle, ["rejects"]))
    if old:
        ledger.commit(new, old)


def _drop_files_named(ledger: Ledger, ids: set[str], keys: np.ndarray) -> None:
    """A file that is named after a deleted id, and keeps no document, counts as deleted whole."""
    register, leaving = (
        ledger.register,
        np.bincount(keys // KEYS_PER_SOURCE, minlength=len(ledger.register) + 1),
    )
    bare = register.where(pa.array(register.rows["documents"].to_numpy() == leaving[1:]))
    named = [entry for entry in bare if _spare(entry) and ids & _names(entry.path)]
    old = list(bundles_holding(ledger.manifest, numbers := [entry.number for entry in named]))
    storage, kept, nothing = ledger.storage, ledger.manifest.kept, keys[:0]
    new = [without(storage, kept, b, nothing, np.isin(reject_sources(b), numbers)) for b in old]
    for entry in named:
        register.put(entry._replace(rejects=0, duplicates=0, deleted=entry.deleted + _spare(entry)))
    if named:
        # Their paths are about to be hidden, and nothing would tell them afterwards.
        run = _without_traces(ledger, {shown(entry.path) for entry in named})
        ledger.commit(new, old, run=run.model_dump() if run else None)


def _spare(entry: SourceEntry) -> int:
    return entry.rejects + entry.duplicates


def _names(path: str) -> set[str]:
    """The ids that a file may stand for."""
    name = posixpath.basename(path := shown(path))
    stems = (name[: dot.start()] for dot in re.finditer(r"\.", name))
    return {path, f"{path}:1", name, *stems}


def _without_traces(ledger: Ledger, paths: Collection[str]) -> RunRecord | None:
    """Clears the faults and the history of these paths and of quotes. Gives the run to commit."""

    def cleared(message: str) -> str:
        for path in (path for path in paths if path in message):
            message = message.replace(path, "a deleted file")
        return str(unquoted(pa.array([message.encode(errors="replace").decode()]))[0].as_py())

    edit_history(ledger.storage, cleared)
    edit_faults(
        ledger.storage, lambda fault: None if fault.source in paths else cleared(fault.detail)
    )
    if not (run := RunRecord.of(ledger.manifest)):
        return None
    faults = (fault for fault in run.faults if fault.source not in paths)
    own = {
        "first_reject": cleared(run.first_reject),
        "faults": tuple(f.model_copy(update={"detail": cleared(f.detail)}) for f in faults),
    }
    # These were said when it ran, and may hold any path or value.
    return run.model_copy(update={**own, "notes": (), "closing_notes": (), "doubts": {}})
