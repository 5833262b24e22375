"""The text of a web page. Lexbor parses it; which blocks are its main text is decided here.

A change to these rules changes the texts of a file that is read again, as after an append.
"""

import codecs
import re
from collections import Counter
from collections.abc import Iterable
from functools import cached_property, lru_cache
from itertools import accumulate, compress
from operator import mul
from typing import TYPE_CHECKING, Any, NamedTuple

from arcmill.inputs.options import ReadOptions
from arcmill.inputs.reader import Rejected, check_is_text, undecodable
from arcmill.inputs.streams import HEAD_BYTES

if TYPE_CHECKING:
    from selectolax.lexbor import LexborHTMLParser, LexborNode

MOST_TAGS, DEEPEST = 500_000, 2000


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_HEADINGS = _names("h1 h2 h3 h4 h5 h6")
_BLOCKS = _HEADINGS | _names(
    "address article aside blockquote body button caption center dd details dialog div dl dt "
    "fieldset figcaption figure footer form header hgroup hr legend li main menu nav noscript "
    "ol option p pre section select summary table td textarea th tr ul"
)
_UNSEEN = _names(
    "-comment audio canvas datalist embed iframe img input link meta noembed object rp rt "
    "script source style svg template title video annotation"
)
_CONTROLS = _names("nav select textarea dialog menu")
# These have no end tag, as a rule, or are ended by the next of their kind.
_UNNESTED = _names(
    "a area base br col dd dt embed hr img input li link meta option p param source td th tr wbr "
    "circle ellipse line path polygon polyline rect stop use"
)
_TAG = re.compile(
    r"<!--.*?(?:-->|\Z)|<(script|style)\b.*?(?:</\1|\Z)|<(/?)([a-z][\w:-]*)", re.I | re.S | re.A
)
_OPENING = re.compile(
    r"[\s\ufeff]*+(?:<\?xml[^>]*+>\s*+|<!--(?>.*?-->)\s*+)*+"
    r"<(?:!doctype\s+html|html|head|body)(?:\s[^>]*+)?>\s*+(<)?",
    re.I | re.S,
)
_END = re.compile(r"</(?:html|body)>([^<]*+)\Z", re.I)
_DECLARATION = re.compile(
    rb"<!--.*?(?:-->|\Z)|<(?:meta\s[^<>]*?charset|\?xml\s[^<>]*?encoding)\s*=[\s\"']*([\w:.-]+)",
    re.I | re.S,
)
_DECLARED_WITHIN = 1 << 17
# Icon fonts use the private area.
_ICON = re.compile("[\ue000-\uf8ff]")
_BREAK = "\0"

