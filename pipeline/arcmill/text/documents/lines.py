"""Tells the line breaks of hard-wrapped text from those that end a sentence.

A wrapped line is full: the next line's first word would not have fitted on it. Any line may be
full by chance, so that is trusted only among lines of the same width that break off in mid-clause.
Where the layout leaves a doubt, the segmenter decides, leaning towards a sentence end.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import regex
from numpy.typing import NDArray

from arcmill.arrays import Flags, Offsets, ranges
from arcmill.text.documents.characters import CharacterTable, Codes
from arcmill.text.documents.cleaning import LINE_BREAK, PARAGRAPH_BREAK, CleanText, clean

# Bits for each character.
Layout = NDArray[np.uint8]
# On a line's first character: the break before it ends no sentence by itself.
WRAPPED = 1
# On its first word: the break may end one after all, or is likely to.
MAY_END, LIKELY_ENDS = 2, 4
# What wrapping put there, and a segmenter is not to see: `>` in mail, a break inside Japanese.
HIDDEN = 8
# How many bytes around a stretch of a long document hold the lines that bear on it.
CONTEXT = 1 << 13

# Lines to either side that give the width, and that show whether the text is wrapped.
_NEAR, _FAR = 3, 12
# Lines this wide are no list of short items, and lines wider than that are paragraphs.
_WIDE, _WIDEST = 50, 132

_PATTERNS = (
    r"\p{Ll}",
    r"[\p{Lu}\p{Lt}]",
    r"\p{Lo}|\p{Lm}",
    r"\p{Nd}",
    r"[\p{Sentence_Terminal}…]",
    r"""[\p{Pe}\p{Pf}\p{Pi}"'*_]""",
    r"""[\p{Ps}\p{Pi}\p{Pf}"'*_`]""",
    r"[,;、\uff0c\u060c]",
    r"[:\uff1a]",
    r"[-*+•◦▪▫■□●○◆◇‣·・\u2013—→►▶✓✔※#]",
    r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Line_Break=Complex_Context}\u3001-\u303f\u30fc\uff01-\uff60]",
    r"[\p{East_Asian_Width=Wide}\p{East_Asian_Width=Fullwidth}]",
    r"[\p{Mn}\p{Cf}]",
    r"[/@]",
    r"[\t|]",
)
(
    _LOWER, _UPPER, _CASELESS, _DIGIT, _TERMINAL, _CLOSER, _OPENER, _COMMA, _COLON, _BULLET,
    _UNSPACED, _TWO_COLUMNS, _NO_COLUMN, _IN_ADDRESS, _BETWEEN_CELLS,
) = (1 << bit for bit in range(len(_PATTERNS)))  # fmt: skip
_LETTER = _LOWER | _UPPER | _CASELESS
_TESTS = [regex.compile(pattern).match for pattern in _PATTERNS]
_KINDS = CharacterTable(
    lambda char: sum(1 << bit for bit, test in enumerate(_TESTS) if test(char)), np.uint16
)
# What a line may open with: `-`, `1.` or `(a)`, and `Subject:`.
_BULLETED, _NUMBERED, _LABELLED = 1, 2, 3


@dataclass(frozen=True)
class _Lines:
    """A row for each line that is not blank."""

    # Its first character, its first after any `>`, and its end.
    start: Offsets
    begin: Offsets
    end: Offsets
    document: Offsets
    # Lines with no blank line, rule or change of quoting between them share a number.
    block: Offsets
    # In columns: the line, its indent, and the least of it that could have gone on the line before.
    width: Offsets
    indent: Offsets
    first_word: Offsets
    words: Offsets
    marker: Offsets
    # The kinds of its first character, and of its last but for closing brackets and quotes.
    opening: NDArray[np.uint16]
    ending: NDArray[np.uint16]
    # It starts with a word in lower case; no word does; it has no letter in lower case.
    lower: Flags
    titled: Flags
    caseless: Flags
    has_sentence_end: Flags
    # A Markdown heading or a table's row.
    alone: Flags


def read_layout(codes: Codes, document_starts: Offsets) -> Layout:
    """No document in `codes` bears on another."""
    layout = np.zeros(len(codes), np.uint8)
    if not ((codes == LINE_BREAK) | (codes == 0x0D) | (codes == 0x2028)).any():
        return layout
    text = clean(codes)
    if not (text.breaks == 1).any():
        return layout
    lines = _describe(text, _KINDS[codes], document_starts)
    wrapped, doubts = _judge(lines)

    above = np.flatnonzero(wrapped)
    below = above + 1
    layout[lines.start[below]] = WRAPPED
    layout[lines.begin[below]] |= doubts[above]
    follows = text.breaks[text.breaks > 0] == 1
    quoted = (follows | _next(follows)) & (codes[lines.begin] != ord(">"))
    layout[ranges(lines.start[quoted], (lines.begin - lines.start)[quoted])] |= HIDDEN
    tight = above[lines.ending[above] & lines.opening[below] & _UNSPACED != 0]
    layout[ranges(lines.end[tight], lines.start[tight + 1] - lines.end[tight])] |= HIDDEN
    return layout


