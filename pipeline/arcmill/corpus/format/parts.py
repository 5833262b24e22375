"""Writes and reads a bundle's Parquet files."""

import hashlib
import tempfile
import uuid
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from arcmill.arrays import offsets_of
from arcmill.corpus.format.manifest import (
    OF_REJECTS,
    Bundle,
    DamagedCorpus,
    StoredPart,
    part_file,
    staged_file,
)
from arcmill.corpus.format.tables import NO_MODEL_FOR, table_schemas, tables
from arcmill.errors import ArcmillError
from arcmill.inputs.sources import KEYS_PER_SOURCE
from arcmill.storage.folders import Storage
from arcmill.trees.sentences import Sentences

_IN_MEMORY_BYTES = 8 << 20
# The columns by which a reader can skip row groups. Statistics of the others only cost time.
_ORDERED = ("doc_key", "position")
# Each value of these is near the one before.
_RISING = (
    *("start_char", "end_char", "head"),
    *(f"{role}_{edge}" for role in ("subject", "predicate", "object") for edge in ("start", "end")),
)
# These compress as well without a dictionary, which takes time to build.
_UNIQUE = (
    *("text", "statement", "quotation", "subject", "object", "subject_name", "object_name", "name"),
    *("confidence", "word", *_RISING),
)
# A table's batches wait until they hold so much. Smaller row groups cost time to write and to read.
_LEAST_GROUP_BYTES = 2 << 20
# What a batch takes beside its values, so that tiny ones do not pile up.
_BATCH_BYTES = 4096
_NOTHING = pa.schema([("nothing", pa.bool_())])


class Part(NamedTuple):
    rows: int
    size: int
    sha256: str


class Draft:
    """A Parquet file that no reader can see yet.

    A row group is as few whole batches as hold `least_bytes`. A batch may hold the `schema`'s
    strings dictionary-encoded. Readers get plain ones.
    """

    def __init__(self, schema: pa.Schema | None = None, least_bytes: int = 0) -> None:
        self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115
        self._schema = schema
        self._writer: pq.ParquetWriter | None = None
        self._held: list[pa.RecordBatch] = []
        self._room = self._least_bytes = least_bytes
        self.rows = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._file:
            if self._writer:
                self._writer.close()

    def add(self, batch: pa.RecordBatch) -> None:
        if self._writer is None:
            self._writer = self._open(batch.schema)
        if len(batch):
            self._held.append(_typed(batch, self._writer.schema))
            self.rows += len(batch)
            self._room -= batch.nbytes + _BATCH_BYTES
            if self._room <= 0:
                self._write_held(self._writer)

    def _write_held(self, writer: pq.ParquetWriter) -> None:
        if held := self._held:
            writer.write_batch(pa.concat_batches(held) if held[1:] else held[0])
        self._held, self._room = [], self._least_bytes

    def put(self, storage: Storage, name: str) -> Part:
        self._writer = self._writer or self._open(self._schema or _NOTHING)
        self._write_held(self._writer)
        self._writer.close()
        size = self._file.tell()
        storage.write(name, self._file)
        self._file.seek(0)
        return Part(self.rows, size, hashlib.file_digest(self._file, "sha256").hexdigest())

    def _open(self, first: pa.Schema) -> pq.ParquetWriter:
        schema = self._schema or first
        encoded = {field.name: field for field in first if pa.types.is_dictionary(field.type)}
        # Arrow's own note of the schema would make its readers hand the dictionaries on.
        hides_encoding = bool(self._schema and encoded)
        writer = pq.ParquetWriter(
            self._file,
            pa.schema([encoded.get(field.name, field) for field in schema], schema.metadata),
            compression="zstd",
            use_dictionary=[name for name in schema.names if name not in _UNIQUE],
            column_encoding={
                field.name: "DELTA_BINARY_PACKED"
                for field in schema
                if field.name in _RISING and field.type in (pa.int32(), pa.int64())
            },
            write_statistics=[name for name in schema.names if name in _ORDERED],
            write_batch_size=1 << 14,
            store_schema=not hides_encoding,
        )
        if hides_encoding:
            writer.add_key_value_metadata(schema.metadata or {})
        return writer


