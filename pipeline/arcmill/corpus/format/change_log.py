"""The keys of the documents that each command added or removed, as Parquet for downstream jobs.

A change has a number and a folder, with a file for each commit. It is finished once the manifest
has its number, so what a killed command had committed belongs to the next one's change.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arcmill.corpus.format.manifest import Bundle, part_file, staged_file
from arcmill.corpus.format.parts import Draft, read_batches
from arcmill.storage.folders import Storage

ADDED, REMOVED = "added", "removed"
# Six weeks of hourly runs, as in the history.
KEPT_CHANGES = 1000
_SCHEMA = pa.schema([("doc_key", pa.int64()), ("change", pa.string())])

# `ADDED` or `REMOVED`, and keys. A document whose rows were replaced is removed, and then added.
Entry = tuple[str, pa.Array]


def change_folder(number: int) -> str:
    return f"_arcmill/changes/{number:09d}"


def change_file(number: int, index: int) -> str:
    return f"{change_folder(number)}/{index:07d}.parquet"


def write_entries(storage: Storage, file: str, entries: Iterable[Entry]) -> bool:
    """Says whether there were any."""
    with Draft(_SCHEMA) as draft:
        for change, keys in entries:
            draft.add(pa.record_batch([keys, pa.repeat(change, len(keys))], _SCHEMA))
        if draft.rows:
            draft.put(storage, file)
        return bool(draft.rows)


def forget_change(storage: Storage, number: int) -> None:
    storage.clear(change_folder(number))
    if storage.local:
        with suppress(OSError):
            Path(storage.path(change_folder(number))).rmdir()


def keys_in(
    storage: Storage, change: str, bundles: Iterable[Bundle], staged: bool
) -> Iterator[Entry]:
    for part in filter(None, (bundle.parts.get("documents") for bundle in bundles)):
        file = (staged_file if staged else part_file)("documents", part.name)
        yield from ((change, rows["doc_key"]) for rows in read_batches(storage, file, ["doc_key"]))


def differences(storage: Storage, old: Sequence[Bundle], left: Sequence[Bundle]) -> Iterator[Entry]:
    """Between published bundles and what is left of each, which is staged."""

    def places(file: str) -> pa.Table:
        return pa.Table.from_batches(read_batches(storage, file, ["doc_key", "source", "position"]))

    for before, after in zip(old, left, strict=True):
        if "documents" not in after.parts:
            yield from keys_in(storage, REMOVED, [before], staged=False)
        elif (part := after.parts["documents"]) != before.parts["documents"]:
            then, now = (
                places(before.file("documents")),
                places(staged_file("documents", part.name)),
            )
            stays = np.isin(then["doc_key"], now["doc_key"])
            # Those that stay are in the order that they had.
            same = (
                pc.equal(then[name].filter(stays), now[name]) for name in ("source", "position")
            )
            moved = now["doc_key"].filter(pc.invert(pc.and_(*same))).combine_chunks()
            yield REMOVED, then["doc_key"].filter(~stays).combine_chunks()
            yield from ((REMOVED, moved), (ADDED, moved))
