"""Reads sources into batches of records. Each record becomes a document or a reject."""

import html
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from hashlib import blake2b
from html.entities import html5
from itertools import islice
from typing import Any, NamedTuple

import pyarrow as pa

from arcmill.inputs.conditions import combined
from arcmill.inputs.fields import (
    AMBIGUOUS,
    MISSING,
    Ambiguous,
    as_text,
    convert,
    field_names,
    folded,
    look_up,
    well_formed,
)
from arcmill.inputs.options import ReadOptions, known_formats
from arcmill.inputs.pages import Page, is_page
from arcmill.inputs.reader import (
    DAMAGED,
    Reader,
    Rejected,
    Span,
    check_is_text,
    measure,
    open_reader,
    reader_class,
    too_large,
    undecodable,
)
from arcmill.inputs.sources import KEYS_PER_SOURCE, Source, open_source, shown
from arcmill.inputs.streams import HEAD_BYTES
from arcmill.languages.codes import UNDETERMINED, language_code
from arcmill.languages.detection import detect_language

# About 36,000 words. A larger batch is no faster, and each word takes a kilobyte on its way.
BATCH_CHARS = 200_000
# What a record costs beside its text, so that a batch of rejects or empty texts ends too.
_RECORD_CHARS = 16
_HUGE_CHARS = 1 << 22
# Enough of a text to tell it from others.
_SAMPLED_CHARS = 4096
KEPT_TYPES = {
    "string": pa.string(),
    "int": pa.int64(),
    "float": pa.float64(),
    "bool": pa.bool_(),
    "date": pa.date32(),
    "timestamp": pa.timestamp("us", "UTC"),
}

_Find = Callable[[Mapping[str, Any], str], Any]
# Of a comment, and of a submission. Either stands in for the other, and for the default.
_REDDIT_TEXTS = ("body", "selftext")
# Only with the semicolon: `&copy=1` in a URL is no copyright sign. Reddit's editor fills empty
# paragraphs with two escapes of its own, which the archives escape once more.
_ESCAPE = re.compile(r"&(?:amp;(?=#x200B;|nbsp;))?(#\d{1,7};|#[xX][\da-fA-F]{1,6};|\w{2,32};)")


class Note(NamedTuple):
    """A message about inputs that were left out."""

    kind: str
    message: str
    paths: tuple[str, ...] = ()
    # Whether text that the user meant to parse stays unread.
    loss: bool = False


class Doubt(NamedTuple):
    """A warning that an option fits none of the first records. A later record may lift it."""

    message: str
    # The kept column that it is about; None for a condition of --where.
    column: str | None = None


class Tally(NamedTuple):
    """The number of records read, of those filtered out, and of kept values made null."""

    records: int = 0
    filtered: int = 0
    misfits: int = 0


@dataclass
class Counts:
    """A mutable `Tally`, which `Interpreter` updates as it reads."""

    records: int = 0
    filtered: int = 0
    misfits: int = 0

    def total(self) -> Tally:
        return Tally(self.records, self.filtered, self.misfits)


class Record(NamedTuple):
    doc_key: int
    source: str
    position: int
    line: int
    doc_id: str | None = None
    text: str = ""
    # Set on a reject.
    reason: str | None = None
    detail: str | None = None
    language: str | None = None
    kept: tuple[Any, ...] = ()
    # In its format a line break ends a sentence.
    by_line: bool = False

    @property
    def weight(self) -> int:
        kept = sum(len(value) for value in self.kept if isinstance(value, str)) if self.kept else 0
        return len(self.text) + len(self.doc_id or "") + kept + _RECORD_CHARS


_TYPES = [pa.int64(), pa.string(), pa.int64(), pa.int64(), *[pa.string()] * 5]


