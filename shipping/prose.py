"""The paragraphs of running text in files of several formats. What is left of markup is dropped."""

import bz2
import csv
import gzip
import html
import json
import re
import warnings
from collections.abc import Callable, Iterable, Iterator
from xml.etree import ElementTree

_BLANK_LINE = re.compile(r"\n\s*\n")
_MARKUP = re.compile(r"[{}|<>=`\\^~]|\*\*|\[\[|\]\]|::|&\w+;|\ufffd")
_ENDS_A_SENTENCE = re.compile(r"""[.!?:。]["'”’»“)\]]*$""")
_UNSPACED_ENDS = ("。", "？", "！")
_SENTENCES_A_PARAGRAPH = 4
_GAP = re.compile(
    r"(?i)(?:\b(?:the|an?|of|in|on|at|to|by|for|from|with|and|between|said)|[,(]) [ .,)'’]|[*\[]"
)
_VISIBLE = re.compile(r"\S")


def is_prose(paragraph: str) -> bool:
    letters = sum(map(str.isalpha, paragraph))
    return letters > 0.6 * len(paragraph) and not _MARKUP.search(paragraph)


def lines(data: bytes) -> list[str]:
    return data.decode("utf-8-sig", "replace").splitlines()


def sentence_lines(data: bytes) -> Iterator[str]:
    """A sentence a line, among headings and the cells of tables."""
    found = [line for line in lines(data) if _ENDS_A_SENTENCE.search(line) and line.count(" ") > 3]
    return (" ".join(found[first : first + 4]) for first in range(0, len(found), 4))


def sentences(data: bytes) -> Iterator[str]:
    """A sentence a line, in any script."""
    return in_paragraphs(lines(data))


def in_paragraphs(found: Iterable[str]) -> Iterator[str]:
    """One with no final mark would run into the next, and so ends its paragraph."""
    paragraph, count = "", 0
    for sentence in filter(is_prose, map(str.strip, found)):
        paragraph += ("" if paragraph.endswith(_UNSPACED_ENDS) else " ") + sentence
        count += 1
        ends = _ENDS_A_SENTENCE.search(sentence) or sentence.endswith(_UNSPACED_ENDS)
        if count == _SENTENCES_A_PARAGRAPH or not ends:
            yield paragraph
            paragraph, count = "", 0
    yield paragraph


def stated_sentences(data: bytes) -> list[str]:
    """The `# text` comments of CoNLL-U or of Universal NER."""
    return re.findall(r"(?m)^# text = (.*)", data.decode())


def word_lines(data: bytes) -> Iterator[str]:
    """A word a line, perhaps after its number. Punctuation gets its usual spacing back."""
    for block in _BLANK_LINE.split(data.decode()):
        rows = [line.split("\t") for line in block.splitlines() if "\t" in line and line[0] != "#"]
        text = " ".join(row[len(row) > 2] for row in rows).replace("\N{SOFT HYPHEN}", "")
        text = re.sub(r'" (.*?) "', r'"\1"', text)
        yield re.sub(r" (?=[.,;:!?)\]“](?: |$))|(?<=[(\[„]) ", "", text)


def json_strings(*keys: str) -> Callable[[bytes], Iterator[str]]:
    """Reads what these keys hold at any depth of JSON, or of JSON lines. It may be gzipped."""

    def within(value: object, wanted: bool) -> Iterator[str]:
        if isinstance(value, dict):
            for key, inner in value.items():
                yield from within(inner, key in keys)
        elif isinstance(value, list):
            for inner in value:
                yield from within(inner, wanted)
        elif wanted and isinstance(value, str):
            yield from value.replace("\ufeff", "").splitlines()

    def read(data: bytes) -> Iterator[str]:
        text = (gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data).decode()
        decoder, place = json.JSONDecoder(), 0
        while start := _VISIBLE.search(text, place):
            value, place = decoder.raw_decode(text, start.start())
            yield from within(value, False)

    return read


def html_paragraphs(data: bytes) -> Iterator[str]:
    for paragraph in re.findall(r"(?s)<(?:p|h1)>(.*?)</(?:p|h1)>", data.decode()):
        yield html.unescape(re.sub(r"<[^>]+>", "", paragraph))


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


def wikinews(data: bytes) -> Iterator[str]:
    """The headlines and articles in an R data file of `toscaData`.

    Links have left a space after them, and some only a gap. A paragraph with a gap is dropped.
    """
    import rdata

    with warnings.catch_warnings(action="ignore"):
        parsed = rdata.parser.parse_data(data, extension=".rda")
        (found,) = rdata.conversion.convert(parsed).values()
    titles = dict(zip(found["meta"]["id"], found["meta"]["title"], strict=True))
    for key, (article,) in found["text"].items():
        text = html.unescape(re.sub(r"<[^>]*>|'{2,}", "", f"{titles[key]}\n{article}"))
        for paragraph in re.split(r'\n|(?<=[.?!"]) {2,}', text):
            if not _GAP.search(paragraph):
                yield re.sub(r" +(?=[.,;:)](?: |$)|['’]s )", "", paragraph)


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
