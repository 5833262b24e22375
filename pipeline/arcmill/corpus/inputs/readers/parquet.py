"""Parquet, read a few rows at a time and only in the columns that are asked for."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from arcmill.corpus.inputs.fields import folded
from arcmill.corpus.inputs.readers.base import DAMAGED, Frame, Reader, Rejected, Span, too_large

_MOST_ROWS = 128
# One value can be as large as its column in the row group, and a dictionary can repeat it in
# every row. So few rows are read at once that even then they fit in this many bytes.
_WORST_BATCH = 1 << 29
# A row group cannot be shared, so a file with one this many times a shard is cut by copying.
_LARGEST_GROUP = 4
# Arrow reports a corrupt page as an OSError; one from the system or the network has a number.
_CORRUPT = (pa.ArrowException, OSError, ValueError)


class ParquetReader(Reader):
    def frames(self) -> Iterator[Frame]:
        with self._open() as file:
            if file is None:
                yield Frame(Rejected(DAMAGED, self.stream.damage or ""))
                return
            span = self.span or Span(0, file.num_row_groups, 1, 0)
            for group in range(span.start, span.end):
                yield from map(Frame, self._rows(file, group))

    def spans(self, size: int) -> list[Span] | None:
        if self.stream.compression:
            return None
        with self._open() as file:
            groups = (
                [file.metadata.row_group(i) for i in range(file.num_row_groups)] if file else []
            )
        if not groups or max(group.total_byte_size for group in groups) > _LARGEST_GROUP * size:
            return None
        spans, position, filled = [Span(0, 0, 1, 0)], 1, 0
        for index, group in enumerate(groups):
            if filled >= size:
                spans.append(Span(index, index, position, 0))
                filled = 0
            spans[-1] = spans[-1]._replace(end=index + 1)
            position, filled = position + group.num_rows, filled + group.total_byte_size
        return spans

    @contextmanager
    def _open(self) -> Iterator[pq.ParquetFile | None]:
        with tempfile.SpooledTemporaryFile(1 << 24) as copy:
            if self.stream.compression:
                shutil.copyfileobj(self.stream, copy)
            source = copy if self.stream.compression else self.stream.file
            try:
                file = pq.ParquetFile(
                    source, buffer_size=1 << 20, pre_buffer=False, coerce_int96_timestamp_unit="us"
                )
                _check_footer(file)
            except _CORRUPT as error:
                file, self.stream.damage = None, self.stream.damage or _describe(error)
            yield file

    def _rows(self, file: pq.ParquetFile, group: int) -> Iterator[dict[str, Any] | Rejected]:
        """A corrupt row group gives a reject for each row lost, so the rest keep their places."""
        options = self.options
        paths = [options.text_field, options.id_field, *(k.field for k in options.kept_fields)]
        paths += [condition.partition("=")[0] for condition in options.where]
        roots = {folded(root) for path in paths for root in (path, path.partition(".")[0])}
        # The others are named too, for the message about a missing field.
        unread = dict.fromkeys(file.schema_arrow.names)
        columns = [name for name in unread if folded(name) in roots]
        footer = file.metadata.row_group(group)
        left = footer.num_rows
        at_once = min(_MOST_ROWS, _WORST_BATCH // max(footer.total_byte_size, 1) + 1)
        try:
            for batch in file.iter_batches(at_once, [group], columns, use_threads=False):
                for row in self._to_python(batch[:left]):
                    left -= 1
                    yield row if isinstance(row, Rejected) else unread | row
            if left:
                raise ValueError("a row group has fewer rows than the footer says")
        except _CORRUPT as error:
            detail = _describe(error)
            yield from (Rejected(DAMAGED, detail) for _ in range(left))

    def _to_python(self, batch: pa.RecordBatch) -> list[dict[str, Any] | Rejected]:
        # Offsets and null masks take a few bytes that are not the record's.
        if batch.nbytes > self.options.max_record_bytes + 16 * batch.num_columns:
            fault = too_large(self.options)
        else:
            try:
                batch.validate()
                return list(_in_microseconds(batch).to_pylist())
            except UnicodeError:
                fault = Rejected("invalid_encoding", "a string is not UTF-8, as Parquet requires")
            except (ValueError, OverflowError) as error:
                fault = Rejected("invalid_row", str(error))
        if len(batch) == 1:
            return [fault]
        return [row for i in range(len(batch)) for row in self._to_python(batch[i : i + 1])]


def _in_microseconds(batch: pa.RecordBatch) -> pa.RecordBatch:
    """Python's datetime has no nanoseconds."""
    for index, field in enumerate(batch.schema):
        if pa.types.is_timestamp(field.type) and field.type.unit == "ns":
            coarse = batch.column(index).cast(pa.timestamp("us", field.type.tz), safe=False)
            batch = batch.set_column(index, field.name, coarse)
    return batch


def _check_footer(file: pq.ParquetFile) -> None:
    """Positions rest on these counts."""
    counts = [file.metadata.row_group(i).num_rows for i in range(file.num_row_groups)]
    if sum(counts) != file.metadata.num_rows or min(counts, default=0) < 0:
        raise ValueError("the row counts in its footer disagree")
    file.schema_arrow.names  # noqa: B018 - raises on a name that is not UTF-8


def _describe(error: Exception) -> str:
    if isinstance(error, MemoryError) or getattr(error, "errno", None):
        raise error
    return f"not a whole Parquet file: {error}"
