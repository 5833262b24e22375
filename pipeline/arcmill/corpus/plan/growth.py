"""Tells whether a file that grew has its earlier records as they were, and where they end."""

import io
from itertools import zip_longest
from typing import IO, Any, cast

from arcmill.corpus.format.shards import Piece
from arcmill.corpus.options import ParseOptions
from arcmill.inputs.reader import DAMAGED, Frame, Rejected, Span, open_reader
from arcmill.inputs.sources import SourceError, open_source
from arcmill.inputs.streams import Stream


def tails(options: ParseOptions, pieces: list[Piece]) -> list[Piece | None]:
    """Each piece, with a span if its new records can be reached directly; None if it is no tail."""
    found: list[Piece | None] = []
    for piece in pieces:
        try:
            found.append(_tail(options, piece))
        except SourceError:
            # Whoever reads it next reports the fault.
            found.append(None)
    return found


def _tail(options: ParseOptions, piece: Piece) -> Piece | None:
    """The same bytes need not be the same records: the last line or paragraph may go on."""
    source = piece.source
    with open_source(source) as stream, open_source(source) as again:
        start = Stream(cast("IO[bytes]", _Start(again, piece.after_bytes)), None, source.path)
        then, now = (open_reader(source.format, each, options) for each in (start, stream))
        if type(then) is not type(now) or not now.appendable:
            return None
        count, first = 0, None
        for old, new in zip_longest(then.frames(), now.frames()):
            if old is None:
                first = new
                break
            if new is None or _content(old) != _content(new) or _content(old)[1] == DAMAGED:
                return None
            count += 1
        if count != piece.after:
            return None
        if first and first.offset and now.can_start_within:
            return piece._replace(span=Span(first.offset, source.size, count + 1, first.line))
        return piece


def _content(frame: Frame) -> tuple[Any, ...]:
    if isinstance(frame.content, Rejected):
        return frame.line, *frame.content.args
    return frame.line, None, frame.content


class _Start(io.RawIOBase):
    def __init__(self, stream: Stream, size: int) -> None:
        self._stream, self._left = stream, size

    def read(self, size: int = -1) -> bytes:
        data = self._stream.read(self._left if size < 0 else min(size, self._left))
        self._left -= len(data)
        return data
