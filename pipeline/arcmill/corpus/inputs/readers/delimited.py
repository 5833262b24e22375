"""CSV and TSV, as databases and spreadsheets save them."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice, zip_longest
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
from arcmill.corpus.inputs.readers.header import find_header, top_lines
from arcmill.corpus.inputs.readers.lines import Line, LineReader

# The size of a record is checked here, so the module's own limit of 128 KiB is only in the way.
csv.field_size_limit(2**31 - 1)
# A quote that is not one of a pair.
_CLOSING = re.compile(r'"(?<!"")(?:"")*+(?!")')
_BAD_QUOTE = "a quoted field is not closed, or text follows its closing quote"

_Row = list[str] | Rejected


class CsvReader(LineReader):
    delimiters = ",;\t|"

    def group(self, lines: Iterator[Line]) -> Iterator[Frame]:
        if self.span:
            top = top_lines(self.lines(self.span._replace(start=0, end=2**63, first_line=1)))
        else:
            top = top_lines(lines)
            lines = chain(top, lines)
        self._header = header = find_header(top, self.delimiters, self.options)
        self._twice = {name: AMBIGUOUS for name, n in Counter(header.names).items() if n > 1}
        for line, row in self._rows(line for line in lines if line.number > header.line):
            if isinstance(row, Rejected) or self._is_record(line, row):
                yield Frame(row, line.number, line.offset)

    def fields(self, content: list[str]) -> Mapping[str, Any]:
        names = self._header.names
        if any(cell.strip() for cell in content[len(names) :]):
            detail = f"{len(content)} fields under a header of {len(names)}; is a quote missing?"
            raise Rejected("invalid_row", detail)
        return dict(zip_longest(names, content[: len(names)])) | self._twice

    def _is_record(self, line: Line, cells: list[str]) -> bool:
        """Not an empty row, nor the header again, as in files joined with `cat`."""
        names = self._header.names
        if len(names) == 1 and line.text.startswith('"'):
            return True
        stripped = [cell.strip() for cell in cells]
        return any(stripped) and (len(names) == 1 or stripped != names)

    def _rows(self, lines: Iterator[Line]) -> Iterator[tuple[Line, _Row]]:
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

    def _row(self, taken: list[Line], more: Iterator[Line]) -> _Row | None:
        """The row that starts at `taken[0]`, which grows as lines are used. None: bad quoting."""
        first, header = taken[0], self._header
        if '"' not in first.text:
            return first.fault or self._split(first)
        self.join_until = _CLOSING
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
            yield line.text + "\n"
            if (closings := closings + bool(_CLOSING.search(line.text))) > len(self._header.names):
                return
            if line := next(more, None):
                taken.append(line)
        if self.stream.damage and len(taken) > 1:
            raise Rejected("invalid_row", "the file breaks off inside a quoted field")

    def _pass_over(self, taken: list[Line], more: Iterator[Line]) -> _Row | None:
        """Find the end of a row that is too large, without holding it."""
        quotes = taken[-1].text.count('"') + (len(taken) > 1)
        while quotes % 2:
            if not (line := next(more, None)):
                return Rejected(DAMAGED, "a quote is never closed, so the rest of the file is lost")
            quotes += line.text.count('"')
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

    def _misquoted(self, line: Line) -> _Row:
        return line.fault or Rejected("invalid_row", f"{_BAD_QUOTE}: {line.text[:60]!r}")


class TsvReader(CsvReader):
    """Spreadsheets quote fields in TSV too. Other programs do not, and there a quote is text."""

    delimiters = "\t,;|"

    def _row(self, taken: list[Line], more: Iterator[Line]) -> _Row | None:
        if self.options.columns or taken[0].size > self.options.max_record_bytes:
            return None
        row = super()._row(taken, more)
        passed_over = isinstance(row, Rejected) and row.reason in ("too_large", DAMAGED)
        stray = len(taken) > 1 and not passed_over and self._whole_rows(self._singly(taken))
        return None if stray else row

    def _pass_over(self, taken: list[Line], more: Iterator[Line]) -> _Row | None:
        stray = self._whole_rows(islice(self._singly(taken), 2))
        return None if stray else super()._pass_over(taken, more)

    def _whole_rows(self, lines: Iterable[Line]) -> bool:
        gaps = len(self._header.names) - 1
        counts = (line.text.count(self._header.delimiter) for line in lines if not line.fault)
        return gaps > 0 and all(count == gaps for count in counts)

    def _misquoted(self, line: Line) -> _Row:
        return line.fault or self._split(line)
