"""Common Crawl's WET files: the `conversion` records of a WARC file."""

import io
import logging
from collections.abc import Iterator
from typing import Any

from arcmill.inputs.reader import (
    DAMAGED,
    Dialect,
    Frame,
    Reader,
    Rejected,
    too_large,
    undecodable,
)

_LONGEST_HEADER = 1 << 20
_OPENING = b"WARC/"
_ALIASES = {"id": "WARC-Record-ID", "url": "WARC-Target-URI", "date": "WARC-Date"}
# It would print a line for each URL that has a space.
logging.getLogger("warcio").addHandler(logging.NullHandler())


class _Malformed(Exception):
    pass


class _Bounded(io.BufferedReader):
    """warcio would read a header of any length."""

    allowance = 0

    def readline(self, size: int | None = -1) -> bytes:
        line = super().readline(self.allowance + 1)
        self.allowance -= len(line)
        if self.allowance < 0:
            raise _Malformed("a header is longer than 1 MiB")
        return line

    def line(self) -> bytes:
        """A line outside a header."""
        return super().readline(_LONGEST_HEADER).removeprefix(b"\xef\xbb\xbf")


class WetReader(Reader):
    extensions: tuple[str, ...] = (".wet",)
    fixed_text = appendable = True

    @classmethod
    def dialect(cls, path: str) -> Dialect:
        return Dialect(by_line=True)

    def frames(self) -> Iterator[Frame]:
        # Every run imports each format for its names, and warcio is slow to import.
        from warcio.exceptions import ArchiveLoadFailed
        from warcio.recordloader import ArcWarcRecordLoader

        loader = ArcWarcRecordLoader()
        source, lost, ahead = _Bounded(self.stream, 1 << 16), False, b""
        while first_line := _next_record(source, lost, ahead):
            lost, ahead = False, b""
            try:
                record = loader.parse_record_stream(
                    source, first_line, "warc", no_record_parse=True
                )
                if record.length is None:
                    raise _Malformed("it has no Content-Length")
                content = self.content(record)
                while record.raw_stream.read(1 << 20):
                    pass
                if record.raw_stream.limit:
                    raise _Malformed("the file ends inside it")
                # Two blank lines should follow, but some writers go straight to the next record.
                ahead = source.line()
                if ahead[:1] not in b"\r\n" and not ahead.startswith(_OPENING):
                    raise _Malformed("it does not end where its Content-Length says")
            except (ArchiveLoadFailed, _Malformed) as error:
                lost = True
                if not self.stream.damage:
                    yield Frame(Rejected(DAMAGED, f"not a WARC record: {str(error)[:200]!r}"))
                continue
            if self.is_counted(record.rec_type):
                yield Frame(content)
        if self.stream.damage:
            yield Frame(Rejected(DAMAGED, self.stream.damage))

    def is_counted(self, kind: str) -> bool:
        return kind not in ("warcinfo", "metadata")

    def content(self, record: Any) -> Any:
        """What the frame of one of warcio's records holds."""
        if record.rec_type != "conversion":
            detail = f"a WARC record of type {record.rec_type}, not conversion"
            return Rejected("invalid_record", detail[:200] + "; --format warc reads pages")
        if record.length > self.options.max_record_bytes:
            return too_large(self.options)
        try:
            text = record.raw_stream.read(record.length).decode(self.options.encoding)
        except UnicodeError:
            return undecodable(self.options)
        return header_fields(record.rec_headers) | {"text": text.removeprefix("\ufeff")}


def header_fields(headers: Any) -> dict[str, Any]:
    languages = headers.get_header("WARC-Identified-Content-Language")
    return {
        **dict(headers.headers),
        **{alias: headers.get_header(name) for alias, name in _ALIASES.items()},
        "language": languages.split(",") if languages else None,
    }


def _next_record(source: _Bounded, lost: bool, ahead: bytes) -> bytes:
    """The first line of the next record, or after damage of the next that looks like one."""
    line = ahead or source.line()
    while line and not (line.startswith(_OPENING) if lost else line.strip()):
        line = source.line()
    source.allowance = _LONGEST_HEADER
    return line


READER = WetReader
