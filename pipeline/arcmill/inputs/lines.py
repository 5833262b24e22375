"""Lines of text, each of bounded size, and the base of the formats that are made of them."""

import codecs
import io
import json
import os
import re
from abc import abstractmethod
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from arcmill.inputs.options import ReadOptions
from arcmill.inputs.reader import (
    DAMAGED,
    Frame,
    Reader,
    Rejected,
    Span,
    check_is_text,
    measure,
    too_large,
    undecodable,
)

BOM = "\ufeff"
BLANK_LINE = re.compile(r"\n\ufeff?[^\S\n]*+\n")
# Room for a byte order mark and a CR, which do not count towards a record's size.
MARGIN = 4
# What `json.detect_encoding` calls the encodings that it knows by their byte order marks.
_MARKED = {"utf-8-sig": "utf-8", "utf-16": "utf-16", "utf-32": "utf-32"}
_LONG_LINE = 1 << 20
_LONE_CR = re.compile("\r(?!\n)")


class Line(NamedTuple):
    """A line without its break; or several, joined by LF (see `LineReader.join_until`)."""

    text: str
    number: int
    # Where it starts in a UTF-8 file, if that is known, and how many bytes it has.
    offset: int | None
    size: int
    fault: Rejected | None

    @property
    def blank(self) -> bool:
        return self.fault is None and (not self.text or self.text.isspace())


class LineBlock:
    """The lines of one record. Past the size limit, or after a bad line, it holds nothing more."""

    def __init__(self, first: Line, options: ReadOptions) -> None:
        self._first, self._options = first, options
        self._limit = options.max_record_bytes
        self._text = io.StringIO(newline="")
        self._fault: Rejected | None = None
        self.size = 0

    def add(self, line: Line) -> None:
        self._fault = self._fault or line.fault
        if not self._fault and self.size + line.size <= self._limit:
            self._text.write(line.text + "\n")
        self.size += line.size + 1

    def frame(self) -> Frame:
        fault = too_large(self._options) if self.size - 1 > self._limit else self._fault
        return Frame(fault or self._text.getvalue()[:-1], self._first.number, self._first.offset)


