"""Merges small bundles into large ones whose rows are in the order of their keys."""

import heapq
from collections.abc import Iterable, Iterator, Mapping
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arcmill.corpus.format.claim import check_claim
from arcmill.corpus.format.ledger import Ledger
from arcmill.corpus.format.manifest import STAGED, Bundle
from arcmill.corpus.format.parts import check_parts, drafting, reject_sources, rows_of, runs_of
from arcmill.corpus.format.rewriting import side_by_side
from arcmill.corpus.format.tables import keyed_tables
from arcmill.storage.folders import Storage

# In rows of `arcs`, `documents` and `rejects`. A bundle under half of this is a small one.
LARGE_ROWS = 16_000_000
_ROW_GROUP_ROWS, _ROW_GROUP_BYTES = 100_000, 32 << 20

# A key that none of its rows is below, and batches in the order of their keys.
Stream = tuple[int, Iterator[pa.RecordBatch]]


def compact(ledger: Ledger) -> int:
    """Gives the number of bundles that were merged. Each merge is a change of its own."""
    # What a killed command staged and never entered.
    check_claim(ledger.storage, ledger.claim)
    ledger.storage.clear(STAGED)
    groups = _groups(ledger.manifest.bundles)
    merge = partial(_merge, ledger.storage, ledger.manifest.kept)
    for group, merged in zip(groups, side_by_side(merge, groups), strict=True):
        ledger.commit([merged], group)
    return sum(map(len, groups))


def compact_if_crowded(ledger: Ledger, most_small: int | None) -> int:
    crowded = most_small and sum(map(_is_small, ledger.manifest.bundles)) > most_small
    return compact(ledger) if crowded else 0


def _rows(bundle: Bundle) -> int:
    return sum(map(bundle.rows, ("arcs", "documents", "rejects")))


def _is_small(bundle: Bundle) -> bool:
    return 2 * _rows(bundle) < LARGE_ROWS


def _groups(bundles: Iterable[Bundle]) -> list[list[Bundle]]:
    groups: list[list[Bundle]] = []
    room = 0
    for bundle in bundles:
        if _is_small(bundle) or not bundle.ordered:
            if _rows(bundle) > room:
                groups.append([])
                room = LARGE_ROWS
            groups[-1].append(bundle)
            room -= _rows(bundle)
    return [group for group in groups if group[1:] or not group[0].ordered]


def _merge(storage: Storage, kept: Mapping[str, str], bundles: list[Bundle]) -> Bundle:
    for bundle in bundles:
        check_parts(storage, bundle)
    with drafting(kept) as drafts:
        for table in keyed_tables():
            streams = [stream for bundle in bundles for stream in _streams(storage, bundle, table)]
            for batch in _row_groups(_by_key(streams)):
                drafts.add(table, batch)
        for batch in _row_groups(b for old in bundles for b in rows_of(storage, old, "rejects")):
            drafts.add("rejects", batch)
        drafts.rejected = runs_of(np.concatenate(list(map(reject_sources, bundles))))
        return drafts.stage(storage)


def _streams(storage: Storage, bundle: Bundle, table: str) -> list[Stream]:
    batches = rows_of(storage, bundle, table)
    if bundle.ordered:
        return [(bundle.keys[0], batches)]
    # The sort is stable, so a document's rows keep their order.
    return [(0, iter([batch.take(pc.sort_indices(batch["doc_key"]))])) for batch in batches]


def _by_key(streams: list[Stream]) -> Iterator[pa.RecordBatch]:
    """Of equal keys, an earlier stream's come first. A stream is not read before its turn."""
    heap: list[tuple[int, int, pa.RecordBatch | None]]
    heap = sorted((least, index, None) for index, (least, _) in enumerate(streams))
    while heap:
        _, index, batch = heapq.heappop(heap)
        if batch is not None:
            cut = len(batch)
            if heap:
                limit, rival, _ = heap[0]
                cut = int(np.searchsorted(batch["doc_key"].to_numpy(), limit + (index < rival)))
            yield batch.slice(0, cut)
            batch = batch.slice(cut)
        if batch := batch or next(streams[index][1], None):
            heapq.heappush(heap, (batch["doc_key"][0].as_py(), index, batch))


def _row_groups(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Batches are joined and never cut, so a row group still holds whole sentences."""
    held, rows, size = [], 0, 0
    for batch in batches:
        held.append(batch)
        rows, size = rows + len(batch), size + batch.nbytes
        if rows >= _ROW_GROUP_ROWS or size >= _ROW_GROUP_BYTES:
            yield pa.concat_batches(held)
            held, rows, size = [], 0, 0
    if held:
        yield pa.concat_batches(held)