class Interpreter:
    """Applies the options to a reader's frames: filters them, and picks out their fields."""

    def __init__(
        self, options: ReadOptions, language: str | None = None, *, detecting: bool = True
    ) -> None:
        """`language` is that of the run's one model. Without `detecting`, numba is not imported."""
        self._detecting = detecting
        self._options = options
        self._expected = options.expected.including(*options.languages or [language])
        self._kept = options.kept_fields
        self._limit = options.max_record_bytes
        self._notation, conditions = options.notation, combined(options.where)
        self._tests = [(each.field, each.test(self._notation)) for each in conditions]
        # A file with no such column would pass `!=` whole.
        optional = set(map(folded, options.optional_fields))
        negated = (each.field for each in conditions if each.operator == "!=")
        self._needed = [field for field in negated if folded(field) not in optional]

    def read(
        self, source: Source, span: Span | None, tally: Counts, after: int = 0
    ) -> Iterator[Record]:
        """The records up to the position `after` are passed over."""
        with open_source(source) as stream:
            reader = open_reader(source.format, stream, self._options, span)
            yield from self.interpret(reader, source, tally, after)

    def interpret(
        self, reader: Reader, source: Source, tally: Counts, after: int = 0
    ) -> Iterator[Record]:
        options, name, base = self._options, shown(source.path), source.number * KEYS_PER_SOURCE
        first = reader.span.first_position if reader.span else 1
        asked = "text" if reader.fixed_text else options.text_field
        by_line, decodes, reddit_file = reader.dialect(source.path)
        decodes = options.escapes == "decode" if options.escapes else decodes
        pages = options.html != "keep" and not reader.fixed_text
        id_field, sampling = options.id_field, options.sample < 1
        frames = islice(enumerate(reader.frames(), first), max(after + 1 - first, 0), None)
        for position, (content, line, _) in frames:
            tally.records += 1
            reason: str | None
            detail: str | None
            language: str | None
            try:
                if isinstance(content, Rejected):
                    raise content
                if (fields := reader.fields(content)) is None:
                    tally.filtered += 1
                    continue
                text_field, escaped = asked, decodes
                # An extract of Reddit's archives has any name, but still the fields of its API.
                if reddit_file or ("subreddit" in fields and "created_utc" in fields):
                    text_field = _reddit_text_field(fields, asked)
                    escaped = options.escapes != "keep"
                find = _find_unescaped if escaped else _find
                if self._tests and not self._passes(fields, find, reader):
                    tally.filtered += 1
                    continue
                text = self._text(fields, text_field, escaped, pages)
                own_id = _find(fields, id_field)
                doc_id = "" if own_id is None or own_id is MISSING else as_text(own_id)
                if sampling and not self._sampled(doc_id or position, text):
                    tally.filtered += 1
                    continue
                language = self._language(fields, text, reader) if self._detecting else UNDETERMINED
                if options.languages and options.counted_as(language) not in options.languages:
                    tally.filtered += 1
                    continue
                kept = self._kept_values(fields, find, tally) if self._kept else ()
            except Rejected as rejected:
                reason, detail = rejected.reason, rejected.detail
                # Rejects are sampled too, or they would seem a far larger share than they are.
                if sampling and reason != DAMAGED and not self._sampled(position, detail):
                    tally.filtered += 1
                    continue
                detail = well_formed((f"line {line}: " if line else "") + detail)
                text, own, language, kept = "", None, None, ()
            else:
                reason, detail, own = None, None, doc_id or f"{name}:{position}"
            key = base + position
            yield Record(
                key, name, position, line, own, text, reason, detail, language, kept, by_line
            )

    def _passes(self, fields: Mapping[str, Any], find: _Find, reader: Reader) -> bool:
        doubt = None
        for path, meets in self._tests:
            try:
                if not meets(find(fields, path)):
                    return False
            except Ambiguous as ambiguous:
                doubt = Rejected("ambiguous_value", f"--where {path}: {ambiguous}")
        for path in self._needed if reader.fixed_fields else ():
            if find(fields, path) is MISSING and find(fields, path.partition(".")[0]) is MISSING:
                advice = f"to take its records, pass --optional-fields {path}"
                raise Rejected("missing_field", f"--where: the file has no '{path}'; {advice}")
        if doubt:
            raise doubt
        return True

    def _language(self, fields: Mapping[str, Any], text: str, reader: Reader) -> str:
        field = self._options.language_field
        if field and (code := language_code(_find(fields, field))):
            return code
        return detect_language(reader.prose(text), self._expected)

    def _sampled(self, identity: str | int, text: str) -> bool:
        """Depends on the record alone, not on shards. A larger share holds a smaller one."""
        key = f"{self._options.seed}\0{identity}\0{len(text)}\0{text[:_SAMPLED_CHARS]}"
        digest = blake2b(key.encode(errors="surrogatepass"), digest_size=8).digest()
        return int.from_bytes(digest) < self._options.sample * 2**64

    def _kept_values(
        self, fields: Mapping[str, Any], find: _Find, tally: Counts
    ) -> tuple[Any, ...]:
        converted = [convert(find(fields, f.field), f.type, self._notation) for f in self._kept]
        values, misfits = zip(*converted, strict=True)
        tally.misfits += sum(misfits)
        return tuple(values)

    def _text(self, fields: Mapping[str, Any], path: str, escaped: bool, pages: bool) -> str:
        text = fields.get(path)
        if not isinstance(text, str):
            text = self._search_for_text(fields, path)
            if isinstance(text, Page):
                text, pages = text.text(), False
        size, valid = measure(text)
        if size > self._limit:
            raise too_large(self._options)
        text = text if valid else well_formed(text)
        if "\0" in text:
            check_is_text(text[:HEAD_BYTES].encode(), self._options)
        if pages and is_page(text):
            return Page(text, self._options).text()
        return unescaped(text) if escaped else text

    def _search_for_text(self, fields: Mapping[str, Any], path: str) -> str | Page:
        text = _find(fields, path)
        if text is MISSING:
            names = ", ".join(islice(field_names(fields), 50))[:1000]
            raise Rejected("missing_text", f"no field '{path}'; the fields are: {names}")
        if isinstance(text, bytes) and self._options.html != "keep":
            fits = len(text) <= self._limit
            if fits and is_page(text[:HEAD_BYTES].decode(errors="replace")):
                return Page(text, self._options)
        if isinstance(text, bytes):
            try:
                return text.decode(self._options.encoding)
            except UnicodeError:
                raise undecodable(self._options) from None
        if not isinstance(text, str | Page):
            found = "null" if text is None else as_text(text)[:60]
            raise Rejected("invalid_text", f"the field '{path}' is {found}, not a string")
        return text


