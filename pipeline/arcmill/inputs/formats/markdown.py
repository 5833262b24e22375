"""Markdown: a document is the file's text without its markup."""

import re
from collections.abc import Iterator, Mapping
from functools import cache
from typing import TYPE_CHECKING, Any

from arcmill.inputs.lines import Line, LineReader
from arcmill.inputs.options import MIB
from arcmill.inputs.pages import Page
from arcmill.inputs.reader import Frame, Rejected

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

# Its parser takes about a hundred times a file's size in memory.
_LARGEST_MIB, _DEEPEST = 4, 100
# YAML or TOML. A rule with prose below it is no such thing.
_FRONT_MATTER = re.compile(
    r"\s*(---|\+\+\+) *\n((?:#.*\n)*+[\w-]+ *[:=](?s:.*?)\n)(?:\1|\.\.\.) *(?:\n|\Z)"
)
_SETTING = re.compile(r"^([\w-]+) *[:=] *(\S.*)", re.M)


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt("js-default", {"html": True, "maxNesting": _DEEPEST})


class MarkdownReader(LineReader):
    extensions = (".md", ".markdown")
    fixed_text = True

    def group(self, lines: Iterator[Line]) -> Iterator[Frame]:
        limit = min(self.options.max_record_mb, _LARGEST_MIB)
        advice = f"larger than {limit:g} MiB; --format text reads it with its markup"
        content = self.whole_text(int(limit * MIB), Rejected("too_large", advice))
        if content or not self.stream.damage:
            yield Frame(content)

    def spans(self, size: int) -> None:
        return None

    def fields(self, content: str) -> Mapping[str, Any]:
        settings = {}
        if front := _FRONT_MATTER.match(content):
            settings = {name: value.strip(" \"'") for name, value in _SETTING.findall(front[2])}
            content = content[front.end() :]
        parser = _parser()
        tokens = parser.parse(content)
        # The parser drops what lies deeper.
        if any(token.level >= _DEEPEST - 1 for token in tokens):
            raise Rejected("too_deep", f"its lists and quotations nest {_DEEPEST} deep")
        html = parser.renderer.render(tokens, parser.options, {})
        return {**settings, "text": Page(html, self.options).whole_text()}


READER = MarkdownReader
