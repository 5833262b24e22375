"""Plain text: a document is the file, a paragraph or a line."""

from collections.abc import Iterator, Mapping

from arcmill.inputs.lines import BLANK_LINE, Line, LineBlock, LineReader
from arcmill.inputs.reader import Frame, Rejected, Span, too_large


class TextReader(LineReader):
    extensions = (".txt", ".text")
    fixed_text = fixed_fields = True
    keeps_partial_line = True

    def group(self, lines: Iterator[Line]) -> Iterator[Frame]:
        if self.options.documents == "paragraph":
            yield from self._paragraphs(lines)
        elif self.options.documents == "line":
            for line in lines:
                if not line.blank:
                    yield Frame(line.fault or line.text, line.number, line.offset)
        elif (content := self._whole_file()) or not self.stream.damage:
            yield Frame(content)

    def fields(self, content: str) -> Mapping[str, str]:
        return {"text": content}

    def spans(self, size: int) -> list[Span] | None:
        return None if self.options.documents == "file" else super().spans(size)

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
        past_it = too_large(self.options, "; or pass --documents paragraph or line")
        return self.whole_text(self.options.max_record_bytes, past_it)


READER = TextReader
