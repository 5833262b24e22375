"""The paragraphs of running text in files of several formats. What is left of markup is dropped."""

import bz2
import csv
import html
import json
import re
from collections.abc import Iterator
from xml.etree import ElementTree

_BLANK_LINE = re.compile(r"\n\s*\n")
_MARKUP = re.compile(r"[{}|<>=`\\^~]|\*\*|\[\[|\]\]|::|&\w+;|\ufffd")
_ENDS_A_SENTENCE = re.compile(r"""[.!?:]["'”’)\]]*$""")


def is_prose(paragraph: str) -> bool:
    letters = sum(map(str.isalpha, paragraph))
    return letters > 0.6 * len(paragraph) and not _MARKUP.search(paragraph)


def lines(data: bytes) -> list[str]:
    return data.decode("utf-8-sig", "replace").splitlines()


def sentence_lines(data: bytes) -> Iterator[str]:
    """A sentence a line, among headings and the cells of tables."""
    found = [line for line in lines(data) if _ENDS_A_SENTENCE.search(line) and line.count(" ") > 3]
    return (" ".join(found[first : first + 4]) for first in range(0, len(found), 4))


def tei(data: bytes) -> Iterator[str]:
    paragraphs = ElementTree.fromstring(data).iterfind(".//{*}body//{*}p")
    return ("".join(paragraph.itertext()) for paragraph in paragraphs)


def markdown(data: bytes) -> Iterator[str]:
    """It serves for the plain paragraphs of reStructuredText too."""
    text = re.sub(r"(?s)```.*?```|<!--.*?-->", "", "\n".join(lines(data)))
    for block in _BLANK_LINE.split(text):
        if block[:1].isalpha() and _ENDS_A_SENTENCE.search(block.rstrip()):
            block = re.sub(r"\[([^]]+)\](\([^)]*\)|\[[^]]*\])", r"\1", block)
            yield re.sub(r"(?<!\S)[_*]+|[_*]+(?!\w)|`+", "", block)


def stack_exchange(data: bytes) -> Iterator[str]:
    """The titles and paragraphs of a data dump's `Posts.xml`."""
    # By line, since a sample of a dump may lack its closing tag.
    for row in (line for line in lines(data) if line.lstrip().startswith("<row ")):
        post = ElementTree.fromstring(row)
        yield post.get("Title", "")
        for paragraph in re.findall(r"(?s)<p>(.*?)</p>", post.get("Body", "")):
            yield html.unescape(re.sub(r"<[^>]+>", "", paragraph))


def wikipedia_dump(data: bytes) -> Iterator[str]:
    for page in ElementTree.fromstring(bz2.decompress(data)).iterfind(".//{*}text"):
        text = re.sub(r"(?s)<ref[^>]*/>|<ref.*?</ref>|<!--.*?-->|'{2,}", "", page.text or "")
        text = html.unescape(re.sub(r"\[\[(?:[^][|:]*\|)?([^][|:]*)\]\]", r"\1", text))
        yield from (p for p in text.split("\n") if p[:1].isalpha() and _ENDS_A_SENTENCE.search(p))


def gap(data: bytes) -> Iterator[str]:
    """It spells quotation marks as TeX does, and has `*` for each letter beyond ASCII."""
    for row in csv.DictReader(lines(data), delimiter="\t", quoting=csv.QUOTE_NONE):
        if "*" not in row["Text"]:
            yield re.sub("``|''", '"', row["Text"])


def decisions(data: bytes) -> Iterator[str]:
    """A mark such as `*187` is where a page of the printed report begins."""
    for decision in json.loads(data).values():
        for paragraph in decision["text"].splitlines():
            if paragraph.count(" ") > 15:
                yield re.sub(r"\*+\d+", "", paragraph)
