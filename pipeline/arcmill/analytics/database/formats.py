"""Rows as an aligned table, CSV, JSON or Parquet, streamed.

Rows come as pages: one or more relations with the same columns, each read before the next is made.
"""

import csv
import io
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from typing import Any

import duckdb
from rich.cells import cell_len

from arcmill.analytics.database.connection import Connection, Relation, quote_name
from arcmill.analytics.output import is_terminal, open_output, write_text
from arcmill.analytics.printable import printable
from arcmill.errors import UsageError

_BATCH_ROWS = 10_000
# A longer cell is printed whole, but does not widen its column.
_WIDEST_COLUMN = 100
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_NUMBER_TYPES = ("int", "integer", "float", "double", "decimal")

Pages = Iterable[Relation]


def write_rows(pages: Pages, format_name: str, out: str | None) -> None:
    begin_rows(pages, format_name, out)()


def first_rows(connection: Connection, rows: Relation, most: int) -> tuple[Relation, int]:
    """At most so many rows, and how many are left out. The query runs again only to count those."""
    name = f"page_{uuid.uuid4().hex}"
    rows.project("*").limit(most + 1).create(name)
    page = connection.table(name)
    return page.limit(most), (len(rows) - most if len(page) > most else 0)


def begin_rows(pages: Pages, format_name: str, out: str | None) -> Callable[[], None]:
    """Run as far as the first rows, writing nothing. What is returned writes them all."""
    remaining = iter(pages)
    first = next(remaining)
    pages = chain([first], remaining)
    if format_name == "parquet":
        if is_terminal(out):
            raise UsageError("Parquet is not for a terminal: give --out FILE")
        readers = (page.project("*").to_arrow_reader(12 * _BATCH_ROWS) for page in pages)
        return partial(_write_parquet, next(readers), readers, out)
    pieces = _TEXT_FORMATS[format_name](first, pages)
    header_and_rows = list(islice(pieces, 2))
    return partial(write_text, chain(header_and_rows, pieces), out)


def _table(first: Relation, pages: Pages) -> Iterator[str]:
    numeric = _numeric(first)
    batches = ([[printable(cell or "") for cell in row] for row in rows] for rows in _text(pages))
    header, sample = [printable(name) for name in first.columns], next(batches, [])
    widths = [
        max(cell_len(name), min(max(map(cell_len, cells), default=0), _WIDEST_COLUMN))
        for name, *cells in zip(header, *sample, strict=True)
    ]

    def line(row: Sequence[str]) -> str:
        cells = []
        for cell, width, right in zip(row, widths, numeric, strict=True):
            padding = " " * (width - cell_len(cell))
            cells.append(padding + cell if right else cell + padding)
        return "  ".join(cells).rstrip() + "\n"

    yield line(header) + line(["-" * width for width in widths])
    for rows in chain([sample], batches):
        yield "".join(map(line, rows))


def _spreadsheet_csv(first: Relation, pages: Pages) -> Iterator[str]:
    numeric = _numeric(first)
    yield _csv_lines([map(_kept_as_text, first.columns)])
    for rows in _text(pages):
        yield _csv_lines(
            [c if number else _kept_as_text(c) for c, number in zip(row, numeric, strict=True)]
            for row in rows
        )


def _kept_as_text(cell: str | None) -> str | None:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first."""
    return f"'{cell}" if cell and cell.startswith(_FORMULA_STARTS) else cell


def _raw_csv(first: Relation, pages: Pages) -> Iterator[str]:
    yield _csv_lines([first.columns])
    yield from map(_csv_lines, _text(pages))


def _csv_lines(rows: Iterable[Iterable[str | None]]) -> str:
    lines = io.StringIO()
    csv.writer(lines).writerows(rows)
    return lines.getvalue()


def _json_lines(first: Relation, pages: Pages) -> Iterator[str]:
    for rows in _objects(first, pages):
        yield "".join(f"{row}\n" for (row,) in rows)


def _json(first: Relation, pages: Pages) -> Iterator[str]:
    before = "[\n"
    for rows in _objects(first, pages):
        yield before + ",\n".join(row for (row,) in rows)
        before = ",\n"
    yield "[]\n" if before == "[\n" else "\n]\n"


def _objects(first: Relation, pages: Pages) -> Iterator[list[Any]]:
    members = []
    for number, (name, kind) in enumerate(zip(_distinct_names(first), first.types, strict=True), 1):
        value = f"#{number}"
        if kind.id in ("float", "double"):
            # JSON has no NaN, and a float widened as a number would gain false digits.
            value = f"CASE WHEN isfinite({value}) THEN {value}::VARCHAR::DOUBLE END"
        members.append(f"{quote_name(name)} := {value}")
    return _batches(pages, f"to_json(struct_pack({', '.join(members)}))")


def _write_parquet(first: Any, readers: Iterator[Any], out: str | None) -> None:
    import pyarrow.parquet as pq

    with open_output(out) as file, pq.ParquetWriter(file, first.schema, compression="zstd") as sink:
        for batch in chain.from_iterable(map(_streamed, chain([first], readers))):
            sink.write_batch(batch)


def _distinct_names(page: Relation) -> list[str]:
    """A join can give two columns one name. DuckDB numbers them once they are selected from."""
    return page.project("*").columns


def _numeric(page: Relation) -> list[bool]:
    return [kind.id.endswith(_NUMBER_TYPES) for kind in page.types]


def _text(pages: Pages) -> Iterator[list[Any]]:
    return _batches(pages, "COLUMNS(*)::VARCHAR")


def _batches(pages: Pages, projection: str) -> Iterator[list[Any]]:
    for page in pages:
        for batch in filter(len, _streamed(page.project(projection).to_arrow_reader(_BATCH_ROWS))):
            yield list(zip(*(column.to_pylist() for column in batch.columns), strict=True))


def _streamed(reader: Iterable[Any]) -> Iterator[Any]:
    """Arrow hands on a query's late error as an OSError, and `explained` knows DuckDB's own."""
    try:
        yield from reader
    except OSError as error:
        raise duckdb.OperationalError(str(error)) from None


_TEXT_FORMATS: dict[str, Callable[[Relation, Pages], Iterator[str]]] = {
    "table": _table,
    "csv": _spreadsheet_csv,
    "raw-csv": _raw_csv,
    "json": _json,
    "jsonl": _json_lines,
}
