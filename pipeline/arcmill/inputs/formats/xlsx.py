"""Excel's workbooks: a document is a row of any sheet that has the text's column."""

import re
import warnings
import zipfile
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import chain, islice
from typing import IO, Any

from arcmill.errors import ArcmillError
from arcmill.inputs.archives import ArchiveFault, check_expansion
from arcmill.inputs.fields import AMBIGUOUS, as_text, folded
from arcmill.inputs.reader import DAMAGED, Frame, Reader, Rejected

_WITHIN_ROWS, _MOST_ROWS = 50, 1 << 20
# How Excel writes a control character, such as the CR of a pasted line break.
_ESCAPE = re.compile(r"_x(00[01][\dA-Fa-f]|005[Ff])_")
_OLD_OR_LOCKED = b"\xd0\xcf\x11\xe0"

Row = tuple[int, list[Any]]


class XlsxReader(Reader):
    extensions = (".xlsx", ".xlsm")
    fixed_fields = True

    def frames(self) -> Iterator[Frame]:
        with self.seekable_file() as file:
            frames = self._frames(file)
            try:
                while frame := _quietly(frames):
                    yield frame
            except (Rejected, ArchiveFault) as fault:
                yield Frame(Rejected(*fault.args))
            except (ArcmillError, MemoryError):
                raise
            except Exception as error:  # of zipfile, zlib, the XML parser and openpyxl
                yield Frame(Rejected(DAMAGED, f"not a sound workbook: {str(error)[:200]!r}"))

    def fields(self, content: Mapping[str, Any] | None) -> Mapping[str, Any] | None:
        return content

    def _frames(self, file: IO[bytes]) -> Iterator[Frame]:
        from openpyxl import load_workbook

        file.seek(0)
        if file.read(4) == _OLD_OR_LOCKED:
            raise Rejected(DAMAGED, "it has a password, or is an .xls file: save it as plain .xlsx")
        parts = zipfile.ZipFile(file).infolist()
        check_expansion(sum(part.file_size for part in parts), file.seek(0, 2))
        sheets = load_workbook(file, read_only=True, data_only=True, keep_links=False).worksheets
        headers = [self._header(list(islice(_rows(sheet), _WITHIN_ROWS))) for sheet in sheets]
        for sheet, header in zip(sheets, headers, strict=True):
            rows = _rows(sheet)
            if not any(headers):
                # Every row will be rejected; the likeliest header makes the best message.
                top = list(islice(rows, _WITHIN_ROWS))
                header = max(top, key=lambda row: sum(map(bool, row[1])), default=None)
                rows = chain(top, rows)
            if header:
                yield from self._records(sheet.title, header, rows)
            else:
                yield from (Frame(None, number) for number, _ in rows)

    def _header(self, top: list[Row]) -> Row | None:
        if self.options.columns:
            return 0, list(self.options.columns)
        wanted = folded(self.options.text_field)
        return next((row for row in top if wanted in map(folded, map(as_text, row[1]))), None)

    def _records(self, title: str, header: Row, rows: Iterator[Row]) -> Iterator[Frame]:
        names = [as_text(cell).strip() for cell in header[1]]
        twice = {name: AMBIGUOUS for name, count in Counter(names).items() if name and count > 1}
        texts = [name for name in names if folded(name) == folded(self.options.text_field)]
        blank = dict.fromkeys(names, "") | (
            {} if "sheet" in map(folded, names) else {"sheet": title}
        )
        for number, cells in rows:
            if number > header[0] and cells != header[1]:
                fields = blank | dict(zip(names, cells, strict=False))
                # Excel takes a text such as 42 for a number.
                fields |= {name: as_text(fields[name]) for name in texts}
                fields.pop("", None)
                yield Frame(fields | twice, number)


def _quietly(frames: Iterator[Frame]) -> Frame | None:
    """openpyxl warns of the styles and extensions that it leaves out."""
    with warnings.catch_warnings(action="ignore"):
        return next(frames, None)


def _rows(sheet: Any) -> Iterator[Row]:
    # Some writers state a wrong size, and the rows past it would be lost.
    sheet.reset_dimensions()
    for number, cells in enumerate(sheet.iter_rows(values_only=True), 1):
        if number > _MOST_ROWS:
            raise Rejected("too_large", f"a sheet has more than Excel's {_MOST_ROWS:,} rows")
        if any(cell is not None and str(cell).strip() for cell in cells):
            yield number, list(map(_value, cells))


def _value(cell: Any) -> Any:
    if isinstance(cell, str) and "_x00" in cell:
        return _ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), cell).replace("\r\n", "\n")
    return "" if cell is None else cell


READER = XlsxReader
