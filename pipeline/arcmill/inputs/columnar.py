"""What Parquet and Arrow files share: choosing columns, and turning their rows into records."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa

from arcmill.inputs.fields import folded
from arcmill.inputs.reader import Reader, Rejected, measure, too_large

Row = dict[str, Any] | Rejected

# Arrow reports corrupt data as an OSError too. See `describe` for those of the machine.
CORRUPT = (pa.ArrowException, OSError, ValueError)
MOST_ROWS = 128
# One value can be as large as its whole column, and a dictionary can repeat it in every row.
# So few rows are taken at once that even then they fit in this many bytes.
_WORST_BATCH = 1 << 29
# In these types rows share a buffer, so the size of a slice says nothing about its rows.
_SHARING = re.compile("dictionary<|_view|run_end_encoded<|extension<")
_NO_MEMORY = re.compile("bad_alloc|not enough memory|out of memory", re.IGNORECASE)
# No machine has this much, so a file that asks for it is corrupt.
_ABSURD_REQUEST = re.compile(r"alloc of size \d{13,}|size overflows|size too large")


class ColumnarReader(Reader):
    fixed_fields = True

    def wanted_columns(self, names: Sequence[str]) -> list[str]:
        paths = [*self.options.paths, *("body", "selftext") * ("subreddit" in names)]
        roots = {folded(root) for path in paths for root in (path, path.partition(".")[0])}
        return [name for name in dict.fromkeys(names) if folded(name) in roots]

    def rows(self, batch: pa.RecordBatch, names: Sequence[str]) -> Iterator[Row]:
        """The columns in `names` that were not read are null: messages list a record's fields."""
        unread, step = dict.fromkeys(names), rows_at_once(batch.get_total_buffer_size())
        shared = [bool(_SHARING.search(str(field.type))) for field in batch.schema]
        for start in range(0, len(batch), step):
            for row in self._to_python(batch.slice(start, step), shared):
                yield row if isinstance(row, Rejected) else unread | row

    def _to_python(self, batch: pa.RecordBatch, shared: list[bool]) -> list[Row]:
        # Offsets and null masks take a few bytes that are not the record's.
        limit = self.options.max_record_bytes + 16 * batch.num_columns
        own = (column for column, shares in zip(batch.columns, shared, strict=True) if not shares)
        if sum(column.nbytes for column in own) > limit:
            fault = too_large(self.options)
        else:
            try:
                batch.validate()
                rows: list[Row] = _in_microseconds(batch).to_pylist()
                if any(shared):
                    return [too_large(self.options) if _size(row) > limit else row for row in rows]
                return rows
            except UnicodeError:
                fault = Rejected(
                    "invalid_encoding", "a string column holds bytes that are no UTF-8"
                )
            except (ValueError, OverflowError, IndexError, KeyError) as error:
                fault = Rejected("invalid_row", str(error))
        if len(batch) == 1:
            return [fault]
        return [row for i in range(len(batch)) for row in self._to_python(batch[i : i + 1], shared)]


def rows_at_once(column_bytes: int, most: int = MOST_ROWS) -> int:
    return min(most, _WORST_BATCH // max(column_bytes, 1) + 1)


def describe(error: Exception, format_name: str) -> str:
    """What is wrong with the file. An error of the machine is raised again instead."""
    if not _ABSURD_REQUEST.search(str(error)):
        if isinstance(error, MemoryError) or getattr(error, "errno", None):
            raise error
        if _NO_MEMORY.search(str(error)):
            raise MemoryError(str(error))
    return f"not a whole {format_name} file: {error}"


def _size(value: Any) -> int:
    if isinstance(value, str):
        return measure(value)[0]
    if isinstance(value, dict | list | tuple):
        return sum(map(_size, value.values() if isinstance(value, dict) else value))
    return len(value) if isinstance(value, bytes) else 8


def _in_microseconds(batch: pa.RecordBatch) -> pa.RecordBatch:
    """Python's datetime has no nanoseconds."""
    for index, field in enumerate(batch.schema):
        if pa.types.is_timestamp(field.type) and field.type.unit == "ns":
            coarse = batch.column(index).cast(pa.timestamp("us", field.type.tz), safe=False)
            batch = batch.set_column(index, field.name, coarse)
    return batch
