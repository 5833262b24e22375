"""Parquet, read a few rows at a time and only in the columns that are asked for."""

from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow.parquet as pq

from arcmill.inputs.columnar import CORRUPT, ColumnarReader, Row, describe, rows_at_once
from arcmill.inputs.reader import DAMAGED, Frame, Rejected, Span

# A row group cannot be shared, so a file with one this many times a shard is cut by copying.
_LARGEST_GROUP = 4


class ParquetReader(ColumnarReader):
    extensions = (".parquet", ".pq")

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
        with self.seekable_file() as source:
            try:
                file = pq.ParquetFile(
                    source, buffer_size=1 << 20, pre_buffer=False, coerce_int96_timestamp_unit="us"
                )
                _check_footer(file)
            except CORRUPT as error:
                detail = describe(error, "Parquet")
                file, self.stream.damage = None, self.stream.damage or detail
            yield file

    def _rows(self, file: pq.ParquetFile, group: int) -> Iterator[Row]:
        """A corrupt row group gives a reject for each row lost, so the rest keep their places."""
        names, footer = file.schema_arrow.names, file.metadata.row_group(group)
        left, at_once = footer.num_rows, rows_at_once(footer.total_byte_size)
        columns = self.wanted_columns(names)
        try:
            for batch in file.iter_batches(at_once, [group], columns, use_threads=False):
                for row in self.rows(batch[:left], names):
                    left -= 1
                    yield row
            if left:
                raise ValueError("a row group has fewer rows than the footer says")
        except CORRUPT as error:
            detail = describe(error, "Parquet")
            yield from (Rejected(DAMAGED, detail) for _ in range(left))


def _check_footer(file: pq.ParquetFile) -> None:
    """Positions rest on these counts."""
    counts = [file.metadata.row_group(i).num_rows for i in range(file.num_row_groups)]
    if sum(counts) != file.metadata.num_rows or min(counts, default=0) < 0:
        raise ValueError("the row counts in its footer disagree")
    file.schema_arrow.names  # noqa: B018 - raises on a name that is not UTF-8


READER = ParquetReader