def _describe(text: CleanText, kinds: NDArray[np.uint16], document_starts: Offsets) -> _Lines:
    codes, firsts = text.codes, np.flatnonzero(text.breaks)
    start = text.chunk_starts[firsts]
    end = text.chunk_ends[np.append(firsts[1:], len(text.breaks)) - 1]

    def count(found: NDArray[Any], starts: Offsets, ends: Offsets = end) -> Offsets:
        places = np.flatnonzero(found)
        return np.searchsorted(places, ends) - np.searchsorted(places, starts)

    def last_before(found: Flags, places: Offsets) -> Offsets:
        own = np.append(-1, np.flatnonzero(found))
        return own[np.searchsorted(own, places) - 1]

    quote = codes == ord(">")
    content = np.append(np.flatnonzero(~(text.blank | quote)), len(codes))
    begin = np.minimum(content[np.searchsorted(content, start)], end - 1)
    margin = last_before((codes == LINE_BREAK) | (codes == PARAGRAPH_BREAK), start) + 1
    width = end - margin + count(kinds & _TWO_COLUMNS, start) - count(kinds & _NO_COLUMN, start)
    last = np.maximum(last_before(~text.blank & (kinds & _CLOSER == 0), end), begin)

    chunk = np.searchsorted(text.chunk_starts, begin, "right") - 1
    word_end, opening = text.chunk_ends[chunk], kinds[begin]
    size, unspaced = word_end - begin, count(kinds & _UNSPACED, begin)
    words = np.searchsorted(text.chunk_starts, end) - chunk + unspaced // 2
    # Such scripts break anywhere, but keep a mark of punctuation with its neighbour.
    first_word = size + count(kinds & _TWO_COLUMNS, begin, word_end)
    first_word[opening & _UNSPACED != 0] = 4
    # Some programs count their characters and not their columns, so Latin letters leave room.
    room = np.maximum(2 * (end - margin) - width, 0) * (4 * width > 5 * (end - margin))
    first_word[1:] += room[:-1]
    letter = np.minimum(begin + (opening & _OPENER != 0), end - 1)
    plain = count(kinds & (_UPPER | _IN_ADDRESS), begin, word_end) == 0

    more, closing = word_end < end, codes[word_end - 1]
    digits, letters = (count(kinds & kind, begin, word_end) for kind in (_DIGIT, _LETTER))
    numbered = (closing == ord(".")) & (digits > 0) & (letters == 0) & (digits < 4)
    in_brackets = np.isin(closing, (ord(")"), ord("]"))) & (digits + letters < 4)
    numbered |= in_brackets & ((letters < 2) | (opening & _OPENER != 0))
    numbered |= (closing == ord(".")) & (size == 2) & (opening & _LOWER != 0)
    bulleted = (opening & _BULLET != 0) & ((digits + letters == 0) | (codes[begin] > 0x2014))
    labelled = (opening & _UPPER != 0) & (kinds[word_end - 1] & _COLON != 0)
    marker = np.select(
        [bulleted, numbered & more, labelled & more], [_BULLETED, _NUMBERED, _LABELLED]
    )

    # A row of signs, or a quoted blank line. A smiley or a stray mark is neither.
    rule = (count(kinds & (_LETTER | _DIGIT), begin) == 0) & (opening & _TERMINAL == 0)
    rule &= (end - begin > 2) | quote[begin] | ((end - begin == 2) & (codes[begin] == closing))
    depth = count(quote, start, begin)
    apart = (text.breaks[firsts] > 1) | rule | np.roll(rule, 1) | (depth != np.roll(depth, 1))
    gaps = text.chunk_starts[1:] - text.chunk_ends[:-1]
    cells = kinds & _BETWEEN_CELLS != 0
    cells[text.chunk_ends[:-1][gaps > 4]] = True
    in_lower_case = np.zeros(len(codes), np.bool_)
    in_lower_case[text.chunk_starts] = kinds[text.chunk_starts] & (_LOWER | _CASELESS) != 0
    stops = kinds & _TERMINAL != 0
    stops[:-1] &= text.blank[1:] | (kinds[1:] & _CLOSER != 0) | (kinds[:-1] & _UNSPACED != 0)
    after_marker = np.where(marker > 0, np.minimum(word_end + 1, end), begin)
    in_cells = count(cells, after_marker) > 0
    in_cells &= _around(in_cells, 1).sum(1) > 1
    return _Lines(
        start=start,
        begin=begin,
        end=end,
        document=np.searchsorted(document_starts, start, "right"),
        block=np.cumsum(apart),
        width=width,
        indent=begin - margin,
        first_word=first_word,
        words=words,
        marker=marker,
        opening=opening,
        ending=kinds[last],
        lower=(kinds[letter] & _LOWER != 0) & plain,
        titled=(count(in_lower_case, begin) == 0) & (unspaced == 0),
        caseless=(count(kinds & _LOWER, begin) == 0) | (kinds[letter] & _CASELESS != 0),
        has_sentence_end=count(stops, after_marker) > 0,
        alone=(bulleted & (codes[begin] == ord("#"))) | in_cells,
    )


