"""Sources as batches of records, each a document to be or a reject."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

import pyarrow as pa

from arcmill.corpus.inputs.fields import (
    AMBIGUOUS,
    MISSING,
    as_text,
    convert,
    field_names,
    look_up,
    well_formed,
)
from arcmill.corpus.inputs.options import ReadOptions
from arcmill.corpus.inputs.readers import reader_class
from arcmill.corpus.inputs.readers.base import (
    Reader,
    Rejected,
    Span,
    measure,
    too_large,
    undecodable,
)
from arcmill.corpus.inputs.sources import Source, open_source
from arcmill.corpus.inputs.tally import Tally
from arcmill.corpus.tables.schema import KEPT_TYPES, KEYS_PER_SOURCE

# About 50,000 words: enough for the network to sort by length, and little to hold.
BATCH_CHARS = 1 << 18
# What a record costs beside its text, so that a batch of rejects or empty texts ends too.
_RECORD_CHARS = 16


@dataclass
class Counts:
    """A `Tally` that reading adds to."""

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
    kept: tuple[Any, ...] = ()

    @property
    def weight(self) -> int:
        kept = sum(len(value) for value in self.kept if isinstance(value, str)) if self.kept else 0
        return len(self.text) + len(self.doc_id or "") + kept + _RECORD_CHARS


_TYPES = [pa.int64(), pa.string(), pa.int64(), pa.int64(), *[pa.string()] * 4]


class Interpreter:
    """Takes from a reader's frames what the options ask for."""

    def __init__(self, options: ReadOptions) -> None:
        self._options = options
        self._kept = options.kept_fields
        self._limit = options.max_record_bytes
        self._wanted: dict[str, set[str]] = {}
        for condition in options.where:
            path, _, value = condition.partition("=")
            self._wanted.setdefault(path, set()).add(value)

    def read(self, source: Source, span: Span | None, tally: Counts) -> Iterator[Record]:
        with open_source(source) as stream:
            reader = reader_class(source.format)(stream, self._options, span)
            yield from self.interpret(reader, source, tally)

    def interpret(self, reader: Reader, source: Source, tally: Counts) -> Iterator[Record]:
        name, base = well_formed(source.path), source.number * KEYS_PER_SOURCE
        first = reader.span.first_position if reader.span else 1
        text_field = "text" if reader.fixed_text else self._options.text_field
        id_field = self._options.id_field
        for position, (content, line, _) in enumerate(reader.frames(), first):
            tally.records += 1
            try:
                if isinstance(content, Rejected):
                    raise content
                fields = reader.fields(content)
                if self._wanted and not self._passes(fields):
                    tally.filtered += 1
                    continue
                text, own_id = self._text(fields, text_field), _find(fields, id_field)
                kept = self._kept_values(fields, tally) if self._kept else ()
            except Rejected as rejected:
                detail = well_formed((f"line {line}: " if line else "") + rejected.detail)
                yield Record(
                    base + position, name, position, line, None, "", rejected.reason, detail
                )
                continue
            doc_id = "" if own_id is None or own_id is MISSING else as_text(own_id)
            doc_id = doc_id or f"{name}:{position}"
            yield Record(base + position, name, position, line, doc_id, text, None, None, kept)

    def _passes(self, fields: Mapping[str, Any]) -> bool:
        return all(_matches(_find(fields, path), values) for path, values in self._wanted.items())

    def _kept_values(self, fields: Mapping[str, Any], tally: Counts) -> tuple[Any, ...]:
        converted = [convert(_find(fields, field.field), field.type) for field in self._kept]
        values, misfits = zip(*converted, strict=True)
        tally.misfits += sum(misfits)
        return tuple(values)

    def _text(self, fields: Mapping[str, Any], path: str) -> str:
        text = fields.get(path)
        if not isinstance(text, str):
            text = self._search_for_text(fields, path)
        size, valid = measure(text)
        if size > self._limit:
            raise too_large(self._options)
        return text if valid else well_formed(text)

    def _search_for_text(self, fields: Mapping[str, Any], path: str) -> str:
        text = _find(fields, path)
        if text is MISSING:
            names = ", ".join(islice(field_names(fields), 50))[:1000]
            raise Rejected("missing_text", f"no field '{path}'; the fields are: {names}")
        if isinstance(text, bytes):
            try:
                return text.decode(self._options.encoding)
            except UnicodeError:
                raise undecodable(self._options) from None
        if not isinstance(text, str):
            shown = "null" if text is None else as_text(text)[:60]
            raise Rejected("invalid_text", f"the field '{path}' is {shown}, not a string")
        return text


def _find(fields: Mapping[str, Any], path: str) -> Any:
    if (value := fields[path] if path in fields else look_up(fields, path)) is AMBIGUOUS:
        raise Rejected("ambiguous_field", f"two fields are named '{path}', letter case aside")
    return value


def _matches(value: Any, wanted: set[str]) -> bool:
    items = value if isinstance(value, list) else [value]
    return any(as_text(item) in wanted for item in items if item not in (None, MISSING))


def take_records(records: Iterator[Record], weight: int) -> Iterator[Record]:
    """The next records, up to the one with which they reach `weight`."""
    for record in records:
        yield record
        if (weight := weight - record.weight) <= 0:
            return


def batches(records: Iterable[Record], options: ReadOptions) -> Iterator[pa.RecordBatch]:
    """A column for each field of `Record`; the kept values are `kept_0`, `kept_1` and so on."""
    remaining = iter(records)
    types = [KEPT_TYPES[field.type] for field in options.kept_fields]
    while batch := list(take_records(remaining, BATCH_CHARS)):
        *values, kept = zip(*batch, strict=True)
        columns = dict(zip(Record._fields, map(pa.array, values, _TYPES), strict=False))
        for index, kind in enumerate(types):
            columns[f"kept_{index}"] = pa.array([row[index] if row else None for row in kept], kind)
        yield pa.record_batch(columns)
