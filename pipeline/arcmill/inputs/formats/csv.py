"""CSV, as databases and spreadsheets save it, and finding its header and delimiter."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice
from typing import Any, NamedTuple

from arcmill.inputs.fields import AMBIGUOUS, folded
from arcmill.inputs.lines import Line, LineReader
from arcmill.inputs.options import ReadOptions
from arcmill.inputs.reader import DAMAGED, Frame, Rejected, measure, too_large, undecodable

_WITHIN_LINES = 50
_WITHIN_BYTES = 1 << 20
_LATER_BYTES = 256
# The size of a record is checked here, so the module's own limit of 128 KiB is only in the way.
csv.field_size_limit(2**31 - 1)
# A quote that is not one of a pair.
_CLOSING = re.compile(r'"(?<!"")(?:"")*+(?!")')
_QUOTE = re.compile('"')
_ESCAPED = re.compile(r'\\(["\\])')
_BAD_QUOTE = "a quoted field is not closed, or text follows its closing quote"

Cells = list[str] | Rejected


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


class CsvReader(LineReader):
    extensions: tuple[str, ...] = (".csv",)
    fixed_fields = True
    delimiters = ",;\t|"

    def group(self, lines: Iterator[Line]) -> Iterator[Frame]:
        if self.span:
            top = top_lines(self.lines(self.span._replace(start=0, end=2**63, first_line=1)))
        else:
            top = top_lines(lines)
            lines = chain(top, lines)
        first = find_header(top, self.delimiters, self.options)
        self._adopt(first)
        for line, row in self._rows(line for line in lines if line.number > first.line):
            # A reader that started here would know only the first header.
            offset = line.offset if self._header is first else None
            if later := later_header(line, first, self.delimiters, self.options.text_field):
                if later.layout != self._header.layout:
                    self._adopt(first if later.layout == first.layout else later)
                    detail = f"another header, by which the rows below are read: {line.text[:99]!r}"
                    yield Frame(Rejected("invalid_row", detail), line.number, offset)
            elif isinstance(row, Rejected) or self._is_record(line, row):
                yield Frame(self._checked(line, row), line.number, offset)

    def fields(self, content: list[str]) -> Mapping[str, Any]:
        return dict(zip(self._header.names, content, strict=False)) | self._twice

    def trace(self, text: str) -> str:
        """An odd quote tells that a field is still open."""
        if self.options.quotes != "backslash":
            return '"' * (text.count('"') % 2)
        bare = text.replace("\\\\", "").replace('\\"', "")
        return '"' * (bare.count('"') % 2) + "\\" * bare.endswith("\\")

    def _adopt(self, header: Header) -> None:
        self._header = header
        self._twice = {name: AMBIGUOUS for name, n in Counter(header.names).items() if n > 1}
        # A spreadsheet may end each line, or only the header, with delimiters to spare.
        self._width = max((n for n, name in enumerate(header.names, 1) if name), default=0)

    def _fits(self, cells: list[str]) -> bool:
        spare = cells[len(self._header.names) :]
        return len(cells) >= self._width and not any(cell.strip() for cell in spare)

    def _checked(self, line: Line, row: Cells) -> Cells:
        if isinstance(row, Rejected) or self._fits(row):
            return row
        count = f"{len(row)} field{'s' * (len(row) != 1)} under a header of {self._width}"
        return Rejected("invalid_row", f"{count}; {self._hint(line) or 'is a quote missing?'}")

    def _hint(self, line: Line) -> str:
        if self.options.quotes != "backslash" and '\\"' in line.text:
            return 'if \\" stands for a quote, as Spark writes it, pass --quotes backslash'
        return ""

    def _is_record(self, line: Line, cells: list[str]) -> bool:
        """Not an empty row, nor the header again, as in files joined with `cat`."""
        names = self._header.names
        if len(names) == 1 and line.text.startswith('"'):
            return True
        stripped = [cell.strip() for cell in cells]
        return any(stripped) and (len(names) == 1 or stripped != names)

    def _rows(self, lines: Iterator[Line]) -> Iterator[tuple[Line, Cells]]:
        line = next(lines, None)
        while line:
            taken = [line]
            row = self._row(taken, lines)
            yield line, self._misquoted(line) if row is None else row
            # The lines that a stray quote swallowed are rows after all. Only the last may open
            # a field of several lines, so no line is read more than twice.
            last = None
            for swallowed in self._singly(taken[1:]) if row is None else ():
                if last:
                    alone = self._row([last], iter(()))
                    yield last, self._misquoted(last) if alone is None else alone
                last = swallowed
            line = last or next(lines, None)

    def _row(self, taken: list[Line], more: Iterator[Line]) -> Cells | None:
        """The row that starts at `taken[0]`, which grows as lines are used. None: bad quoting."""
        first, header = taken[0], self._header
        if '"' not in first.text or self.options.quotes == "none":
            return first.fault or self._split(first)
        self.join_until = _QUOTE if self.options.quotes == "backslash" else _CLOSING
        try:
            rows = csv.reader(
                self._feed(taken, more),
                delimiter=header.delimiter,
                skipinitialspace=header.spaced,
                strict=True,
            )
            cells = next(rows)
            return next((line.fault for line in taken if line.fault), cells)
        except csv.Error:
            return None
        except Rejected as rejected:
            return self._pass_over(taken, more) if rejected.reason == "too_large" else rejected
        finally:
            self.join_until = None

    def _feed(self, taken: list[Line], more: Iterator[Line]) -> Iterator[str]:
        """Lines for as long as the csv module finds itself inside a quoted field."""
        room, closings = self.options.max_record_bytes + 1, 0
        line: Line | None = taken[0]
        while line:
            if (room := room - line.size - 1) < 0:
                raise too_large(self.options)
            text = self._doubled(line.text, inside=len(taken) > 1)
            yield text + "\n"
            if (closings := closings + bool(_CLOSING.search(text))) > len(self._header.names):
                return
            if line := next(more, None):
                taken.append(line)
        if self.stream.damage and len(taken) > 1:
            raise Rejected("invalid_row", "the file breaks off inside a quoted field")

    def _doubled(self, text: str, *, inside: bool) -> str:
        """As the csv module wants it, whose own `escapechar` would also eat the \\ of C:\\data."""
        if self.options.quotes != "backslash" or "\\" not in text:
            return text
        quoted = rf'(?:^|(?<={re.escape(self._header.delimiter)})) *"(?:[^"\\]++|\\.?|"")*+"?'
        doubled = re.sub(quoted, _without_backslashes, '"' * inside + text, flags=re.DOTALL)
        return doubled[inside:]

    def _pass_over(self, taken: list[Line], more: Iterator[Line]) -> Cells | None:
        """Find the end of a row that is too large, without holding it."""
        quotes = self.trace(taken[-1].text).count('"') + (len(taken) > 1)
        while quotes % 2:
            if not (line := next(more, None)):
                return Rejected(DAMAGED, "a quote is never closed, so the rest of the file is lost")
            quotes += self.trace(line.text).count('"')
        return too_large(self.options)

    def _singly(self, lines: Iterable[Line]) -> Iterator[Line]:
        for line in lines:
            if "\n" not in line.text:
                yield line._replace(offset=None)
                continue
            for number, text in enumerate(line.text.split("\n"), line.number):
                size, valid = measure(text)
                yield Line(text, number, None, size, None if valid else undecodable(self.options))

    def _split(self, line: Line) -> list[str]:
        cells = line.text.split(self._header.delimiter)
        return [cell.lstrip(" ") for cell in cells] if self._header.spaced else cells

    def _misquoted(self, line: Line) -> Cells:
        detail = f"{_BAD_QUOTE}: {line.text[:60]!r}; {self._hint(line)}".removesuffix("; ")
        return line.fault or Rejected("invalid_row", detail)


def _without_backslashes(field: re.Match[str]) -> str:
    return _ESCAPED.sub(lambda escape: '""' if escape[1] == '"' else "\\", field[0])


READER = CsvReader
