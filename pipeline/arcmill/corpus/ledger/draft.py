"""Writes one Parquet file, which no reader sees until it is whole."""

import hashlib
import tempfile
from typing import NamedTuple, Self

import pyarrow as pa
import pyarrow.parquet as pq

from arcmill.storage.folders import Storage

_IN_MEMORY_BYTES = 8 << 20
# The columns by which a reader can skip row groups. Statistics of the others only cost time.
_ORDERED = ("doc_key", "position")
# Nearly every value of these is another one, so a dictionary would be built in vain.
_UNIQUE = ("text", "start_char", "end_char", "confidence")
# Each value of these is near the one before.
_RISING = ("start_char", "end_char")
_NOTHING = pa.schema([("nothing", pa.bool_())])


class Part(NamedTuple):
    rows: int
    size: int
    sha256: str


class Draft:
    """A Parquet file that no reader can see yet. Each batch becomes a row group.

    A batch may hold the `schema`'s strings dictionary-encoded. Readers get plain ones.
    """

    def __init__(self, schema: pa.Schema | None = None) -> None:
        self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115
        self._schema = schema
        self._writer: pq.ParquetWriter | None = None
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
            self._writer.write_batch(_typed(batch, self._writer.schema))
            self.rows += len(batch)

    def put(self, storage: Storage, name: str) -> Part:
        self._writer = self._writer or self._open(self._schema or _NOTHING)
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
                if field.name in _RISING and field.type == pa.int64()
            },
            write_statistics=[name for name in schema.names if name in _ORDERED],
            store_schema=not hides_encoding,
        )
        if hides_encoding:
            writer.add_key_value_metadata(schema.metadata or {})
        return writer


def _typed(batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    return batch if batch.schema == schema else batch.cast(schema)
