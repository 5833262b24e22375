"""A JSON array, in any layout: a document is an element. Only one is in memory at a time."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from arcmill.inputs.formats.jsonl import JsonLinesReader
from arcmill.inputs.lines import BOM, Line
from arcmill.inputs.reader import DAMAGED, Frame, Rejected, measure, too_large, undecodable

_OPENING = re.compile(r'\s*\[\s*(?:[{"\d-]|null|\]\s*\Z)')
# JSON lines whose first line is an array, or a log's [2026-01-01]. Arrays of objects may be joined.
_LINES = re.compile(r"\s*\[(?:.*\]\s*\n\s*\{|(?!\s*\{)(?:.*\]\s*\n\s*\[|\d[^\]\n]*\] *\w))")
# A string, which the chunk's end may cut off; a run of brackets; a comma.
_MARK = re.compile(r'"(?:[^"\\]++|\\.)*+(?:"|(\\?)\Z)|[\[{]++|[\]}]++|,', re.S)


class JsonArrayReader(JsonLinesReader):
    """The streaming libraries hold a string of any size whole, and give up at the first fault."""

    extensions = ()
    name_pattern = None
    also_named_as = "jsonl"

    def recognises(self) -> bool:
        try:
            head = self.stream.head.decode(self.encoding, "replace").removeprefix(BOM)
        except UnicodeError:
            return False
        return bool(_OPENING.match(head)) and not _LINES.match(head)

    def spans(self, size: int) -> None:
        return None

    def group(self, lines: Iterator[Line]) -> Iterator[Frame]:
        held, size, valid = list[str](), 0, True
        line = first_line = 1
        for piece, ends in self._parts():
            text = piece if size else piece.lstrip(" \t\n" + BOM)
            line += piece.count("\n")
            if not size:
                first_line = line - text.count("\n")
            length, decodable = measure(text)
            size, valid = size + length, valid and decodable
            if size <= self.options.max_record_bytes:
                held.append(text)
            if not ends:
                continue
            if size > self.options.max_record_bytes:
                yield Frame(too_large(self.options), first_line)
            elif (element := "".join(held)).strip():
                yield Frame(element if valid else undecodable(self.options), first_line)
            held, size, valid = [], 0, True
        if self._unclosed and not self.stream.damage:
            detail = "the array is cut off, or a quote or a bracket is missing"
            yield Frame(Rejected(DAMAGED, detail), first_line)

    def fields(self, content: str) -> Mapping[str, Any]:
        if content[0] == "{":
            return super().fields(content)
        if content[0] == '"':
            try:
                return {self.options.text_field: json.loads(content, strict=False)}
            except ValueError:
                pass
        raise Rejected(
            "invalid_json", f"an element must be an object or a string: {content[:60]!r}"
        )

    def _parts(self) -> Iterator[tuple[str, bool]]:
        """The text between the array's own commas, in parts; and whether each is the last one."""
        # `base` is the depth of the elements: 1, or 0 for objects outside any array.
        depth, base, reopened = 0, 0, ""
        for chunk in self.decoded(None, translate=True):
            text, start, reopened = reopened + chunk, len(reopened), ""
            for mark in _MARK.finditer(text):
                at, end = mark.span()
                if (first := text[at]) == '"':
                    reopened = "" if mark[1] is None else '"' + mark[1]
                elif first == ",":
                    if depth == base:
                        yield text[start:at], True
                        start = end
                elif first in "[{":
                    if not depth:
                        yield text[start:at], True
                        start = at + (base := int(first == "["))
                    depth += end - at
                elif end - at < depth:
                    depth -= end - at
                elif depth:
                    yield text[start : at + depth - base], True
                    start, depth, base = at + depth, 0, 0
            yield text[start:], False
        self._unclosed = bool(depth)
        if not depth:
            yield "", True


READER = JsonArrayReader
