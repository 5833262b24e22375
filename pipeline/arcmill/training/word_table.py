"""Reads a user's values for each word: the columns of a CSV or TSV file, or keys in MISC."""

import csv
import io
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from arcmill.arrays import Offsets, offsets_of
from arcmill.errors import ArcmillError
from arcmill.trees.files import read_text
from arcmill.trees.sentences import Sentences

# A number for each word; NaN where there is none.
Values = NDArray[np.float64]


# What a column may say of its row, and the headings that are taken to mean so.
ROLES = {
    "word": ("word", "form", "token"),
    "position": ("word_id", "position"),
    "sentence": ("sentence_id", "sentence", "sent_id"),
    "document": ("document_id", "document", "doc_id", "text_id"),
    "reader": ("reader", "reader_id", "subject", "participant"),
}
# ZuCo marks a sentence's last word so.
_END_MARK = "<EOS>"
_DELIMITERS = "\t,;"
_MOST_TITLE_LINES = 20
_LONGEST_SENTENCE = 1000
_QUOTED = re.compile(r'"[^"]*(?:""[^"]*)+"')


@dataclass(frozen=True)
class WordTable:
    """A row for each word of each reading of a sentence. An absent value is the empty string."""

    source: str
    offsets: Offsets
    forms: list[str]
    lines: list[int]
    columns: dict[str, list[str]]
    # For each reading, the first reading of the same sentence.
    first_readings: list[int]

    def find(self, *names: str) -> str | None:
        """The column that has one of `names`, whatever its case and spacing."""
        return _find(list(self.columns), names)


def table_from_misc(sentences: Sentences, source: str) -> WordTable:
    columns: dict[str, list[str]] = {}
    for row, misc in enumerate(sentences.words["misc"].to_pylist()):
        for pair in misc.split("|") if misc else ():
            key, _, value = pair.partition("=")
            if key not in columns:
                columns[key] = [""] * sentences.word_count
            columns[key][row] = value
    lines = np.repeat(np.asarray(sentences.info["line"]), sentences.lengths).tolist()
    forms = sentences.words["form"].to_pylist()
    return WordTable(source, sentences.offsets, forms, lines, columns, list(range(len(sentences))))


def read_word_table(path: str, headings: Mapping[str, str]) -> WordTable:
    """Read a file with a heading line. `headings` names the columns that `ROLES` would miss."""
    records = _records(read_text(path), _names("word", headings), path)
    _, header = next(records, (0, []))
    role = _role_columns(header, headings, path)
    readings: dict[tuple[str, ...], list[tuple[int, list[str]]]] = {}
    breaks = 0
    for line, cells in records:
        if not any(cells):
            breaks += 1
            continue
        if len(cells) != len(header):
            raise ArcmillError(
                f"{path}, line {line}: {len(cells)} cells under {len(header)} headings"
            )
        if not cells[role["word"]]:
            raise ArcmillError(f"{path}, line {line}: the word is empty")
        sentence = cells[role["sentence"]] if "sentence" in role else str(breaks)
        document, reader = (cells[role[n]] if n in role else "" for n in ("document", "reader"))
        readings.setdefault((document, sentence, reader), []).append((line, cells))
        breaks += cells[role["word"]].endswith(_END_MARK)
    if not readings:
        raise ArcmillError(f"{path}: no rows under the headings")
    if len(longest := max(readings.values(), key=len)) > _LONGEST_SENTENCE:
        raise ArcmillError(
            f"{path}, line {longest[0][0]}: a sentence of {len(longest):,} words starts here; "
            "name the column that tells sentences apart in columns.sentence"
        )
    if "position" in role:
        for reading in readings.values():
            _sort_by_position(reading, role["position"], path)
    rows = [row for reading in readings.values() for row in reading]
    words = [[cells[role["word"]] for _, cells in reading] for reading in readings.values()]
    firsts: dict[tuple[str, ...], int] = {}
    return WordTable(
        source=path,
        offsets=offsets_of(np.array([len(reading) for reading in words])),
        forms=[word.removesuffix(_END_MARK) or word for reading in words for word in reading],
        lines=[line for line, _ in rows],
        columns={name: [cells[i] for _, cells in rows] for i, name in enumerate(header)},
        first_readings=[
            firsts.setdefault((*key[:2], *reading), index)
            for index, (key, reading) in enumerate(zip(readings, words, strict=True))
        ],
    )


