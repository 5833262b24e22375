"""Arrow's own files: the stream that Hugging Face's `datasets` saves, and Feather."""

import os
from collections.abc import Iterator
from typing import IO

import pyarrow as pa

from arcmill.inputs.columnar import CORRUPT, ColumnarReader, Row, describe
from arcmill.inputs.reader import DAMAGED, Frame, Rejected


class ArrowReader(ColumnarReader):
    extensions = (".arrow", ".arrows", ".feather", ".ipc")

    def frames(self) -> Iterator[Frame]:
        with self.seekable_file() as file:
            try:
                for batch in _batches(file):
                    yield from map(Frame, self._checked_rows(batch))
            except CORRUPT as error:
                detail = describe(error, "Arrow")
                self.stream.damage = self.stream.damage or detail
        if self.stream.damage:
            yield Frame(Rejected(DAMAGED, self.stream.damage))

    def _checked_rows(self, whole: pa.RecordBatch) -> Iterator[Row]:
        """The file holds Arrow's memory as it is, so a corrupt offset would crash the process."""
        whole.validate()
        names = whole.schema.names
        wanted = self.wanted_columns(names) or names[:1]
        if len(whole) and not wanted:
            raise ValueError("it has rows but no columns")
        batch = whole.select([place for place, name in enumerate(names) if name in wanted])
        yield from self._sound_rows(batch, names)

    def _sound_rows(self, batch: pa.RecordBatch, names: list[str]) -> Iterator[Row]:
        try:
            batch.validate(full=True)
        except (pa.ArrowInvalid, pa.ArrowIndexError) as error:
            if len(batch) > 1:
                yield from self._sound_rows(batch[: len(batch) // 2], names)
                yield from self._sound_rows(batch[len(batch) // 2 :], names)
            elif len(batch):
                reason = "invalid_encoding" if "UTF8" in str(error) else DAMAGED
                yield Rejected(reason, str(error)[:200])
        else:
            yield from self.rows(batch, names)


def _batches(file: IO[bytes]) -> Iterator[pa.RecordBatch]:
    magic, size = file.read(6), file.seek(0, os.SEEK_END)
    file.seek(0)
    if magic.startswith(b"FEA1"):
        raise ValueError("it is Feather 1, from before 2020; save it again as Feather or Parquet")
    if not magic:
        raise ValueError("it is empty")
    options = pa.ipc.IpcReadOptions(use_threads=False)
    if magic == b"ARROW1":
        table = pa.ipc.open_file(file, options=options)
        yield from map(table.get_batch, range(table.num_record_batches))
        return
    # Streams can be joined with `cat`.
    while file.tell() < size:
        yield from pa.ipc.open_stream(file, options=options)


READER = ArrowReader
