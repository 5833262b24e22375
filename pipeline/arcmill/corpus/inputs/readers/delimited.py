"""CSV, as databases and spreadsheets save them."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import Any

from arcmill.corpus.inputs.fields import AMBIGUOUS
from arcmill.corpus.inputs.readers.base import (
    DAMAGED,
    Frame,
    Rejected,
    measure,
    too_large,
    undecodable,
)
from arcmill.corpus.inputs.readers.header import Header, find_header, later_header, top_lines
from arcmill.corpus.inputs.readers.lines import Line, LineReader

# The size of a record is checked here, so the module's own limit of 128 KiB is only in the way.
csv.field_size_limit(2**31 - 1)
# A quote that is not one of a pair.
_CLOSING = re.compile(r'"(?<!"")(?:"")*+(?!")')
_QUOTE = re.compile('"')
_ESCAPED = re.compile(r'\\(["\\])')
_BAD_QUOTE = "a quoted field is not closed, or text follows its closing quote"

Cells = list[str] | Rejected


class CsvReader(LineReader):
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
