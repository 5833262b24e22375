"""What every reader offers."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, NamedTuple

from arcmill.corpus.inputs.options import ReadOptions
from arcmill.corpus.inputs.readers.streams import Stream

# The reason of a reject that stands for an unknown number of lost records.
DAMAGED = "damaged_file"
# To encode a string, Python first sets aside up to four bytes a character.
_MEASURED_AT_ONCE = 1 << 20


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
    fixed_text: ClassVar[bool] = False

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


def undecodable(options: ReadOptions, likely: str | None = None) -> Rejected:
    advice = f", which may be {likely}" if likely else ""
    return Rejected(
        "invalid_encoding", f"not {options.encoding}: name the file's --encoding{advice}"
    )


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
