"""The interface of an input format, and finding the format of a file."""

import json
import pkgutil
import re
import shutil
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from typing import IO, Any, NamedTuple

from arcmill.errors import ArcmillError
from arcmill.inputs.options import ReadOptions, known_formats
from arcmill.inputs.sources import bare_name, file_name
from arcmill.inputs.streams import Stream

# The reason of a reject that stands for an unknown number of lost records.
DAMAGED = "damaged_file"
# To encode a string, Python first sets aside up to four bytes a character.
_MEASURED_AT_ONCE = 1 << 20
# What logrotate adds: app.jsonl.1, app.jsonl-20260101.
_ROTATED = re.compile(r"[.-]\d[\d-]*$")
_PADDING = re.compile(rb"\x00{4,}")
_CONTROLS = bytes(range(0x20))


class Rejected(Exception):
    """Why a record goes to `rejects`."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(reason, detail)
        self.reason, self.detail = reason, detail


class Frame(NamedTuple):
    """One record, located in its file but not yet parsed."""

    # What `Reader.fields` takes, or a `Rejected`.
    content: Any
    # The line where it starts; 0 in a format without lines.
    line: int = 0
    # Its byte offset, when reading could start afresh there.
    offset: int | None = None


class Span(NamedTuple):
    """A run of whole records: a range of bytes, or of Parquet row groups."""

    start: int
    end: int
    first_position: int
    first_line: int


class Dialect(NamedTuple):
    """The defaults that a kind of dump needs."""

    # A line break ends a sentence; the text has HTML escapes; the fields are Reddit's.
    by_line: bool = False
    escaped: bool = False
    reddit: bool = False


class Reader(ABC):
    """An input format: the names of its files, and how to read one. Only `frames` is required."""

    # In lower case, before any compression's suffix. The pattern is for names with no extension.
    extensions: tuple[str, ...] = ()
    name_pattern: re.Pattern[str] | None = None
    # A format whose files this one reads in its place, if it `recognises` their content.
    also_named_as: str | None = None
    # The format itself says where the text is, whatever --text-field names.
    fixed_text = False
    # All records of a file have the same fields, so a field that one lacks is not just unset.
    fixed_fields = False
    # What --keep is when a run reads only this format, and neither it nor its corpus has one.
    kept_by_default: tuple[str, ...] = ()
    # Records can be added at a file's end, and the contents of two frames can be compared.
    appendable = False

    def __init__(self, stream: Stream, options: ReadOptions, span: Span | None = None) -> None:
        self.stream, self.options, self.span = stream, options, span

    @classmethod
    def dialect(cls, path: str) -> Dialect:
        return Dialect()

    @classmethod
    def contents(cls, url: str) -> str | None:
        """For an archive, the fsspec URL that is listed as a folder in its place."""
        return None

    def recognises(self) -> bool:
        """Whether `stream.head` is the start of a file in this format."""
        return False

    @abstractmethod
    def frames(self) -> Iterator[Frame]:
        """Every record of the span, or of the file."""

    def fields(self, content: Any) -> Mapping[str, Any] | None:
        """A frame's fields, or None to count it as filtered out. May raise `Rejected`."""
        fields: Mapping[str, Any] = content
        return fields

    def spans(self, size: int) -> list[Span] | None:
        """The file in runs of about `size` bytes, or None if it can be read only from its start."""
        return None

    @property
    def can_start_within(self) -> bool:
        """Whether a span of this file may start at a frame's offset."""
        return False

    def prose(self, text: str) -> str:
        """The part of a record's text from which its language is detected."""
        return text

    @contextmanager
    def seekable_file(self) -> Iterator[IO[bytes]]:
        """The file itself, or a decompressed copy of it."""
        if not self.stream.compression and self.stream.file.seekable():
            yield self.stream.file
            return
        with tempfile.SpooledTemporaryFile(1 << 24) as copy:
            shutil.copyfileobj(self.stream, copy)
            copy.seek(0)
            yield copy


@cache
def reader_class(format_name: str) -> type[Reader]:
    try:
        found: type[Reader] = pkgutil.resolve_name(known_formats()[format_name])
    except KeyError:
        raise ArcmillError(f"the format '{format_name}' is not installed here") from None
    except (ImportError, AttributeError) as error:
        raise ArcmillError(f"the format '{format_name}' cannot be loaded: {error}") from None
    return found


def open_reader(
    name: str, stream: Stream, options: ReadOptions, span: Span | None = None
) -> Reader:
    """The reader of that format, or of one that shares its names. --format is taken as given."""
    for other in () if options.format else map(reader_class, known_formats()):
        if other.also_named_as == name and (reader := other(stream, options, span)).recognises():
            return reader
    return reader_class(name)(stream, options, span)


def format_of(path: str) -> str | None:
    """By the file's name. Arcmill's own formats come before those of plugins."""
    bare = bare_name(path)
    for name in (bare, file_name(path).lower(), _ROTATED.sub("", bare)):
        for format_name, extensions, pattern in _file_names(*known_formats()):
            if name.endswith(extensions) or (pattern and pattern.fullmatch(name)):
                return format_name
    return None


@cache
def _file_names(*formats: str) -> list[tuple[str, tuple[str, ...], re.Pattern[str] | None]]:
    readers = zip(formats, map(reader_class, formats), strict=True)
    return [(name, reader.extensions, reader.name_pattern) for name, reader in readers]


def too_large(options: ReadOptions, advice: str = "") -> Rejected:
    limit = f"larger than {options.max_record_mb:g} MiB (--max-record-mb)"
    return Rejected("too_large", limit + advice)


def undecodable(options: ReadOptions, advice: str = "") -> Rejected:
    return Rejected(
        "invalid_encoding", f"not {options.encoding}: name the file's --encoding{advice}"
    )


def check_is_text(head: bytes, options: ReadOptions) -> None:
    """Reject bytes of which every second is a control character, as in UTF-16 with no BOM."""
    if b"\0" not in head or len(bare := _PADDING.sub(b"", head)) < 4:
        return
    halves = (half for half in (bare[::2], bare[1::2]) if b"\0" in half)
    gaps = any(len(half.translate(None, _CONTROLS)) <= 0.3 * len(half) for half in halves)
    if gaps and bare.strip(b"\0 \r\n"):
        likely = json.detect_encoding(head).replace("utf-8", "utf-16-le or utf-16-be")
        raise undecodable(options, f", which may be {likely}")


def measure(text: str) -> tuple[int, bool]:
    """Its size in UTF-8, and whether it is free of lone surrogates, which stand for bad bytes."""
    if text.isascii():
        return len(text), True
    if len(text) > _MEASURED_AT_ONCE:
        starts = range(0, len(text), _MEASURED_AT_ONCE)
        sizes, valid = zip(*(measure(text[i : i + _MEASURED_AT_ONCE]) for i in starts), strict=True)
        return sum(sizes), all(valid)
    try:
        return len(text.encode()), True
    except UnicodeEncodeError:
        return len(text.encode(errors="replace")), False