def _heading_line(lines: list[str], word: tuple[str, ...]) -> int:
    """Titles and notes may stand above the line that names the column of words."""
    filled = [index for index, line in enumerate(lines[:_MOST_TITLE_LINES]) if line.strip()]
    naming = (i for i in filled if _find(re.split(f"[{_DELIMITERS}]", lines[i]), word))
    return next(naming, min(filled, default=0))


def _records(text: str, word: tuple[str, ...], path: str) -> Iterator[tuple[int, list[str]]]:
    """Each row's line number and cells, from the headings on."""
    lines = io.StringIO(text, newline="").readlines() or [""]
    skipped = _heading_line(lines, word)
    heading = lines[skipped]
    delimiter = max(_DELIMITERS, key=heading.count)
    # In most TSV files a quotation mark is a word like any other.
    literal = delimiter == "\t" and '"' not in heading
    reader = csv.reader(
        lines[skipped:],
        delimiter=delimiter,
        quoting=csv.QUOTE_NONE if literal else csv.QUOTE_MINIMAL,
        strict=True,
    )
    try:
        for cells in reader:
            if literal:
                cells = [c[1:-1].replace('""', '"') if _QUOTED.fullmatch(c) else c for c in cells]
            yield skipped + reader.line_num, [cell.strip() for cell in cells]
    except csv.Error as error:
        raise ArcmillError(f"{path}, line {skipped + reader.line_num}: {error}") from None


def _role_columns(header: list[str], headings: Mapping[str, str], path: str) -> dict[str, int]:
    if repeated := [name for name in header if name and header.count(name) > 1]:
        raise ArcmillError(f"{path}: two columns are named '{repeated[0]}'")
    columns = {}
    for role in ROLES:
        names = _names(role, headings)
        if found := _find(header, names):
            columns[role] = header.index(found)
        elif role in headings or role == "word":
            raise ArcmillError(
                f"{path}: no column '{names[0]}' among {', '.join(header)[:200] or 'none'}; "
                f"the recipe's columns.{role} names it"
            )
    return columns


def _names(role: str, headings: Mapping[str, str]) -> tuple[str, ...]:
    return (headings[role],) if role in headings else ROLES[role]


def _find(header: list[str], names: tuple[str, ...]) -> str | None:
    spelled = {_loosely(name): name for name in header}
    found = (name if name in header else spelled.get(_loosely(name)) for name in names)
    return next(filter(None, found), None)


def _loosely(heading: str) -> str:
    return re.sub(r'[\s"_.-]', "", heading).casefold()


def _sort_by_position(reading: list[tuple[int, list[str]]], column: int, path: str) -> None:
    seen = set()
    for line, cells in reading:
        if cells[column] in seen:
            raise ArcmillError(
                f"{path}, line {line}: word {cells[column]} of this sentence appears again; "
                "name the column that tells the rows apart in columns.reader or columns.document"
            )
        seen.add(cells[column])
    if all(position.isdecimal() for position in seen):
        reading.sort(key=lambda row: int(row[1][column]))


# Whole numbers with more distinct values than this are a measurement, not classes.
MOST_CLASSES = 64
_NO_NUMBER = frozenset({"", "_", ".", "-", "na", "n/a", "#n/a", "nan", "null", "none"})
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}(?:[,.'\s]\d{3})+(?:[,.]\d+)?")


def is_numeric(cells: list[str]) -> bool:
    """A few words among many distinct numbers count as typos, which `numbers` reports."""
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
    """The cells that may hold a thousands separator, judging by the rest of the column."""
    commas, points = ([cell for cell in cells if mark in cell] for mark in ",.")
    if all(map(_GROUPED.fullmatch, commas)):
        return commas
    return list(filter(_GROUPED.fullmatch, points))
