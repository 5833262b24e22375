"""Staged copies of a bundle's parts, without some rows or with other columns."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arcmill.corpus.format.hashes import made_ids
from arcmill.corpus.format.manifest import Bundle, Manifest
from arcmill.corpus.format.parts import (
    check_parts,
    column_of,
    drafting,
    reject_sources,
    rows_of,
    runs_of,
)
from arcmill.corpus.format.tables import Columns, columns_of, in_schema, keyed_tables
from arcmill.inputs.sources import KEYS_PER_SOURCE
from arcmill.storage.folders import Storage

Item = TypeVar("Item")
_MOST_THREADS = 8


def side_by_side(rewrite: Callable[[Item], Bundle], items: Iterable[Item]) -> Iterator[Bundle]:
    """`map` in threads, since Arrow reads and writes without the GIL."""
    threads = ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS))
    try:
        yield from threads.map(rewrite, items)
    finally:
        threads.shutdown(cancel_futures=True)


def bundles_holding(manifest: Manifest, sources: Iterable[int]) -> Iterator[Bundle]:
    """Those that may have rows of these sources, in the order of their keys."""
    wanted = set(sources)
    numbers = np.array(sorted(wanted), np.int64)
    for bundle in manifest.bundles if wanted else ():
        first, last = (key // KEYS_PER_SOURCE for key in bundle.keys)
        within = np.searchsorted(numbers, last, "right") > np.searchsorted(numbers, first)
        if within or not wanted.isdisjoint(number for number, _ in bundle.rejected):
            yield bundle


def holdings(
    storage: Storage, manifest: Manifest, keys: np.ndarray
) -> Iterator[tuple[Bundle, np.ndarray]]:
    """Each bundle that has some of these keys, which are in order, and those that it has."""
    for bundle in manifest.bundles:
        first, last = np.searchsorted(keys, bundle.keys[0]), bundle.keys[1]
        if len(near := keys[first : np.searchsorted(keys, last, "right")]):
            [own] = column_of(storage, bundle, "documents", "doc_key")
            if len(held := np.intersect1d(own, near, assume_unique=True)):
                yield bundle, held


def superseded(
    storage: Storage,
    kept: Mapping[str, str],
    bundle: Bundle,
    paths: Mapping[int, str],
    unchanged: pa.Table | None,
    retracted: Mapping[int, int],
) -> Bundle:
    """Without the rows of the sources that have these `paths`, but for `unchanged` documents.

    Those are given by `doc_key`, each with the `position` that its record has now. Of other
    sources, the reject at the `retracted` position goes.
    """
    numbers, names = list(paths), ["doc_key", "doc_id", "source", "position"]
    rejects = np.isin(sources := reject_sources(bundle), numbers)
    if retracted:
        [positions] = column_of(storage, bundle, "rejects", "position")
        last = [number * KEYS_PER_SOURCE + position for number, position in retracted.items()]
        rejects |= np.isin(sources * KEYS_PER_SOURCE + positions, last)
    if not (unchanged and bundle.rows("documents")):
        [keys] = column_of(storage, bundle, "documents", "doc_key")
        leaving = keys[np.isin(keys // KEYS_PER_SOURCE, numbers)]
        return without(storage, kept, bundle, leaving, rejects)
    own = pa.concat_batches(list(rows_of(storage, bundle, "documents", names)))
    own = own.filter(np.isin(own["doc_key"].to_numpy() // KEYS_PER_SOURCE, numbers)).sort_by(
        "doc_key"
    )
    keys = own["doc_key"].to_numpy()
    position = unchanged["position"].take(pc.index_in(keys, unchanged["doc_key"])).combine_chunks()
    source = pa.array(paths.values()).take(pc.index_in(keys // KEYS_PER_SOURCE, pa.array(numbers)))
    moved = pc.or_(pc.not_equal(position, own["position"]), pc.not_equal(source, own["source"]))
    has_no_id = pc.equal(own["doc_id"], made_ids(own["source"], own["position"]))
    ids = pc.if_else(has_no_id, made_ids(source, position), None)
    moves = pa.record_batch([own["doc_key"], ids, source, position], names).filter(moved)
    return without(storage, kept, bundle, keys[np.asarray(position.is_null())], rejects, moves)


def without(
    storage: Storage,
    kept: Mapping[str, str],
    bundle: Bundle,
    keys: np.ndarray,
    rejects: np.ndarray | None = None,
    moves: pa.RecordBatch | None = None,
) -> Bundle:
    """`keys` are distinct, and all the bundle's. `rejects` marks the rows of that table that go.

    `moves` has new values, or nulls, for some columns of other documents, in the order of keys.
    """
    renames = moves and moves["doc_id"].null_count < len(moves)
    tables = keyed_tables() if len(keys) or renames else ["documents"] if moves else []
    with drafting(kept) as drafts:
        if len(keys) < bundle.rows("documents"):
            check_parts(storage, bundle, tables)
            for table in tables:
                for batch in rows_of(storage, bundle, table):
                    batch = batch.filter(~among(batch["doc_key"].to_numpy(), keys))
                    drafts.add(table, _moved(batch, moves, table) if moves else batch)
        if rejects is not None and rejects.any():
            tables.append("rejects")
            drafts.rejected, start = runs_of(reject_sources(bundle)[~rejects]), 0
            check_parts(storage, bundle, ["rejects"] if drafts.rejected else [])
            for batch in rows_of(storage, bundle, "rejects") if drafts.rejected else ():
                drafts.add("rejects", batch.filter(~rejects[start : (start := start + len(batch))]))
        return drafts.amend(storage, bundle, tables) if tables else bundle


def _moved(rows: pa.RecordBatch, moves: pa.RecordBatch, table: str) -> pa.RecordBatch:
    keys, known = rows["doc_key"].to_numpy(), moves["doc_key"].to_numpy()
    places = np.searchsorted(known, keys) % len(known)
    own = pa.array(places, mask=known[places] != keys)
    for name in moves.schema.names[1:] if table == "documents" else ["doc_id"]:
        values = pc.coalesce(moves[name].take(own), rows[name])
        rows = rows.set_column(rows.schema.get_field_index(name), name, values)
    return rows


def with_documents(
    storage: Storage, kept: Mapping[str, str], bundle: Bundle, change: Callable[[Columns], Columns]
) -> Bundle:
    """`change` is given the columns of each batch. Those that it does not give back are null."""
    check_parts(storage, bundle, ["documents"])
    with drafting(kept) as drafts:
        for batch in rows_of(storage, bundle, "documents"):
            changed = change(columns_of(batch))
            drafts.add("documents", in_schema(changed, drafts.schemas["documents"]))
        return drafts.amend(storage, bundle, ["documents"])


def among(keys: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """`np.isin`, for a batch whose keys lie close together, and many wanted ones that do not."""
    near = wanted[(wanted >= keys.min()) & (wanted <= keys.max())] if len(keys) else wanted
    return np.isin(keys, near)
