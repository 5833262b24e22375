"""Tables of hashes in files that are sorted by hash, so that a task can read one range of them.

A row's place is its `slot`, 62 bits of a hash. A file is blocks of rows in Arrow's IPC form, and
then their directory. Parquet's footer would cost each of many readers more than its rows do.
"""

import io
import uuid
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, pairwise
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arcmill.corpus.format.hashes import LOOSE
from arcmill.errors import ArcmillError
from arcmill.storage.folders import Storage

# What one task holds in memory, about.
PARTITION_ROWS = 500_000
BLOCK_ROWS = 512
SLOTS = 1 << 62
# A number, which DuckDB joins several times as fast as 32 digits. It has 126 of a hash's 128 bits.
HASH = pa.decimal128(38)
_DIRECTORY = np.dtype([("least", "<i8"), ("greatest", "<i8"), ("end", "<i8"), ("crc", "<u4")])
# From a store, a request for two blocks costs about as much as one for this many between them.
_LOCAL_GAP, _REMOTE_GAP, _DOWNLOADS = 2, 64, 8

Item = TypeVar("Item")
# The first slot of a range, and the one after its last.
Range = tuple[int, int]
EVERYTHING = (0, SLOTS)
# Runs a function on the workers for each tuple of arguments, and gives each result with its key.
Mapper = Callable[
    [str, Callable[..., Any], Mapping[str, tuple[Any, ...]]], Iterator[tuple[str, Any]]
]


class SortedFile(NamedTuple):
    name: str
    rows: int
    size: int
    least: int
    greatest: int
    # Where its directory starts, and the checksum of that.
    directory: int
    crc: int


def as_numbers(hashes: pa.Array) -> pa.Array:
    """Hashes in hex as `HASH`. A loose one never equals the exact hash that has its digits."""
    digits = pc.utf8_ltrim(hashes.fill_null("0" * 32), LOOSE).cast(pa.binary(32))
    content = bytes.fromhex(str(digits.buffers()[1][: 32 * len(digits)], "ascii"))
    halves = np.frombuffer(content, "<i8").reshape(-1, 2).copy()
    loose = np.asarray(pc.starts_with(hashes, LOOSE).fill_null(False))
    halves[:, 1] = halves[:, 1] & (SLOTS - 1) | -loose.astype(np.int64) << 62
    numbers = pa.Array.from_buffers(HASH, len(halves), [None, pa.py_buffer(halves)])
    return pc.if_else(hashes.is_valid(), numbers, None) if hashes.null_count else numbers


def slots_of(column: pa.Array | pa.ChunkedArray) -> np.ndarray:
    """Of hashes, or of whole numbers, which are spread evenly. A null has the first slot."""
    values = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
    if not len(values):
        return np.zeros(0, np.int64)
    if values.type != HASH:
        spread: np.ndarray = values.to_numpy() * np.int64(0x1E3779B97F4A7C15) & (SLOTS - 1)
        return spread
    halves = np.frombuffer(values.buffers()[1], "<i8", 2 * len(values), 16 * values.offset)
    return np.where(values.is_valid(), halves[::2] & (SLOTS - 1), 0)


def placed(rows: pa.Table, by: str) -> pa.Table:
    return rows.append_column("slot", pa.array(slots_of(rows[by])))


def with_slot(schema: pa.Schema) -> pa.Schema:
    return schema.append(pa.field("slot", pa.int64()))


