"""Plain text: a document is the file, a paragraph or a line. Or a table that Excel saved."""

from collections.abc import Iterator, Mapping
from typing import Any

from arcmill.corpus.inputs.fields import folded
from arcmill.corpus.inputs.options import ReadOptions
from arcmill.corpus.inputs.readers.base import (
    Frame,
    Rejected,
    Span,
    measure,
    too_large,
    undecodable,
)
from arcmill.corpus.inputs.readers.lines import BLANK_LINE, BOM, Line, LineBlock, LineReader
from arcmill.corpus.inputs.readers.streams import Stream
from arcmill.corpus.inputs.readers.tabbed import TsvReader


class TextReader(LineReader):
    fixed_fields = True
    keeps_partial_line = True

    def __init__(self, stream: Stream, options: ReadOptions, span: Span | None = None) -> None:
        super().__init__(stream, options, span)
        chosen = options.format or options.documents != "file"
        self._table = TsvReader(stream, options, span) if not chosen and self._is_table() else None
        self.fixed_text = not self._table

    def frames(self) -> Iterator[Frame]:
        return self._table.frames() if self._table else super().frames()

    def group(self, lines: Iterator[Line]) -> Iterator[Frame]:
        if self.options.documents == "paragraph":
            yield from self._paragraphs(lines)
        elif self.options.documents == "line":
            for line in lines:
                if not line.blank:
                    yield Frame(line.fault or line.text, line.number, line.offset)
        elif (content := self._whole_file()) or not self.stream.damage:
            yield Frame(content)

    def fields(self, content: Any) -> Mapping[str, Any]:
        return self._table.fields(content) if self._table else {"text": content}

    def spans(self, size: int) -> list[Span] | None:
        if self._table:
            return self._table.spans(size)
        return None if self.options.documents == "file" else super().spans(size)

    def _is_table(self) -> bool:
        """Excel names its "Unicode text" and "Text (Tab delimited)" `.txt`."""
        try:
            head = self.stream.head.decode(self.encoding, "replace").removeprefix(BOM)
        except UnicodeError:
            return False
        header, row, *_ = [*(line for line in head.splitlines() if line.strip()), "", ""]
        names = [folded(name).strip('"') for name in header.split("\t") if name.strip()]
        if len(names) < 2:
            return False
        # In UTF-16 even with no text field, so that the message lists the columns.
        aligned = self.is_wide() and row.count("\t") == header.count("\t")
        return folded(self.options.text_field) in names or aligned

    def _paragraphs(self, lines: Iterator[Line]) -> Iterator[Frame]:
        block: LineBlock | None = None
        for line in lines:
            if not line.blank:
                block = block or LineBlock(line, self.options)
                block.add(line)
            elif block:
                yield block.frame()
                block = None
            self.join_until = BLANK_LINE if block else None
        if block:
            yield block.frame()

    def _whole_file(self) -> str | Rejected:
        pieces: list[str] = []
        room, valid = self.options.max_record_bytes, True
        for piece in self.decoded(None, translate=True):
            pieces.append(piece if pieces else piece.removeprefix(BOM))
            size, decodable = measure(pieces[-1])
            room, valid = room - size, valid and decodable
            if room < 0:
                return too_large(self.options, "; or pass --documents paragraph or line")
        return "".join(pieces) if valid else undecodable(self.options)
