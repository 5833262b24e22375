"""What every reader offers."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from arcmill.corpus.inputs.options import ReadOptions
from arcmill.corpus.inputs.readers.streams import Stream

# The reason of a reject that stands for an unknown number of lost records.
DAMAGED = "damaged_file"
# To encode a string, Python first sets aside up to four bytes a character.
_MEASURED_AT_ONCE = 1 << 20
_PADDING = re.compile(rb"\x00{4,}")
_CONTROLS = bytes(range(0x20))


class Rejected(Exception):
    """Why a record goes to `rejects`."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(reason, detail)
        self.reason, self.detail = reason, detail


class Frame(NamedTuple):
    """One record, found but not yet taken apart."""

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


class Reader(ABC):
    # The format itself says where the text is, whatever --text-field names.
    fixed_text = False
    # All records of a file have the same fields, so a field that one lacks is not just unset.
    fixed_fields = False

    def __init__(self, stream: Stream, options: ReadOptions, span: Span | None = None) -> None:
        self.stream, self.options, self.span = stream, options, span

    @abstractmethod
    def frames(self) -> Iterator[Frame]:
        """Every record of the span, or of the file."""

    def fields(self, content: Any) -> Mapping[str, Any]:
        """A frame's fields; may raise `Rejected`."""
        fields: Mapping[str, Any] = content
        return fields

    def spans(self, size: int) -> list[Span] | None:
        """The file in runs of about `size` bytes, or None if it can be read only from its start."""
        return None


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
