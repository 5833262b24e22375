"""Finding the header of a CSV or TSV file, and with it the delimiter."""

import csv
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from arcmill.corpus.inputs.fields import folded
from arcmill.corpus.inputs.options import ReadOptions
from arcmill.corpus.inputs.readers.lines import Line

_WITHIN_LINES = 50
_WITHIN_BYTES = 1 << 20
_LATER_BYTES = 256


class Header(NamedTuple):
    names: list[str]
    delimiter: str
    line: int
    # It has a space after each delimiter, so such spaces are not part of any field.
    spaced: bool = False

    @property
    def layout(self) -> tuple[str, list[str]]:
        return self.delimiter, list(map(folded, self.names))


def top_lines(lines: Iterator[Line]) -> list[Line]:
    """The lines among which the header is sought."""
    top, size = [], 0
    for line in islice(lines, _WITHIN_LINES):
        top.append(line)
        if (size := size + line.size) > _WITHIN_BYTES:
            break
    return top


def find_header(top: list[Line], delimiters: str, options: ReadOptions) -> Header:
    if options.columns:
        return Header(list(options.columns), delimiters[0], 0)
    wanted = folded(options.text_field)
    starts = list(_row_starts(top, delimiters))
    rows = [row for delimiter in delimiters for row in _candidates(starts, delimiter)]
    if named := [row for row, _ in rows if wanted in map(folded, row.names)]:
        return min(named, key=lambda row: (row.line, -len(row.names)))
    # Every record will be rejected; the likeliest header makes the best message.
    ranked = sorted(rows, key=lambda pair: (not pair[1], pair[0].line, -len(pair[0].names)))
    return ranked[0][0] if ranked else Header([], delimiters[0], 0)


def later_header(line: Line, first: Header, delimiters: str, wanted: str) -> Header | None:
    """The header that this line is, in a file joined from several. `wanted` is the text's field."""
    # Cheap tests first: nearly every line is a row.
    if line.size > _LATER_BYTES + 2 * sum(map(len, first.names)) or line.fault:
        return None
    if folded(wanted) not in line.text.casefold():
        return None
    known = set(map(folded, first.names)) - {""}
    for delimiter in dict.fromkeys(first.delimiter + delimiters):
        row = _split(line, delimiter)
        names = [folded(name) for name in row.names if name]
        shared = known.intersection(names)
        mostly = len(shared) == len(known) or len(shared) > len(names) / 2
        if folded(wanted) in shared and len(shared) > 1 and mostly:
            return row
    return None


def _row_starts(top: list[Line], delimiters: str) -> Iterator[Line]:
    """The later lines of a quoted field are prose, whichever delimiters they have."""
    quoted = False
    for line in top:
        if not quoted and line.size <= _WITHIN_BYTES:
            yield line
        opens = line.text.startswith('"') or any(mark + '"' in line.text for mark in delimiters)
        quoted ^= bool(line.text.count('"') % 2) and (quoted or opens)


def _candidates(starts: list[Line], delimiter: str) -> Iterator[tuple[Header, bool]]:
    """Rows with only titles above them: narrower rows, or rows set off by an empty one.

    Any other row is data, even if one of its cells spells the text field's name. Each comes
    with whether it and the next row both have several cells.
    """
    rows = [_split(line, delimiter) for line in starts]
    widths = [0, *map(_width, rows), 0]
    widest, table_seen = 0, False
    for row, above, width, below in zip(rows, widths, widths[1:], widths[2:], strict=False):
        first_of_a_table = bool(widest and not above and width and below and not table_seen)
        tabular = width > 1 and below > 1
        if width > widest or first_of_a_table:
            yield row, tabular
        table_seen = table_seen or tabular
        widest = max(widest, width)


def _split(line: Line, delimiter: str) -> Header:
    cells = next(csv.reader([line.text], delimiter=delimiter, skipinitialspace=True))
    spaced = 0 < line.text.count(delimiter) == line.text.count(delimiter + " ")
    return Header([cell.strip() for cell in cells], delimiter, line.number, spaced)


def _width(row: Header) -> int:
    return sum(map(bool, row.names))
