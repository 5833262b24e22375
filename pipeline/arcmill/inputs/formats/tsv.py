"""TSV. Spreadsheets quote its fields as in CSV. Where others write it, a quote is text."""

from collections.abc import Iterable, Iterator
from itertools import islice

from arcmill.inputs.fields import folded
from arcmill.inputs.formats.csv import Cells, CsvReader
from arcmill.inputs.lines import BOM, Line
from arcmill.inputs.reader import DAMAGED, Rejected


class TsvReader(CsvReader):
    """Unless --quotes says which it is, a row counts as quoted only if that makes a good row."""

    extensions = (".tsv", ".tab")
    also_named_as = "text"
    delimiters = "\t,;|"

    def recognises(self) -> bool:
        """Excel names its "Unicode text" and "Text (Tab delimited)" `.txt`."""
        try:
            head = self.stream.head.decode(self.encoding, "replace").removeprefix(BOM)
        except UnicodeError:
            return False
        header, row, *_ = [*(line for line in head.splitlines() if line.strip()), "", ""]
        names = [folded(name).strip('"') for name in header.split("\t") if name.strip()]
        if len(names) < 2 or self.options.documents != "file":
            return False
        # In UTF-16 even with no text field, so that the message lists the columns.
        aligned = self.is_wide() and row.count("\t") == header.count("\t")
        return folded(self.options.text_field) in names or aligned

    def _row(self, taken: list[Line], more: Iterator[Line]) -> Cells | None:
        if self.options.quotes:
            return super()._row(taken, more)
        if self.options.columns or taken[0].size > self.options.max_record_bytes:
            return None
        row = super()._row(taken, more)
        if isinstance(row, Rejected) and row.reason in ("too_large", DAMAGED):
            return row
        misfit = isinstance(row, list) and not self._fits(row)
        return None if misfit or (taken[1:] and self._are_rows(self._singly(taken))) else row

    def _pass_over(self, taken: list[Line], more: Iterator[Line]) -> Cells | None:
        stray = not self.options.quotes and self._are_rows(islice(self._singly(taken), 50))
        return None if stray else super()._pass_over(taken, more)

    def _are_rows(self, lines: Iterable[Line]) -> bool:
        """Whether the first is a whole row, and so are at least half of the others."""
        if self._width < 2:
            return False
        first, *others = [self._is_row(line) for line in lines if not line.blank] or [False]
        return first and 2 * sum(others) >= len(others)

    def _is_row(self, line: Line) -> bool:
        """A tab that only indents a line of prose makes no row, unless the count is just right."""
        delimiter, gaps = self._header.delimiter, self._width - 1
        exact = gaps <= line.text.count(delimiter) < len(self._header.names)
        return bool(line.fault) or exact or line.text.lstrip().count(delimiter) >= gaps

    def _misquoted(self, line: Line) -> Cells:
        return super()._misquoted(line) if self.options.quotes else line.fault or self._split(line)


READER = TsvReader
