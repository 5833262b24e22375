"""What particular dumps do beyond their format: where the text is, its escapes, its lines."""

import html
import re
from collections.abc import Mapping
from html.entities import html5
from typing import Any, TypeVar, cast

from arcmill.corpus.inputs.names import WIKI_NAME, bare_name, has_reddit_name
from arcmill.corpus.inputs.sources import Source

Value = TypeVar("Value")

# Of a comment, and of a submission. Either stands in for the other, and for the default.
_REDDIT_TEXTS = ("body", "selftext")
# Only with the semicolon: `&copy=1` in a URL is no copyright sign. Reddit's editor fills empty
# paragraphs with two escapes of its own, which the archives escape once more.
_ESCAPE = re.compile(r"&(?:amp;(?=#x200B;|nbsp;))?(#\d{1,7};|#[xX][\da-fA-F]{1,6};|\w{2,32};)")


def is_wiki(source: Source) -> bool:
    """WikiExtractor's JSON is often saved as `wiki_00.json`."""
    named = source.format == "jsonl" and WIKI_NAME.fullmatch(bare_name(source.path))
    return source.format == "wiki" or bool(named)


def is_line_based(source: Source) -> bool:
    """Whether each line of its texts is a paragraph, a heading or a menu's item."""
    return source.format == "wet" or is_wiki(source)


def is_reddit(source: Source) -> bool:
    return source.format == "jsonl" and has_reddit_name(source.path)


def is_reddit_record(fields: Mapping[str, Any]) -> bool:
    """An extract of the archives has any name, but still the fields of Reddit's API."""
    return "subreddit" in fields and "created_utc" in fields


def reddit_text_field(fields: Mapping[str, Any], asked: str) -> str:
    if asked in fields or asked not in ("text", *_REDDIT_TEXTS):
        return asked
    return next((name for name in _REDDIT_TEXTS if name in fields), asked)


def unescaped(value: Value) -> Value:
    """A string with its HTML escapes undone once; any other value as it is."""
    if isinstance(value, str) and "&" in value:
        return cast("Value", _ESCAPE.sub(_character, value))
    return value


def _character(match: re.Match[str]) -> str:
    name = match[1]
    return html.unescape("&" + name) if name[0] == "#" else html5.get(name, match[0])
