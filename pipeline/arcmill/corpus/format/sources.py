"""Every file that a corpus has met, under the number that it keeps for good.

The rows stay in Arrow, and become Python only for the files that a run has to look at.
"""

import hashlib
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arcmill.corpus.format.hashes import Fingerprint
from arcmill.inputs.options import FormatName
from arcmill.inputs.sources import Source
from arcmill.storage.urls import without_password

# new: planned, with no rows yet. partial: some pieces of its first version are published.
# copy: another source has its content. obsolete: its rows are to go, as its file was overwritten.
State = Literal["new", "partial", "whole", "copy", "obsolete"]
HAS_ROWS = ("whole", "partial")
# What a source's records became. These add up to `records`.
FATES = ("documents", "rejects", "filtered", "duplicates", "deleted", "lost")
TALLIES = ("records", *FATES, "misfits")
# Begins what is stored in place of the path of a file whose every document was deleted.
_HIDDEN = "deleted:"
# A change copies the pages that it falls in, and not every row. A page is whole blocks.
_BLOCK_ROWS, _PAGE_ROWS = 128, 4096


class SourceEntry(NamedTuple):
    """A source, in the version whose rows the corpus has."""

    number: int
    path: str
    format: FormatName
    size: int
    stamp: str
    state: State = "new"
    # With `length` and `head`, its fingerprint. Format 1 had none, and format 2 only the digest.
    digest: str = ""
    # The digest of the options that it was read with, and whether its trees were its own.
    options_id: str = ""
    imported: bool = False
    # It is to be read again, though it has not changed.
    stale: bool = False
    # The highest serial number that a `doc_key` of it has ever had, and whether each is a position.
    top: int = 0
    in_place: bool = True
    # While it is partial: how it was cut, the places that are published, and the last one if so.
    cut_bytes: int = 0
    places: Sequence[int] = ()
    last_place: int = -1
    copy_of: int = 0
    # The sources that hold the texts which --dedup dropped from this one.
    depends_on: Sequence[int] = ()
    records: int = 0
    documents: int = 0
    rejects: int = 0
    filtered: int = 0
    duplicates: int = 0
    deleted: int = 0
    lost: int = 0
    misfits: int = 0
    length: int = 0
    head: str = ""
    # Its path belongs to another source now.
    retired: bool = False
    # The documents that it had and lost to a change of its file, over all time.
    removed: int = 0
    # Its records have been read with more than one --id-field.
    renamed: bool = False
    # For a copy whose original has grown since: the digest that the original has now.
    copy_within: str = ""

    @property
    def source(self) -> Source:
        return Source(self.path, self.format, self.size, self.stamp, self.number)

    def emptied(self, state: State) -> "SourceEntry":
        """With no rows. The keys that it gave out stay taken."""
        lasting = {name: getattr(self, name) for name in ("top", "retired", "removed", "renamed")}
        return SourceEntry(*self[:5], state, in_place=not self.top, **lasting)

    def holding(self, content: Fingerprint) -> "SourceEntry":
        return self._replace(**content._asdict())

    def counting(self, counts: Mapping[str, Any]) -> "SourceEntry":
        return self._replace(**counts)

    def at(self, source: Source) -> "SourceEntry":
        """The same content, found as that file."""
        return self._replace(
            path=source.path, format=source.format, size=source.size, stamp=source.stamp
        )


# A path is bytes, since a file's name need not be UTF-8.
_TYPES = {
    "path": pa.large_binary(),
    **dict.fromkeys(
        ("format", "stamp", "state", "digest", "options_id", "head", "copy_within"), pa.string()
    ),
    **dict.fromkeys(("imported", "stale", "in_place", "retired", "renamed"), pa.bool_()),
    **dict.fromkeys(("places", "depends_on"), pa.list_(pa.int64())),
}
REGISTER = pa.schema([(name, _TYPES.get(name, pa.int64())) for name in SourceEntry._fields])
_NO_ROWS = pa.Table.from_batches([], REGISTER)


