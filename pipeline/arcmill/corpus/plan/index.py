"""Finds a corpus's texts and deletions by their hashes, without reading all of them.

It is a cache. Each row names its origin, a part or a list, by that file's checksum, and counts only
while the manifest has that file. So no other command has to keep it right, and it may be lost.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from itertools import accumulate, chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from arcmill.corpus.format.claim import check_claim
from arcmill.corpus.format.deleted import DELETED, DELETED_IDS, LISTS
from arcmill.corpus.format.ledger import Ledger
from arcmill.corpus.format.manifest import StoredPart, part_file, stored_rows
from arcmill.corpus.format.parts import read_batches
from arcmill.corpus.format.tables import provenance_columns
from arcmill.corpus.plan.partitions import (
    EVERYTHING,
    HASH,
    Mapper,
    Range,
    SortedFile,
    as_numbers,
    each,
    groups,
    placed,
    ranges,
    read_sorted,
    rows_in,
    write_sorted,
)
from arcmill.settings import Settings
from arcmill.storage.folders import Storage

INDEX = "_arcmill/index"
TEXTS = "texts"
# The rows are sorted by the last column.
_COLUMNS = {
    TEXTS: [("key", pa.int64()), ("hash", HASH)],
    DELETED: [("key", pa.int64()), ("id", HASH), ("hash", HASH)],
    DELETED_IDS: [("name", HASH)],
}
_FEWEST_MERGED = 4


class Segment(Settings):
    # How many rows each origin gave.
    origins: dict[int, int]
    files: tuple[SortedFile, ...]


class _Catalog(Settings):
    segments: tuple[Segment, ...] = ()


class Index(NamedTuple):
    kind: str
    files: tuple[SortedFile, ...] = ()
    # The origins that it still has rows of, and the corpus has no more.
    outdated: tuple[int, ...] = ()

    @property
    def schema(self) -> pa.Schema:
        return pa.schema([*_COLUMNS[self.kind], ("origin", pa.int64())])

    def read(
        self, storage: Storage, within: Range = EVERYTHING, wanted: np.ndarray | None = None
    ) -> Iterator[pa.Table]:
        for rows in read_sorted(storage, self.files, self.schema, within, wanted):
            yield rows.filter(~np.isin(rows["origin"], self.outdated)) if self.outdated else rows


def current_index(ledger: Ledger, mapper: Mapper, kind: str) -> Index:
    """Adds what the corpus has gained since the last call."""
    storage, folder, (parts, read) = ledger.storage, f"{INDEX}/{kind}", _origins(ledger, kind)
    present = {f"{folder}/{name}": size for name, size in storage.sizes(folder).items()}
    catalog, stored = f"{folder}/catalog.json", _Catalog()
    with suppress(ValueError):
        stored = _Catalog.model_validate_json(storage.read_bytes(catalog) or "")
    segments = [
        segment
        for segment in stored.segments
        if all(present.get(file.name) == file.size for file in segment.files)
        and not parts.keys().isdisjoint(segment.origins)
    ]
    covered = {origin for segment in segments for origin in segment.origins}
    new = groups((item for item in parts.items() if item[0] not in covered), lambda o: o[1].rows)
    calls = ((storage.url, kind, read, dict(group)) for group in new)
    segments += each(mapper, "index", _segment_of, calls)

    if merged := _to_merge(segments, parts):
        old = _index_of(kind, merged, parts)
        origins = {o: n for segment in merged for o, n in segment.origins.items() if o in parts}
        cuts = ((storage.url, old, within) for within in ranges(sum(origins.values())))
        files = tuple(chain.from_iterable(each(mapper, "index", _merge, cuts)))
        segments = [segment for segment in segments if segment not in merged]
        segments.append(Segment(origins=origins, files=files))
    index = _index_of(kind, segments, parts)
    check_claim(storage, ledger.claim)
    if tuple(segments) != stored.segments:
        storage.save(catalog, _Catalog(segments=tuple(segments)))
    storage.remove(present.keys() - {catalog, *(file.name for file in index.files)})
    return index


Read = Callable[[Storage, StoredPart], Iterator[pa.RecordBatch]]


def _origins(ledger: Ledger, kind: str) -> tuple[dict[int, StoredPart], Read]:
    manifest = ledger.manifest
    if kind == TEXTS:
        parts = [part for table, part in manifest.parts() if table == "documents"]
        read: Read = partial(_text_hashes, provenance_columns(manifest.kept)["text_hash"])
    else:
        parts, read = list(filter(None, [manifest.lists.get(kind)])), partial(_listed, kind)
    return {int(part.sha256[:15], 16): part for part in parts if part.rows}, read


def _text_hashes(column: str, storage: Storage, part: StoredPart) -> Iterator[pa.RecordBatch]:
    return read_batches(storage, part_file("documents", part.name), ["doc_key", column])


def _listed(kind: str, storage: Storage, part: StoredPart) -> Iterator[pa.RecordBatch]:
    yield from stored_rows(storage, part, LISTS[kind]).to_batches(100_000)


def _segment_of(out: str, kind: str, read: Read, parts: Mapping[int, StoredPart]) -> Segment:
    storage, schema = Storage(out), Index(kind).schema

    def rows(origin: int, batch: pa.RecordBatch) -> pa.Table:
        columns = [as_numbers(c) if pa.types.is_string(c.type) else c for c in batch.columns]
        return placed(pa.table([*columns, pa.repeat(origin, len(batch))], schema), schema.names[-2])

    found = (rows(origin, batch) for origin, part in parts.items() for batch in read(storage, part))
    files = write_sorted(storage, f"{INDEX}/{kind}", found)
    return Segment(
        origins={origin: part.rows for origin, part in parts.items()}, files=tuple(files)
    )


def _index_of(kind: str, segments: list[Segment], parts: Mapping[int, StoredPart]) -> Index:
    files = tuple(file for segment in segments for file in segment.files)
    return Index(kind, files, tuple(o for s in segments for o in s.origins if o not in parts))


def _to_merge(segments: list[Segment], parts: Mapping[int, StoredPart]) -> list[Segment]:
    """A segment is rewritten only into one twice its size, or when half of it is outdated."""

    def size(segment: Segment) -> int:
        return sum(rows for origin, rows in segment.origins.items() if origin in parts)

    ranked = sorted(segments, key=size)
    sizes = list(map(size, ranked))
    sums = enumerate(zip(sizes, accumulate(sizes), strict=True), 1)
    count = max((n for n, (own, total) in sums if 2 * own <= total), default=0)
    count *= count >= _FEWEST_MERGED
    return ranked[:count] + [s for s in ranked[count:] if 2 * size(s) < rows_in(s.files)]


def _merge(out: str, index: Index, within: Range) -> list[SortedFile]:
    storage = Storage(out)
    rows = list(index.read(storage, within))
    # As one table, so that the partition is one file.
    return write_sorted(storage, f"{INDEX}/{index.kind}", [pa.concat_tables(rows)] if rows else [])
