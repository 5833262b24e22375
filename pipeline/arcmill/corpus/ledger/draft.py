"""Writes one Parquet file, which no reader sees until it is whole."""

import hashlib
import tempfile
from typing import Self

import pyarrow as pa
import pyarrow.parquet as pq

from arcmill.corpus.ledger.manifest import Part
from arcmill.storage.folders import Storage

_IN_MEMORY_BYTES = 8 << 20
# The columns by which a reader can skip row groups. Statistics of the others only cost time.
_ORDERED = ("doc_key", "position")
# Nearly every value of these is another one, so a dictionary would be built in vain.
_UNIQUE = ("text", "start_char", "end_char", "confidence")


class Draft:
    """A Parquet file that no reader can see yet. Each batch becomes a row group."""

    def __init__(self, schema: pa.Schema | None = None) -> None:
        self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115
        self._writer = None if schema is None else self._open(schema)
        self.rows = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._file:
            if self._writer:
                self._writer.close()

    def add(self, batch: pa.RecordBatch) -> None:
        self._writer = self._writer or self._open(batch.schema)
        if len(batch):
            self._writer.write_batch(batch)
            self.rows += len(batch)

    def put(self, storage: Storage, name: str) -> Part:
        self._writer = self._writer or self._open(pa.schema([("nothing", pa.bool_())]))
        self._writer.close()
        size = self._file.tell()
        storage.write(name, self._file)
        self._file.seek(0)
        return Part(self.rows, size, hashlib.file_digest(self._file, "sha256").hexdigest())

    def _open(self, schema: pa.Schema) -> pq.ParquetWriter:
        return pq.ParquetWriter(
            self._file,
            schema,
            compression="zstd",
            use_dictionary=[name for name in schema.names if name not in _UNIQUE],
            write_statistics=[name for name in schema.names if name in _ORDERED],
        )