# What an element's tag, class, id or role says of it. A stronger sign outweighs a weaker one.
_PLAIN, _MAIN, _ARTICLE, _ASIDE, _COMMENTS, _NOTICE = range(6)
_KIND_OF_TAG = {
    **dict.fromkeys(_names("aside footer button figcaption form"), _ASIDE),
    "noscript": _NOTICE,
    "main": _MAIN,
    "article": _MAIN,
}
_WORDS_OF_KIND = {
    _NOTICE: "cookie cookies consent gdpr ccpa",
    _COMMENTS: "comment comments commentlist disqus respond",
    _ASIDE: (
        "nav navbar navigation menu megamenu submenu breadcrumb breadcrumbs footer sidebar topbar "
        "share sharing sharedaddy social related relatedposts recommended recommendations popular "
        "trending newsletter subscribe subscription signup login modal popup dialog drawer ad ads "
        "advert advertisement promo sponsored outbrain taboola byline author bio meta tags toc "
        "pagination pager caption credit copyright disclaimer disclosure toolbar dropdown skip "
        "contentinfo complementary search cta btn button signature filter filters facet facets "
        "cart tooltip masthead"
    ),
}
_KIND_OF_WORD = {word: kind for kind, words in _WORDS_OF_KIND.items() for word in words.split()}
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_ARTICLES, _BODIES = _names("article entry post story blog"), _names("body content text")
# The makers of consent dialogs, which may be longer than the page.
_CONSENT_TOOLS = _names("onetrust cookiebot cybot cmplz cky didomi usercentrics iubenda osano")
_TELLING = {*_KIND_OF_WORD, *_BODIES, *_CONSENT_TOOLS, "main"}
# The schema.org types of a page whose comments are its text.
_THREADS = b"DiscussionForumPosting", b"QAPage"
# Such a class tells what a post is about, or what stands beside the element.
_DESCRIBING = re.compile(r"(?:tag|category|has|with|no|is|topic)[-_]|.*[:\[]")
_NAMING = _names("class id role itemprop")
_HIDING_CLASSES = _names("sr-only visually-hidden visuallyhidden screen-reader-text")
_HIDING_STYLE = re.compile(r"display:\s*none|visibility:\s*hidden")
_NOTICE_PHRASES = (
    *("all rights reserved", "alle rechte vorbehalten", "droits réservés", "derechos reservados"),
    *("we use cookies", "site uses cookies", "our use of cookies", "verwenden cookies"),
    *("utilisons des cookies", "utilizamos cookies", "enable javascript", "javascript is disabled"),
    *("your browser does not support", "you agree to our", "you agree to receive"),
    *("protected by recaptcha", "uses akismet", "email address will not be published"),
    *("contains affiliate links", "contain affiliate links", "earn an affiliate commission"),
    *("may earn a commission", "earn a small commission", "earn from qualifying purchases"),
    *("subscribe to our newsletter", "sign up for our newsletter", "sign up to our newsletter"),
)
_NOTICE_START = re.compile(
    r"(?:copyright )?©|copyright (?:\(c\) )?\d{4}|(?:read (?:more|also|next)|related|also read):"
    r"|you must (?:log|be logged|sign) in"
    # A button's label.
    r"|(?:advertisement|sponsored|share(?: this.{0,12})?|loading|contact us|privacy policy"
    r"|(?:read|learn|see|view|show|load|find out) (?:more|less|all|details|reviews?)|back to top"
    r"|(?:add|leave|post) a (?:comment|reply)"
    r"|(?:shop|buy|subscribe) now|add to (?:cart|bag|basket)|(?:sign|log) ?(?:in|up))\W*$"
)
_NOTICE_CHARS = 400
# A block with a larger share of its text in links is a menu's item.
_LINKED = 0.8
# The shares of the page's text that make an element its main part, by what its names say.
_ENOUGH = {_ARTICLE: 0.5, _MAIN: 0.5, _PLAIN: 0.9}
# With less running text than this, in characters, a page is a list or a shop's window.
_RUNNING_CHARS = 600
# A longer block that comes again is a copy for another size of screen, or a quoted post.
_REPEATABLE_CHARS = 30


class _Block(NamedTuple):
    text: str
    tag: str
    # The characters that are in links.
    linked: int


class _Element(NamedTuple):
    """It holds the blocks from `start` up to `end`."""

    start: int
    end: int
    kind: int


def is_page(text: str) -> bool:
    """Whether it is a whole page, and not prose that starts with a tag or with a quoted page."""
    if not (opening := _OPENING.match(text)):
        return False
    if end := _END.search(text):
        return len(end[1].strip()) < len(text) / 20
    return bool(opening[1])


class Page:
    """Parsed only once its text or title is asked for. `charset` is that of the HTTP header."""

    def __init__(self, html: str | bytes, options: ReadOptions, charset: str | None = None) -> None:
        self._html, self._options, self._charset = html, options, charset

    def fields(self) -> dict[str, Any]:
        """The text is the page itself, unless an option looks at it."""
        named = [path.strip().lower() for path in self._options.paths[1:]]
        if "title" not in named and "text" not in named:
            return {"title": None, "text": self}
        title = self._tree.css_first("title:not(svg title)")
        title_text = title and " ".join(title.text().split())
        return {"title": title_text, "text": self.text() if "text" in named else self}

    def text(self) -> str:
        text = self.whole_text() if self._options.html == "all" else self._main_text()
        # A stray byte is no reason to lose a page, but here it is the encoding that is wrong.
        wrong = text.rstrip("\ufffd").count("\ufffd")
        if wrong and isinstance(self._html, bytes) and "\ufffd".encode() not in self._html:
            beyond_ascii = len(text) - len(text.encode("ascii", "ignore"))
            if 2 * wrong > beyond_ascii:
                if declared := self._declared(self._html):
                    detail = f"the page says that it is in {declared.name}, and it is not"
                    raise Rejected("invalid_encoding", detail)
                raise undecodable(self._options)
        return text

    def whole_text(self) -> str:
        return "\n\n".join(block.text for block in _blocks(self._tree.body, whole=True)[0])

    def _main_text(self) -> str:
        blocks, elements = _blocks(self._tree.body, whole=False)
        if not blocks:
            # All of its text is in what was taken for a menu.
            blocks, elements = _blocks(self._tree.body, whole=True)
        comments = any(element.kind == _COMMENTS for element in elements)
        thread = comments and any(name in self._tree.raw_html for name in _THREADS)
        wanted = _wanted(blocks, elements, thread)
        start, end, _ = _main_element(blocks, elements, wanted)
        return "\n\n".join(_prose(compress(blocks[start:end], wanted[start:end])))

    def _declared(self, html: bytes) -> Any:
        """The encoding that the page says it has, in the sense that browsers give the name."""
        from webencodings import UTF8, lookup

        if sent := lookup(self._charset or ""):
            return sent
        labels = (match[1] for match in _DECLARATION.finditer(html, 0, _DECLARED_WITHIN))
        found = next(filter(None, (lookup(label.decode()) for label in labels if label)), None)
        # What could be read as ASCII is not UTF-16.
        return UTF8 if found and found.name.startswith("utf-16") else found

    @cached_property
    def _tree(self) -> "LexborHTMLParser":
        from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser
        from webencodings import Encoding, decode

        if isinstance(html := self._html, bytes):
            given = self._options.encoding
            html = decode(html, self._declared(html) or Encoding(given, codecs.lookup(given)))[0]
        content = html.removeprefix("\ufeff").encode(errors="replace")
        check_is_text(content[:HEAD_BYTES], self._options)
        _check_limits(content)
        return LexborHTMLParser(content, options=LexborDocumentOptions.WO_EVENTS)


