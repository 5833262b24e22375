"""One JSON object a line."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from arcmill.inputs.lines import Line, LineReader
from arcmill.inputs.reader import Dialect, Frame, Rejected
from arcmill.inputs.sources import bare_name, file_name

_JSON = r"\.(jsonl|json|ndjson)"
# The Reddit archives are RC_2020-01.zst by month, and AskHistorians_comments.zst by forum.
_MONTH, _FORUM = r"r[cs]_(v2_)?\d{4}-\d\d(-\d\d)?", r"[\w-]+_(comments|submissions)\.zst"
_REDDIT_NAME = re.compile(rf"{_MONTH}({_JSON})?(\.\w+)?|{_FORUM}")
_WIKIEXTRACTOR_NAME = re.compile(rf"wiki_\d+({_JSON})?")
# Unlike the faster libraries, the standard one takes lone surrogates, NaN and ids of any size.
_decode = json.JSONDecoder(strict=False).raw_decode
_STEPS = np.zeros(256, np.int8)
_STEPS[list(b"[{")], _STEPS[list(b"]}")] = 1, -1
_NEITHER_QUOTE_NOR_BRACKET = bytes(set(range(256)) - set(b'"[]{}'))
_MARKS_AT_ONCE = 1 << 16


class JsonLinesReader(LineReader):
    extensions: tuple[str, ...] = (".jsonl", ".json", ".ndjson")
    name_pattern: re.Pattern[str] | None = re.compile(f"{_MONTH}|{_FORUM}")

    @classmethod
    def dialect(cls, path: str) -> Dialect:
        wiki = bool(_WIKIEXTRACTOR_NAME.fullmatch(bare_name(path)))
        return Dialect(wiki, wiki, bool(_REDDIT_NAME.fullmatch(file_name(path).lower())))

    def group(self, lines: Iterator[Line]) -> Iterator[Frame]:
        for line in lines:
            if not line.blank:
                yield Frame(line.fault or line.text, line.number, line.offset)

    def fields(self, content: str) -> Mapping[str, Any]:
        limit = self.options.max_json_depth
        # Before parsing, which takes many times the line's size if it is all brackets.
        if content.count("{") + content.count("[") > limit and _deeper(content, limit):
            raise Rejected("too_deep", f"nested more than {limit} deep (--max-json-depth)")
        line = content.strip()
        if line[0] != "{":
            array = "; --format json reads an array" if line[0] == "[" else ""
            raise _invalid("a line must hold one object" + array, line)
        try:
            value, end = _decode(line)
        except json.JSONDecodeError as error:
            if line == "{":
                raise _invalid("an object on several lines; jq -c puts it on one", line) from None
            cause = f"{error.msg.removesuffix(' at')} at column {error.colno}"
            raise _invalid(cause, line) from None
        except ValueError:
            raise _invalid("a number is too long", line) from None
        if end < len(line):
            raise _invalid(f"more follows the object at column {end + 1}", line)
        fields: dict[str, Any] = value
        return fields


def _invalid(cause: str, content: str) -> Rejected:
    return Rejected("invalid_json", f"{cause}: {content[:60]!r}")


def _deeper(content: str, limit: int) -> bool:
    """Whether the brackets outside strings nest past the limit."""
    unescaped = content.encode().replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = np.frombuffer(unescaped.translate(None, _NEITHER_QUOTE_NOR_BRACKET), np.uint8)
    depth, quoted = 0, False
    for start in range(0, len(marks), _MARKS_AT_ONCE):
        some = marks[start : start + _MARKS_AT_ONCE]
        inside = np.logical_xor.accumulate(some == ord('"')) ^ quoted
        depths = depth + np.cumsum(_STEPS[some] * ~inside)
        if depths.max() > limit:
            return True
        depth, quoted = depths[-1], inside[-1]
    return False


READER = JsonLinesReader