def _around(values: NDArray[Any], reach: int) -> NDArray[Any]:
    """For each line, the values of the lines from `reach` above it to `reach` below."""
    padded = np.zeros(len(values) + 2 * reach, values.dtype)
    padded[reach:-reach] = values
    return np.lib.stride_tricks.sliding_window_view(padded, 2 * reach + 1)


def _alike(groups: Offsets, reach: int) -> Flags:
    """Which of the lines around each are in its group. Groups count from 1."""
    same: Flags = _around(groups, reach) == groups[:, None]
    return same


def _next(values: NDArray[Any]) -> NDArray[Any]:
    return np.append(values[1:], np.zeros(1, values.dtype))


def _judge(lines: _Lines) -> tuple[Flags, Layout]:
    """For the break after each line: whether it may be a wrap, and what doubt there is."""
    width, words, lower = lines.width, lines.words, _next(lines.lower)
    closed = lines.ending & (_TERMINAL | _COLON) != 0
    comma = lines.ending & _COMMA != 0
    # The line with the next word on it. One word may be longer than any line.
    reach = width + 1 + _next(lines.first_word)
    measured = np.where(words > 1, width, 0)
    widest = (_around(measured, _NEAR) * _alike(lines.block, _NEAR)).max(1)

    # A dash or a number may come first on a line by chance. In a list, others have one too, and
    # not just after a full line.
    marker, same_block = _next(lines.marker), lines.block == _next(lines.block)
    by_chance = np.append(False, (same_block & (reach > widest) & ~closed)[:-1])
    peers = _around(lines.marker * ~by_chance, _FAR) == marker[:, None]
    peers &= abs(_around(lines.indent, _FAR) - _next(lines.indent)[:, None]) < 2
    peers[:, _FAR + 1] = False
    item = (peers & _alike(lines.block, _FAR)).any(1) | (lines.marker == marker)
    item = (marker > 0) & (item | (lines.ending & _COLON != 0))
    possible = same_block & ~item & ~lines.alone & ~_next(lines.alone)
    possible &= reach + width // 8 > _next(measured)
    full = possible & (reach > widest)
    # Text wrapped by hand, or in type of varying width, is ragged.
    fullish = possible & (4 * reach > 3 * widest)

    def runs(joined: Flags) -> Flags:
        return _alike(np.cumsum(np.append(True, ~joined[:-1])), _FAR)

    def prose(joined: Flags) -> Flags:
        found: Flags = (_around(lines.has_sentence_end, _FAR) & runs(joined)).any(1)
        return found

    caseless = lines.caseless & _next(lines.caseless) & (words > 3)
    steady = full & (_next(full) | np.append(False, full[:-1]))
    evident = fullish & ~closed & (marker == 0) & (words > 1) & (lower | (caseless & steady))
    hanging = (lines.marker > 0) & (_next(lines.indent) > lines.indent)
    wide = width >= np.where(steady, _WIDE // 2, _WIDE)
    evident &= prose(fullish) | (full & lower & (wide | hanging))
    evident &= steady | (width <= _WIDEST)

    # Some one width would have wrapped this line, and an evident one, where they are wrapped.
    slack = np.minimum(width // 12, 6)[:, None]
    agree = (_around(width, _FAR) < reach[:, None] + slack) & (
        _around(reach, _FAR) > np.where(words > 1, width, 0)[:, None] - slack
    )
    witnesses = _around(evident, _FAR) & _alike(lines.document, _FAR)
    widest_wrap = (_around(width, _FAR) * (witnesses & _alike(lines.block, _FAR))).max(1)
    attested = possible & (witnesses & agree).any(1) & (reach + slack[:, 0] > widest_wrap)

    # A clause that goes on in lower case to a full stop is one sentence, however it is laid out.
    goes_on = same_block & (marker == 0) & ~closed & ~lines.alone
    goes_on &= lower | (comma & (lines.ending & _UNSPACED != 0))
    goes_on &= (words > 3) & (width <= 2 * _WIDEST) & (2 * reach > _next(width))
    goes_on &= (_around(lines.ending & _TERMINAL != 0, _FAR) & runs(goes_on))[:, _FAR:].any(1)

    lone = full & (words > 3) & ~lines.titled & (width <= _WIDEST)
    lone &= (marker == 0) | (width >= _WIDE)
    lone &= prose(full) & (lines.ending & _COLON == 0)

    certain = evident | goes_on | (attested & lower)
    after_wrap = np.append(False, (certain | attested)[:-1])
    doubts = np.where(attested & full, np.where(after_wrap, 0, MAY_END), LIKELY_ENDS) * ~certain
    ragged = after_wrap & fullish & ~closed
    return certain | attested | lone | ragged, doubts.astype(np.uint8)