def _too_deep() -> Rejected:
    return Rejected("too_deep", f"the page's elements nest more than {DEEPEST:,} deep")


def _check_limits(html: bytes) -> None:
    """Before parsing, whose time grows with the square of the depth."""
    if (tags := html.count(b"<")) > MOST_TAGS:
        raise Rejected("too_large", f"the page has more than {MOST_TAGS:,} tags")
    if tags < DEEPEST:
        return
    if tags < 15 * DEEPEST and tags - 2 * html.count(b"</") - html.count(b"/>") < 2 * DEEPEST:
        return
    stack, is_open = list[str](), Counter[str]()
    for _, closes, name in _TAG.findall(html.decode("latin-1").lower()):
        if closes:
            while is_open[name]:
                is_open[last := stack.pop()] -= 1
                if last == name:
                    break
        elif name and name not in _UNNESTED:
            stack.append(name)
            is_open[name] += 1
            if len(stack) > DEEPEST:
                raise _too_deep()


def _blocks(body: "LexborNode | None", whole: bool) -> tuple[list[_Block], list[_Element]]:
    """The runs of text between the edges of block elements; and those elements, inner first."""
    blocks, elements, pieces = list[_Block](), list[_Element](), list[str]()
    stack: list[tuple[LexborNode, str, str, int, int]] = []
    skipped = _UNSEEN if whole else _UNSEEN | _CONTROLS
    node, within, links, linked, verbatim = body, "body", 0, 0, 0

    def end_block() -> None:
        nonlocal linked
        text = "".join(pieces)
        if not whole and not text.isascii():
            text = _ICON.sub("", text)
        if verbatim:
            text = text.replace(_BREAK, "\n").strip()
        elif _BREAK in text:
            text = "\n".join(" ".join(line.split()) for line in text.split(_BREAK)).strip()
        else:
            text = " ".join(text.split())
        if text:
            blocks.append(_Block(text, within, linked))
        pieces.clear()
        linked = 0

    while node is not None or stack:
        if node is None:
            node, tag, outer, start, kind = stack.pop()
            if tag in _BLOCKS:
                if pieces:
                    end_block()
                within, verbatim = outer, verbatim - (tag == "pre")
            elif tag == "a":
                links -= 1
            if len(blocks) > start and (kind or len(blocks) > start + 1 or tag in _BLOCKS):
                elements.append(_Element(start, len(blocks), kind))
        elif (tag := node.tag or "") == "-text":
            text = node.text_content or ""
            if pieces or not text.isspace():
                pieces.append(text)
                if links:
                    linked += len(text.strip())
        elif tag == "br":
            pieces.append(_BREAK)
        elif tag not in skipped:
            inner = node.first_child
            if tag in _BLOCKS and pieces:
                end_block()
            if inner is not None and (kind := _PLAIN if whole else _kind(node, tag)) >= 0:
                if len(stack) > DEEPEST:
                    raise _too_deep()
                stack.append((node, tag, within, len(blocks), kind))
                if tag in _BLOCKS:
                    within, verbatim = tag, verbatim + (tag == "pre")
                elif tag == "a":
                    links += 1
                node = inner
                continue
        node = node.next if stack else None
    return blocks, elements