def _typed(batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    return batch if batch.schema == schema else batch.cast(schema)


Runs = tuple[tuple[int, int], ...]


class Drafts:
    """The parts of one bundle. A table gets one when it gets a row."""

    def __init__(self, schemas: Mapping[str, pa.Schema], stack: ExitStack) -> None:
        self.schemas, self._stack = schemas, stack
        self._drafts: dict[str, Draft] = {}
        self._models, self._reasons = Counter[str](), Counter[str]()
        self._keys: tuple[int, int] | None = None
        self._ordered, self._waiting = True, set[str]()
        # As in `Bundle`. Whoever adds rejects knows their sources.
        self.rejected: Runs = ()

    def add(self, table: str, batch: pa.RecordBatch) -> None:
        if not len(batch):
            return
        self._draft(table).add(batch)
        if table == "rejects":
            self._reasons.update(counted(batch["reason"]))
            self._waiting.update(awaited_languages(batch).unique().drop_null().to_pylist())
        elif table == "documents":
            self._models.update(counted(batch["model"]))
            keys = batch["doc_key"].to_numpy()
            low, high = self._keys or (int(keys[0]), -1)
            self._ordered &= bool((np.diff(keys, prepend=high) > 0).all())
            self._keys = min(low, int(keys.min())), max(high, int(keys.max()))

    def put(self, storage: Storage, table: str, file: str) -> None:
        self._draft(table).put(storage, file)

    def publish(self, storage: Storage, name: str, *, staged: bool) -> Bundle:
        file, parts = staged_file if staged else part_file, {}
        for table in tables():
            if table in self._drafts:
                parts[table] = StoredPart(
                    name, *self._drafts[table].put(storage, file(table, name))
                )
        return Bundle(
            parts=parts,
            keys=self._keys or (0, 0),
            ordered=self._ordered,
            models=dict(self._models),
            reasons=dict(self._reasons),
            rejected=self.rejected,
            waiting=tuple(sorted(self._waiting)),
        )

    def stage(self, storage: Storage) -> Bundle:
        """Under a name that no other part has had, and that sorts by source."""
        first = self._keys[0] // KEYS_PER_SOURCE if self._keys else 0
        return self.publish(storage, f"{first:09d}-0000000-{uuid.uuid4().hex[:10]}", staged=True)

    def amend(self, storage: Storage, bundle: Bundle, tables: Iterable[str]) -> Bundle:
        """The bundle, with these drafts in place of those of its tables."""
        new, tables = self.stage(storage), set(tables)
        described = {"documents": ("keys", "ordered", "models"), "rejects": dict(OF_REJECTS)}
        changes = {name: getattr(new, name) for t in tables for name in described.get(t, ())}
        parts = {table: part for table, part in bundle.parts.items() if table not in tables}
        return bundle.model_copy(update={**changes, "parts": parts | new.parts})

    def _draft(self, table: str) -> Draft:
        if table not in self._drafts:
            draft = Draft(self.schemas[table], _LEAST_GROUP_BYTES)
            self._drafts[table] = self._stack.enter_context(draft)
        return self._drafts[table]


@contextmanager
def drafting(kept: Mapping[str, str]) -> Iterator[Drafts]:
    with ExitStack() as stack:
        yield Drafts(table_schemas(kept), stack)


def runs_of(numbers: np.ndarray) -> Runs:
    """Each run of equal numbers, as the number and its length."""
    starts = np.flatnonzero(np.diff(numbers, prepend=-1))
    lengths = np.diff(starts, append=len(numbers))
    return tuple(zip(numbers[starts].tolist(), lengths.tolist(), strict=True))


def awaited_languages(rejects: pa.RecordBatch) -> pa.Array:
    """For each reject, the language that had no model, or null."""
    details = rejects["detail"]
    codes = pc.utf8_slice_codeunits(details, len(NO_MODEL_FOR))
    return pc.if_else(pc.starts_with(details, NO_MODEL_FOR), codes, None)


def reject_sources(bundle: Bundle) -> np.ndarray:
    """The number of the source of each row of the bundle's `rejects`."""
    return np.repeat(*np.array(bundle.rejected, np.int64).reshape(-1, 2).T)


def read_batches(
    storage: Storage, name: str, columns: list[str] | None = None
) -> Iterator[pa.RecordBatch]:
    """Its row groups. Those of a plain `Draft` are the batches that were added to it."""
    with open_part(storage, name) as file:
        for group in range(file.num_row_groups):
            rows = file.read_row_group(group, columns, use_threads=False)
            yield from rows.combine_chunks().to_batches()


@contextmanager
def open_part(storage: Storage, name: str) -> Iterator[pq.ParquetFile]:
    try:
        with storage.open(name) as content, pq.ParquetFile(content, pre_buffer=False) as file:
            yield file
    except pa.ArrowInvalid:
        raise DamagedCorpus(storage.url, f"{name} is not the file that was published") from None


def rows_of(
    storage: Storage, bundle: Bundle, table: str, columns: list[str] | None = None
) -> Iterator[pa.RecordBatch]:
    return read_batches(storage, bundle.file(table), columns) if table in bundle.parts else iter(())


class RowReader:
    """A part's rows, in other portions than its row groups."""

    def __init__(self, batches: Iterator[pa.RecordBatch], schema: pa.Schema) -> None:
        self._batches, self._schema, self._left = batches, schema, list[pa.RecordBatch]()

    def take(self, count: int) -> pa.Table:
        while sum(map(len, self._left)) < count:
            self._left.append(next(self._batches).cast(self._schema))
        rows = pa.Table.from_batches(self._left, self._schema)
        self._left = rows.slice(count).to_batches()
        return rows.slice(0, count)

    def take_documents(self, keys: pa.Array) -> pa.Table:
        """The rows of the next documents, which have these keys."""
        count = place = 0
        while True:
            if place == len(self._left):
                if (batch := next(self._batches, None)) is None:
                    break
                self._left.append(batch.cast(self._schema))
            own = pc.is_in(self._left[place]["doc_key"], keys)
            count, place = count + own.true_count, place + 1
            if own.false_count:
                break
        return self.take(count)


def in_groups(documents: Iterable[pa.RecordBatch], words: int) -> Iterator[pa.RecordBatch]:
    """Rows of `documents`, as many at a time as have about so many words."""
    for batch in documents:
        groups = np.cumsum(batch["words"].to_numpy() + 1) // words
        for first, end in pairwise([*np.flatnonzero(np.diff(groups, prepend=-1)), len(batch)]):
            yield batch.slice(first, end - first)


def stored_sentences(sentences: pa.Table, arcs: pa.Table) -> Sentences:
    """From rows of these tables, in the same order. `sentences` has its column `words`."""
    info, words = (
        {name: table[name].combine_chunks() for name in table.column_names}
        for table in (sentences, arcs)
    )
    offsets = offsets_of(info.pop("words").to_numpy())
    if offsets[-1] != len(arcs):
        raise ArcmillError("the arcs and sentences tables disagree: run arcmill verify")
    return Sentences(offsets, words, info)


def column_of(storage: Storage, bundle: Bundle, table: str, *names: str) -> list[np.ndarray]:
    """Columns of whole numbers."""
    batches, nothing = list(rows_of(storage, bundle, table, list(names))), np.zeros(0, np.int64)
    return [np.concatenate([nothing, *(batch[name] for batch in batches)]) for name in names]


def stored_keys(storage: Storage, bundles: Iterable[Bundle]) -> np.ndarray:
    """Those of every document, in order."""
    keys = (column_of(storage, bundle, "documents", "doc_key")[0] for bundle in bundles)
    return np.sort(np.concatenate([np.zeros(0, np.int64), *keys]))


def rows_by_source(
    keys: np.ndarray, bundles: Iterable[Bundle], sources: int
) -> dict[str, np.ndarray]:
    """For `documents`, whose keys are given, and `rejects`: the rows of each source from 1."""
    rejects = np.concatenate([np.zeros(0, np.int64), *map(reject_sources, bundles)])
    numbers = {"documents": keys // KEYS_PER_SOURCE, "rejects": rejects}
    return {t: np.bincount(n, minlength=sources + 1)[1 : sources + 1] for t, n in numbers.items()}


def part_fault(storage: Storage, bundle: Bundle, table: str) -> str | None:
    name = bundle.file(table)
    try:
        with storage.open(name) as file:
            digest = hashlib.file_digest(file, "sha256")  # type: ignore[call-overload]
    except FileNotFoundError:
        return f"{name} is missing"
    sound = digest.hexdigest() == bundle.parts[table].sha256
    return None if sound else f"{name} is not the file that was published"


def check_parts(storage: Storage, bundle: Bundle, tables: Iterable[str] | None = None) -> None:
    """Before rows are copied: a new part's checksum would hide the damage of the old one."""
    for table in bundle.parts if tables is None else tables:
        if table in bundle.parts and (fault := part_fault(storage, bundle, table)):
            raise DamagedCorpus(storage.url, fault)


def counted(column: pa.Array) -> dict[str, int]:
    return {row["values"]: row["counts"] for row in pc.value_counts(column).to_pylist()}
