"""Tells whether a file that grew has its earlier records as they were, and where they end."""

import io
from itertools import zip_longest
from typing import IO, Any, cast

from arcmill.corpus.format.ledger import Ledger
from arcmill.corpus.format.parts import column_of, reject_sources
from arcmill.corpus.format.shards import Piece
from arcmill.corpus.format.sources import SourceEntry
from arcmill.corpus.options import ParseOptions
from arcmill.inputs.reader import DAMAGED, Frame, Rejected, Span, open_reader
from arcmill.inputs.sources import SourceError, open_source
from arcmill.inputs.streams import Stream


def tails(options: ParseOptions, pieces: list[Piece]) -> list[Piece | None]:
    """Each piece, with a span if its new records can be reached directly; None if it is no tail.

    If only the last of the earlier records has changed, the piece starts with that one.
    """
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
        count, first, unfinished, old_frames = 0, None, False, then.frames()
        for old, new in zip_longest(old_frames, now.frames()):
            if old and _content(old)[1] == DAMAGED:
                return None
            if not old or not new or _content(old) != _content(new):
                first, unfinished = new, old is not None
                break
            count += 1
        if not count or count + unfinished != piece.after or next(old_frames, None):
            return None
        piece = piece._replace(after=count)
        if first and first.offset and now.can_start_within:
            return piece._replace(span=Span(first.offset, source.size, count + 1, first.line))
        return piece


def ends_in_reject(ledger: Ledger, entry: SourceEntry) -> bool:
    """As when a run met half of the last line."""
    for bundle in ledger.manifest.bundles:
        if any(number == entry.number for number, _ in bundle.rejected):
            [positions] = column_of(ledger.storage, bundle, "rejects", "position")
            if entry.records in positions[reject_sources(bundle) == entry.number]:
                return True
    return False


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