def ranges(rows: int) -> list[Range]:
    """The partitions for this many rows."""
    count = max(-(-rows // PARTITION_ROWS), 1)
    return list(pairwise(SLOTS * index // count for index in range(count + 1)))


def rows_in(files: Iterable[SortedFile]) -> int:
    return sum(file.rows for file in files)


def groups(items: Iterable[Item], rows: Callable[[Item], int]) -> Iterator[list[Item]]:
    """Runs of items that make a partition's worth of rows."""
    held, count = list[Item](), 0
    for item in items:
        if held and count + rows(item) > PARTITION_ROWS:
            yield held
            held, count = [], 0
        held.append(item)
        count += rows(item)
    if held:
        yield held


def each(
    mapper: Mapper, title: str, function: Callable[..., Any], calls: Iterable[tuple[Any, ...]]
) -> list[Any]:
    """The results, in the order of the calls."""
    named = {f"{title}, part {number}": call for number, call in enumerate(calls, 1)}
    results = dict(mapper(title, function, named)) if named else {}
    return [results[name] for name in named]


def write_sorted(storage: Storage, folder: str, tables: Iterable[pa.Table]) -> list[SortedFile]:
    """The rows have a `slot`, and come in any order. No rows give no file."""
    return [
        _write(storage, folder, pa.concat_tables(own)) for own in groups(filter(len, tables), len)
    ]


def _write(storage: Storage, folder: str, rows: pa.Table) -> SortedFile:
    rows = rows.combine_chunks().take(np.argsort(rows["slot"].to_numpy()))
    file, entries, slots = io.BytesIO(), [], rows["slot"].to_numpy()
    for first, block in zip(
        range(0, len(rows), BLOCK_ROWS), rows.to_batches(BLOCK_ROWS), strict=True
    ):
        file.write(content := block.serialize())
        entries.append(
            (slots[first], slots[first + len(block) - 1], file.tell(), zlib.crc32(content))
        )
    start, name = file.tell(), f"{folder}/{uuid.uuid4().hex}.sorted"
    size = start + file.write(directory := np.array(entries, _DIRECTORY).tobytes())
    storage.write(name, file)
    return SortedFile(
        name, len(rows), size, int(slots[0]), int(slots[-1]), start, zlib.crc32(directory)
    )


def read_sorted(
    storage: Storage,
    files: Sequence[SortedFile],
    schema: pa.Schema,
    within: Range = EVERYTHING,
    wanted: np.ndarray | None = None,
) -> Iterator[pa.Table]:
    """The rows of a range; with `wanted` slots, which are in order, only the rows that have one."""
    schema, gap = with_slot(schema), _LOCAL_GAP if storage.local else _REMOTE_GAP

    def fetch(file: SortedFile, start: int, end: int) -> pa.Buffer:
        return pa.py_buffer(storage.fs.cat_file(storage.path(file.name), start=start, end=end))

    def checked(file: SortedFile, content: pa.Buffer, crc: int) -> pa.Buffer:
        if zlib.crc32(content) != crc:
            storage.remove([file.name])
            raise ArcmillError(
                f"{storage.url}/{file.name} was damaged, and is removed: run the command again"
            )
        return content

    def read(file: SortedFile) -> pa.Table:
        content = checked(file, fetch(file, file.directory, file.size), file.crc)
        directory, blocks = np.frombuffer(content, _DIRECTORY), []
        least, greatest, edges = (
            directory["least"],
            directory["greatest"],
            [0, *directory["end"].tolist()],
        )
        needed = (greatest >= within[0]) & (least < within[1])
        if wanted is not None:
            needed &= np.searchsorted(wanted, greatest, "right") > np.searchsorted(wanted, least)
        chosen = np.flatnonzero(needed)
        for run in filter(len, np.split(chosen, np.flatnonzero(np.diff(chosen) > gap) + 1)):
            content = fetch(file, start := edges[run[0]], edges[run[-1] + 1])
            for index in run.tolist():
                block = content[edges[index] - start : edges[index + 1] - start]
                block = checked(file, block, directory["crc"][index])
                blocks.append(pa.ipc.read_record_batch(block, schema))
        rows = pa.Table.from_batches(blocks, schema).combine_chunks()
        slots = rows["slot"].to_numpy()
        if wanted is not None:
            return rows.filter(wanted[np.searchsorted(wanted, slots) % len(wanted)] == slots)
        first, end = np.searchsorted(slots, within)
        return rows.slice(first, end - first)

    near = [file for file in files if file.greatest >= within[0] and file.least < within[1]]
    if wanted is not None and not len(wanted):
        return
    if storage.local:
        yield from map(read, near)
        return
    with ThreadPoolExecutor(_DOWNLOADS) as threads:
        for first in range(0, len(near), _DOWNLOADS):
            yield from threads.map(read, near[first : first + _DOWNLOADS])


def gathered(
    mapper: Mapper, storage: Storage, folder: str, files: list[SortedFile], schema: pa.Schema
) -> list[SortedFile]:
    """The same rows in large files, so that many partitions need not each read many small ones."""
    if rows_in(files) <= PARTITION_ROWS:
        return files
    found = list(groups(files, lambda file: file.rows))
    calls = ((storage.url, folder, group, schema) for group in found if group[1:])
    alone = (group for group in found if not group[1:])
    large = list(chain(*alone, *each(mapper, "sort", _gather, calls)))
    storage.remove(file.name for file in set(files) - set(large))
    return large


def _gather(out: str, folder: str, files: list[SortedFile], schema: pa.Schema) -> list[SortedFile]:
    storage = Storage(out)
    return write_sorted(storage, folder, read_sorted(storage, files, schema))
