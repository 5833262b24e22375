"""The numbers in a column of a word table, as statistics programs and spreadsheets write them."""

import re

import numpy as np

from arcmill.errors import ArcmillError
from arcmill.training.auxiliary.gaze import Values
from arcmill.training.auxiliary.word_table import WordTable

# Whole numbers with more distinct values than this are a measurement, not classes.
MOST_CLASSES = 64
_NO_NUMBER = frozenset({"", "_", ".", "-", "na", "n/a", "#n/a", "nan", "null", "none"})
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}(?:[,.'\s]\d{3})+(?:[,.]\d+)?")


def is_numeric(cells: list[str]) -> bool:
    """A few words among many distinct numbers are slips, which `numbers` goes on to report."""
    distinct = set(cells)
    count = sum(_number(cell) is not None or bool(_GROUPED.fullmatch(cell)) for cell in distinct)
    return count == len(distinct) or count > max(MOST_CLASSES, 0.9 * len(distinct))


def numbers(table: WordTable, column: str) -> Values:
    cells = table.columns[column]
    values = {cell: _number(cell) for cell in dict.fromkeys(cells)}
    faulty = [cell for cell, value in values.items() if value is None] or _grouped(list(values))
    if faulty:
        grouped = _GROUPED.fullmatch(faulty[0])
        raise ArcmillError(
            f"{table.source}, line {table.lines[cells.index(faulty[0])]}: {column} is "
            f"{faulty[0][:20]!r}"
            + ("; save it without thousands separators" if grouped else ", not a number")
        )
    return np.array([values[cell] for cell in cells], np.float64)


def _number(cell: str) -> float | None:
    if cell.lower() in _NO_NUMBER:
        return np.nan
    try:
        # Spreadsheets in many countries write a decimal comma.
        number = float(cell.replace(",", "."))
    except ValueError:
        return None
    return number if np.isfinite(number) else None


def _grouped(cells: list[str]) -> list[str]:
    """The cells whose mark may set thousands apart, for all that the rest of the column shows."""
    commas, points = ([cell for cell in cells if mark in cell] for mark in ",.")
    if all(map(_GROUPED.fullmatch, commas)):
        return commas
    return list(filter(_GROUPED.fullmatch, points))