def _kind(node: "LexborNode", tag: str) -> int:
    """Negative for an element that is not shown."""
    kind = _KIND_OF_TAG.get(tag, _PLAIN)
    if tag == "body" or not (attributes := node.attributes):
        return kind
    for name, value in attributes.items():
        if name in _NAMING and value:
            if (named := _kind_of_names(value[:500])) < 0:
                return named
            if named > kind and not (tag in _HEADINGS and name == "id"):
                kind = named
        elif name == "hidden" or (name == "style" and value and _HIDING_STYLE.search(value)):
            kind = max(kind, _ASIDE)
    # Most of a page's elements are in menus, which need not be walked.
    if kind == _ASIDE and tag != "form" and node.css_first("p,h1,br,pre,article") is None:
        return -1
    return kind


@lru_cache(1 << 13)
def _kind_of_names(names: str) -> int:
    kinds = set(map(_kind_of_name, names.split()))
    return -1 if -1 in kinds else _ARTICLE if _ARTICLE in kinds else max(kinds, default=_PLAIN)


@lru_cache(1 << 14)
def _kind_of_name(name: str) -> int:
    if name in _HIDING_CLASSES:
        return -1
    words = " ".join(_WORD.findall(name)).lower().split()
    if _TELLING.isdisjoint(words) or len(words) > 6 or _DESCRIBING.match(name):
        return _PLAIN
    if words[0] in _CONSENT_TOOLS:
        return -1
    if kind := max(filter(None, map(_KIND_OF_WORD.get, words)), default=_PLAIN):
        return kind
    if words[-1] in _BODIES and words[1:] and words[-2] in _ARTICLES:
        return _ARTICLE
    return _MAIN if name == "main" else _PLAIN


def _wanted(blocks: list[_Block], elements: list[_Element], thread: bool) -> list[bool]:
    """Whether each block lies outside the notices, the comments and what stands beside the text."""
    weights = [max(len(text) - 2 * linked - 20, 0) for text, _, linked in blocks]
    wanted = [True] * len(blocks)
    for kind in (_NOTICE, _ASIDE) if thread else (_NOTICE, _COMMENTS, _ASIDE):
        before = [0, *accumulate(map(mul, weights, wanted))]
        total, rest = before[-1], wanted.copy()
        bodies = [
            (start, end)
            for start, end, own in elements
            if own == _ARTICLE and before[end] - before[start] > 0.2 * total
        ]
        for start, end, _ in (element for element in elements if element.kind == kind):
            # A wrapper of the whole page may be named for its sidebar.
            wraps = kind == _ASIDE and before[end] - before[start] > 0.6 * total
            if not wraps and not any(start <= first and last <= end for first, last in bodies):
                rest[start:end] = [False] * (end - start)
        # In a forum the comments are all there is, and some put them in <noscript>.
        if sum(compress(weights, rest)) >= min(_RUNNING_CHARS, 0.15 * total):
            wanted = rest
    return wanted


def _main_element(blocks: list[_Block], elements: list[_Element], wanted: list[bool]) -> _Element:
    """The innermost that has enough of the text outside links."""
    sizes = (max(len(text) - linked, 0) for text, _, linked in blocks)
    before = [0, *accumulate(map(mul, sizes, wanted))]
    for element in elements:
        size = before[element.end] - before[element.start]
        if element.kind in (_ARTICLE, _MAIN):
            if size > _ENOUGH[element.kind] * before[-1]:
                return element
        elif size > max(_ENOUGH[_PLAIN] * before[-1], _RUNNING_CHARS):
            return element
    return _Element(0, len(blocks), _PLAIN)


def _prose(blocks: Iterable[_Block]) -> Iterable[str]:
    """Their texts, without links that stand alone, repeated blocks and the usual notices."""
    texts, seen = list[str](), set[str]()
    for text, tag, linked in blocks:
        if (linked <= _LINKED * len(text) or tag in _HEADINGS) and text not in seen:
            texts.append(text)
            if len(text) > _REPEATABLE_CHARS and tag not in ("td", "pre"):
                seen.add(text)
    short = [text.lower() if len(text) <= _NOTICE_CHARS else "" for text in texts]
    phrases = list(filter("\n".join(short).__contains__, _NOTICE_PHRASES))
    return (
        text
        for text, start in zip(texts, short, strict=True)
        if not _NOTICE_START.match(start) and not any(map(start.__contains__, phrases))
    )