class Register:
    def __init__(self, rows: pa.Table) -> None:
        """A column that an earlier format lacked gets its default."""
        for column in list(REGISTER)[rows.num_columns :]:
            default = pa.scalar(SourceEntry._field_defaults[column.name], column.type)
            rows = rows.append_column(column, pa.repeat(default, len(rows)))
        # Format 2 stored an input's password.
        if outdated := pc.any(pc.match_substring_regex(rows["path"], "://[^/:@]*:[^/]*@")).as_py():
            paths = map(without_password, map(os.fsdecode, rows["path"].to_pylist()))
            rows = rows.set_column(1, "path", pa.array(map(os.fsencode, paths), pa.large_binary()))
        self._count = len(rows)
        self._pages = [rows.slice(first, _PAGE_ROWS) for first in range(0, len(rows), _PAGE_ROWS)]
        self._changed: dict[int, SourceEntry] = {}
        self._block: tuple[int, list[SourceEntry]] = (-1, [])
        self.unsaved = bool(outdated)

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, number: int) -> SourceEntry:
        if number in self._changed:
            return self._changed[number]
        block, row = divmod(number - 1, _BLOCK_ROWS)
        if block != self._block[0]:
            page, first = divmod(block * _BLOCK_ROWS, _PAGE_ROWS)
            self._block = block, _entries(self._pages[page].slice(first, _BLOCK_ROWS))
        return self._block[1][row]

    def put(self, entry: SourceEntry) -> None:
        self._changed[entry.number], self.unsaved = entry, True
        if len(self._changed) >= _PAGE_ROWS:
            self._merge()

    def add(self, source: Source) -> SourceEntry:
        self._count += 1
        self.put(
            entry := SourceEntry(self._count, source.path, source.format, source.size, source.stamp)
        )
        return entry

    @property
    def rows(self) -> pa.Table:
        self._merge()
        return pa.concat_tables(self._pages or [_NO_ROWS])

    def stored(self) -> pa.Table:
        """`rows` without the paths that may be the ids of deleted documents."""
        rows = self.rows
        if not (hidden := self._hidden()).any():
            return rows
        paths = map(os.fsdecode, rows["path"].filter(hidden).to_pylist())
        hashes = pa.array(map(hidden_path, paths), pa.large_binary())
        column = pc.replace_with_mask(rows["path"].combine_chunks(), pa.array(hidden), hashes)
        return rows.set_column(REGISTER.get_field_index("path"), "path", column)

    def hidden(self) -> list[SourceEntry]:
        return list(self.where(pa.array(self._hidden())))

    def reveal(self, paths: Iterable[str]) -> None:
        """Give the hidden sources among these files their paths again, for the time of a run."""
        if hidden := {o.path: o for o in self.hidden() if not o.retired}:
            for path in paths:
                if entry := hidden.get(hidden_path(path)):
                    self.put(entry._replace(path=path))

    def _hidden(self) -> np.ndarray:
        """The sources of which only deleted records are left, and their copies."""
        deleted, documents, rejects, copy_of = (
            self.rows[name].to_numpy() for name in ("deleted", "documents", "rejects", "copy_of")
        )
        own = (deleted > 0) & (documents + rejects == 0)
        hidden: np.ndarray = own | np.append(False, own)[copy_of]
        return hidden

    def where(self, mask: pa.Array | pa.ChunkedArray) -> Iterator[SourceEntry]:
        """The sources for which a mask over `rows` is true."""
        for batch in self.rows.filter(mask).to_batches(_BLOCK_ROWS):
            yield from _entries(batch)

    def in_state(self, state: State) -> list[SourceEntry]:
        return list(self.where(pc.equal(self.rows["state"], state)))

    def retired(self) -> list[SourceEntry]:
        """Those that have documents, and are to keep them."""
        found = self.where(pc.and_(self.rows["retired"], pc.greater(self.rows["documents"], 0)))
        return [entry for entry in found if entry.state in HAS_ROWS]

    def holds(self, source: Source) -> bool:
        """Whether the corpus has all of this version of a file."""
        return self[source.number].state == "whole" and self[source.number].source == source

    def count_with_rows(self) -> int:
        return pc.sum(pc.is_in(self.rows["state"], pa.array(HAS_ROWS))).as_py() or 0

    def has_documents(self, options_id: str) -> bool:
        documents = self.rows["documents"].filter(pc.equal(self.rows["options_id"], options_id))
        return bool(pc.sum(documents).as_py())

    def depending_on(self, numbers: set[int]) -> list[SourceEntry]:
        holders = self.rows["depends_on"].combine_chunks()
        hit = np.isin(holders.flatten().to_numpy(), list(numbers))
        rows = np.unique(pc.list_parent_indices(holders).to_numpy()[hit])
        return [self[row + 1] for row in rows.tolist()]

    def totals(self) -> dict[str, int]:
        return {name: pc.sum(self.rows[name]).as_py() or 0 for name in (*TALLIES, "removed")}

    def _merge(self) -> None:
        if not self._changed:
            return
        for page, numbers in groupby(sorted(self._changed), lambda n: (n - 1) // _PAGE_ROWS):
            if page == len(self._pages):
                self._pages.append(_NO_ROWS)
            old, new = self._pages[page], _table([self._changed[number] for number in numbers])
            order = np.arange(min(_PAGE_ROWS, self._count - page * _PAGE_ROWS))
            order[(new["number"].to_numpy() - 1) % _PAGE_ROWS] = len(old) + np.arange(len(new))
            self._pages[page] = pa.concat_tables([old, new]).take(order)
        self._changed, self._block = {}, (-1, [])


def hidden_path(path: str) -> str:
    if path.startswith(_HIDDEN):
        return path
    return _HIDDEN + hashlib.sha256(os.fsencode(path)).hexdigest()[:32]


def _table(entries: list[SourceEntry]) -> pa.Table:
    columns = dict(zip(SourceEntry._fields, zip(*entries, strict=True), strict=True))
    columns["path"] = tuple(map(os.fsencode, columns["path"]))
    return pa.table(columns, REGISTER)


def _entries(rows: pa.Table | pa.RecordBatch) -> list[SourceEntry]:
    columns = rows.to_pydict()
    columns["path"] = map(os.fsdecode, columns["path"])
    return list(map(SourceEntry._make, zip(*columns.values(), strict=True)))