class LineReader(Reader):
    """A line ends in LF, CRLF or CR, and never at U+2028 or the like."""

    appendable = True
    # Bytes decoded at a time.
    chunk_size = 1 << 16
    # Whether the last line of a damaged file, which may be half of one, is of any use.
    keeps_partial_line = False
    # Set inside a record, so that the lines before the next match come in bulk, not one by one.
    # The pattern sees the LF in front of a line.
    join_until: re.Pattern[str] | None = None

    @property
    def encoding(self) -> str:
        """The one that a byte order mark names, or else --encoding."""
        return _MARKED.get(json.detect_encoding(self.stream.head), self.options.encoding)

    @abstractmethod
    def group(self, lines: Iterator[Line]) -> Iterator[Frame]:
        """The records that `lines` make up."""

    def frames(self) -> Iterator[Frame]:
        yield from self.group(self.lines(self.span))
        if self.stream.damage:
            yield Frame(Rejected(DAMAGED, self.stream.damage))

    @property
    def can_start_within(self) -> bool:
        return not self.stream.compression and {self.options.encoding, self.encoding} == {"utf-8"}

    def spans(self, size: int) -> list[Span] | None:
        if not self.can_start_within:
            return None
        starts = [(0, 1, 1)]
        for position, frame in enumerate(self.frames(), 1):
            if frame.offset is not None and frame.offset >= starts[-1][0] + size and position > 1:
                starts.append((frame.offset, position, frame.line))
        ends = [start for start, _, _ in starts[1:]] + [self.stream.file.seek(0, os.SEEK_END)]
        return [Span(start, end, *first) for (start, *first), end in zip(starts, ends, strict=True)]

    def lines(self, span: Span | None) -> Iterator[Line]:
        limit = self.options.max_record_bytes
        offset, number = (span.start, span.first_line) if span else (0, 1)
        for piece in self._pieces(span):
            if not isinstance(piece, str):
                line, size = piece
                yield line._replace(number=number, offset=offset)
                offset, number = offset + size + 1, number + 1
                continue
            start = 1
            while end := piece.find("\n", start) + 1:
                count = 1
                if self.join_until:
                    # A quarter of the limit in characters cannot pass it in bytes.
                    reach = start + min(limit // 4, self.chunk_size)
                    stop = self.join_until.search(piece, start - 1, reach)
                    end = max(
                        end, piece.rfind("\n", start, stop.start() + 1 if stop else reach) + 1
                    )
                    count = piece.count("\n", start, end)
                raw = piece[start : end - 1]
                size, valid = measure(raw)
                # Files joined with `cat` have a byte order mark wherever one of them began.
                text = raw.removesuffix("\r").removeprefix(BOM)
                if count > 1:
                    text = text.replace("\r\n", "\n").replace("\n" + BOM, "\n")
                own_size = size if text is raw else measure(text)[0]
                fault = None if valid else undecodable(self.options)
                if own_size > limit:
                    text, fault = self.trace(text), too_large(self.options)
                yield Line(text, number, offset, own_size, fault)
                start, offset, number = end, offset + size + 1, number + count

    def trace(self, text: str) -> str:
        """All that is kept of a line past the limit. `text` may start with an earlier trace."""
        return ""

    def _pieces(self, span: Span | None) -> Iterator[str | tuple[Line, int]]:
        """Whole lines, with an LF in front and behind; or a long line alone, and its bytes."""
        most = self.options.max_record_bytes + MARGIN
        held, size, trace = list[str](), 0, ""
        for chunk in self._terminated(span):
            head, ends, rest = chunk.partition("\n")
            held.append(head)
            if (size := size + measure(head)[0]) > most:
                for part in held:
                    trace = self.trace(trace + part)
                held = []
            if ends:
                cut = rest.rfind("\n") + 1
                if size > most:
                    yield Line(trace, 0, None, size + 1, too_large(self.options)), size
                elif size > _LONG_LINE:
                    yield self._long_line(held), size
                lines = ["\n", *held, "\n" if held else "", rest[:cut]]
                held, size, trace = [rest[cut:]], measure(rest[cut:])[0], ""
                yield "".join(lines)

    def _long_line(self, parts: list[str]) -> Line:
        """Made in one copy, which empties `parts`. Cutting it out of a piece would take three."""
        parts[:] = filter(None, parts)
        parts[0] = parts[0].removeprefix(BOM)
        parts[-1] = parts[-1].removesuffix("\r")
        text = "".join(parts)
        parts.clear()
        size, valid = measure(text)
        if size > self.options.max_record_bytes:
            return Line(self.trace(text), 0, None, size, too_large(self.options))
        return Line(text, 0, None, size, None if valid else undecodable(self.options))

    def _terminated(self, span: Span | None) -> Iterator[str]:
        """The text with an LF in each line break, in as many bytes as before, and one to end it."""
        last = "\n"
        for last in self.decoded(span, translate=False):
            yield _LONE_CR.sub("\n", last) if "\r" in last else last
        if last[-1] not in "\r\n" and (self.keeps_partial_line or not self.stream.damage):
            yield "\n"

    def decoded(self, span: Span | None, *, translate: bool) -> Iterator[str]:
        """The text in chunks, in which a byte that the encoding lacks is a lone surrogate."""
        codec = codecs.getincrementaldecoder("utf-8" if span else self.encoding)("surrogateescape")
        newlines = io.IncrementalNewlineDecoder(None, translate)
        for data in chain(self._chunks(span), [b""]):
            if not data and self.stream.damage:
                # Half a character at the cut is no sign of another encoding.
                codec.reset()
            try:
                text = newlines.decode(codec.decode(data, not data), not data)
            except UnicodeError as error:
                # Its position is only that in the chunk.
                cause = getattr(error, "reason", error)
                self.stream.damage = f"{undecodable(self.options).detail} ({cause})"
                if isinstance(error, UnicodeDecodeError) and error.encoding.startswith("utf"):
                    sound = error.object[: error.start].decode(error.encoding, "replace")
                    yield from filter(None, [newlines.decode(sound, final=True)])
                return
            if text:
                yield text

    def whole_text(self, room: int, past_it: Rejected) -> str | Rejected:
        """The file as one record, of at most `room` bytes."""
        pieces, valid = list[str](), True
        for piece in self.decoded(None, translate=True):
            pieces.append(piece if pieces else piece.removeprefix(BOM))
            size, decodable = measure(pieces[-1])
            room, valid = room - size, valid and decodable
            if room < 0:
                return past_it
        return "".join(pieces) if valid else undecodable(self.options)

    def is_wide(self) -> bool:
        """Whether it is known to be UTF-16 or UTF-32, in a known byte order."""
        marked = json.detect_encoding(self.stream.head) in ("utf-16", "utf-32")
        return marked or self.encoding.endswith(("-le", "-be"))

    def _chunks(self, span: Span | None) -> Iterator[bytes]:
        left = span.end - span.start if span else 2**63
        if not (span and span.start) and not self.is_wide():
            try:
                check_is_text(self.stream.head, self.options)
            except Rejected as rejected:
                self.stream.damage = rejected.detail
                return
        if span:
            self.stream.start_at(span.start)
        while data := self.stream.read(min(self.chunk_size, left)):
            left -= len(data)
            yield data
