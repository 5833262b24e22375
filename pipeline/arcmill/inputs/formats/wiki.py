"""WikiExtractor's output: `<doc id= url= title=>` blocks, or JSON lines with its `--json`."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from arcmill.inputs.formats.jsonl import JsonLinesReader
from arcmill.inputs.lines import Line, LineBlock
from arcmill.inputs.reader import Dialect, Frame, Rejected

_OPENING = "<doc "
_TAG = re.compile("<(?:doc |/doc>)")
# WikiExtractor does not escape the quotes in a title, so a value ends only before the next name.
_NAME = re.compile(r'(?:^<doc|") (id|revid|url|title)="')


class WikiReader(JsonLinesReader):
    extensions = ()
    name_pattern = re.compile(r"wiki_\d+")
    fixed_text = True

    @classmethod
    def dialect(cls, path: str) -> Dialect:
        return Dialect(by_line=True, escaped=True)

    def group(self, lines: Iterator[Line]) -> Iterator[Frame]:
        block: LineBlock | None = None
        for line in lines:
            opens = line.text.startswith(_OPENING)
            if block and (opens or line.text.strip() == "</doc>"):
                yield _unclosed(block) if opens else block.frame()
                block = None
            elif not block and not opens and not line.blank:
                yield Frame(line.fault or line.text, line.number, line.offset)
            if opens:
                block = LineBlock(line, self.options)
            if block:
                block.add(line)
            self.join_until = _TAG if block else None
        if block and not self.stream.damage:
            yield _unclosed(block)

    def fields(self, content: str) -> Mapping[str, Any]:
        if not content.startswith(_OPENING):
            return super().fields(content)
        opening, _, text = content.partition("\n")
        _, *parts = _NAME.split(opening.rstrip().removesuffix(">").removesuffix('"'))
        return dict(zip(parts[::2], parts[1::2], strict=True)) | {"text": text.strip("\n")}


def _unclosed(block: LineBlock) -> Frame:
    return block.frame()._replace(content=Rejected("invalid_record", "<doc> has no </doc>"))


READER = WikiReader