def _find(fields: Mapping[str, Any], path: str) -> Any:
    if (value := fields[path] if path in fields else look_up(fields, path)) is AMBIGUOUS:
        raise Rejected("ambiguous_field", f"two fields are named '{path}', apart from letter case")
    return value


def _find_unescaped(fields: Mapping[str, Any], path: str) -> Any:
    return unescaped(_find(fields, path))


def take_records(records: Iterator[Record], weight: int) -> Iterator[Record]:
    """The next records, up to the one with which they reach `weight`."""
    for record in records:
        yield record
        if (weight := weight - record.weight) <= 0:
            return


def batches(records: Iterable[Record], options: ReadOptions) -> Iterator[pa.RecordBatch]:
    """A column for each field of `Record`; the kept values are `kept_0`, `kept_1` and so on."""
    types = [KEPT_TYPES[field.type] for field in options.kept_fields]
    held: list[Record] = []
    room, waiting = BATCH_CHARS, list[pa.RecordBatch]()
    for record in records:
        if held and record.by_line != held[0].by_line:
            waiting.append(_as_columns(held, types))
            held, room = [], BATCH_CHARS
        while waiting:
            yield waiting.pop(0)
        held.append(record)
        if (room := room - record.weight) <= 0:
            waiting.append(_as_columns(held, types))
            # A huge one waits until the readers have moved on and let go of their copies of it.
            if room > -_HUGE_CHARS:
                yield waiting.pop()
            held, room = [], BATCH_CHARS
        del record
    yield from waiting
    if held:
        yield _as_columns(held, types)


def _as_columns(records: list[Record], types: list[pa.DataType]) -> pa.RecordBatch:
    *values, kept, by_line = zip(*records, strict=True)
    columns = dict(zip(Record._fields, map(pa.array, values, _TYPES), strict=False))
    columns["by_line"] = pa.array(by_line, pa.bool_())
    for index, kind in enumerate(types):
        columns[f"kept_{index}"] = pa.array([row[index] if row else None for row in kept], kind)
    return pa.record_batch(columns)


def by_line(records: pa.RecordBatch) -> bool:
    """Whether their format has a paragraph or a heading on each line. A batch is of one kind."""
    return bool(len(records) and records["by_line"][0].as_py())


def is_line_based(source: Source) -> bool:
    """Whether each line of its texts is a paragraph, a heading or a menu's item."""
    # A corpus outlives the plugins that read its sources.
    known = source.format in known_formats()
    return known and reader_class(source.format).dialect(source.path).by_line


def _reddit_text_field(fields: Mapping[str, Any], asked: str) -> str:
    if asked in fields or asked not in ("text", *_REDDIT_TEXTS):
        return asked
    return next((name for name in _REDDIT_TEXTS if name in fields), asked)


def unescaped(value: Any) -> Any:
    """A string with its HTML escapes undone once; any other value as it is."""
    return _ESCAPE.sub(_character, value) if isinstance(value, str) and "&" in value else value


def _character(match: re.Match[str]) -> str:
    name = match[1]
    return html.unescape("&" + name) if name[0] == "#" else html5.get(name, match[0])
