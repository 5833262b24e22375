"""What every segmenter reads: text cleaned one character for one, so that offsets stay true."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import regex
from numpy.typing import NDArray

from arcmill.arrays import Flags, Offsets, offsets_of
from arcmill.text.documents.characters import CharacterTable, Codes, runs, to_codes, to_text

SPACE, LINE_BREAK, PARAGRAPH_BREAK = 0x20, 0x0A, 0x2029
_RETURN, _LINE_SEPARATOR = 0x0D, 0x2028
# No language has longer words in ASCII letters and digits: this is a hash or encoded data.
_LONGEST_ALPHANUMERIC_WORD = 64
# A web address is one word in any language. Punctuation at its end is left to the segmenter.
_ADDRESS = regex.compile(r"(?:https?|ftp)://[-0-9A-Za-z._~:/?#@!$&*+,;=%]*[0-9A-Za-z/]")

_ANY, _INVISIBLE, _EXTENDS, _JOINS, _JOINABLE, _PREPENDS, _FLAG_HALF, _ALPHANUMERIC = (
    1 << bit for bit in range(8)
)
# The soft hyphen, the zero-width non-joiner and joiner, and the word joiner.
_JOINERS = r"\u00ad\u200c\u200d\u2060"
_PATTERNS = {
    _INVISIBLE: r"(?!\p{GCB=Prepend})[\p{White_Space}\p{Cc}\p{Cf}\p{Default_Ignorable_Code_Point}]",
    _EXTENDS: rf"[\p{{GCB=Extend}}\p{{GCB=SpacingMark}}\p{{GCB=V}}\p{{GCB=T}}{_JOINERS}]",
    _JOINS: rf"[\p{{InCB=Linker}}{_JOINERS}]",
    _JOINABLE: r"[\p{L}\p{Extended_Pictographic}]",
    _PREPENDS: r"[\p{GCB=Prepend}\p{GCB=L}]",
    _FLAG_HALF: r"\p{Regional_Indicator}",
    _ALPHANUMERIC: r"[0-9A-Za-z]",
}
_KINDS = CharacterTable(
    lambda char: _ANY + sum(kind for kind, test in _PATTERNS.items() if regex.match(test, char)),
    np.uint8,
)


@dataclass(frozen=True)
class CleanText:
    """Text whose only blanks are SPACE, LINE_BREAK and PARAGRAPH_BREAK.

    A chunk is a run of characters between blanks.
    """

    codes: Codes
    blank: Flags
    # No token may start at this character.
    glued: Flags
    chunk_starts: Offsets
    chunk_ends: Offsets
    # Line breaks before each chunk: 2 or more at a blank line and at the start of the text.
    breaks: Offsets


def clean(original: Codes) -> CleanText:
    kinds = _KINDS[original]
    blank = _blanks(kinds)
    starts, ends = runs(~blank)

    codes = original.copy()
    unusual = np.flatnonzero(blank & (original != SPACE))
    found, following = original[unusual], original.take(unusual + 1, mode="clip")
    lines = (found == LINE_BREAK) | (found == _LINE_SEPARATOR)
    lines |= (found == _RETURN) & (following != LINE_BREAK)
    paragraphs = found == PARAGRAPH_BREAK
    codes[unusual] = np.select([lines, paragraphs], [LINE_BREAK, PARAGRAPH_BREAK], SPACE)

    breaks = np.zeros(len(starts) + 1, np.int64)
    np.add.at(breaks, np.searchsorted(starts, unusual), lines + 2 * paragraphs)
    breaks[0] += 2
    glued = _glued(kinds, blank)
    if (original.take(np.flatnonzero(original == ord(":")) + 1, mode="clip") == ord("/")).any():
        for address in _ADDRESS.finditer(to_text(original)):
            glued[address.start() + 1 : address.end()] = True
    return CleanText(codes, blank, glued, starts, ends, breaks[:-1])


def clean_forms(forms: pa.Array) -> pa.Array:
    """Words as the tables show them. One with nothing visible in it becomes U+FFFD."""
    encoded = forms.dictionary_encode()
    distinct = encoded.dictionary.to_pylist()
    text = clean(to_codes(" ".join(distinct)))
    joined = to_text(np.where(text.blank, np.uint32(SPACE), text.codes))
    starts = offsets_of(np.array([len(form) + 1 for form in distinct], np.int64)).tolist()
    cleaned = [joined[starts[i] : starts[i + 1]].strip() or "\ufffd" for i in range(len(distinct))]
    recoded = pa.array(cleaned, pa.string()).dictionary_encode()
    return recoded.take(encoded.indices)


def _blanks(kinds: NDArray[np.uint8]) -> Flags:
    """Invisible characters, but for those that shape the visible one before them."""
    blank: Flags = kinds & _INVISIBLE != 0
    shaping = kinds & (_INVISIBLE | _EXTENDS) == _INVISIBLE | _EXTENDS
    if shaping.any():
        starts, ends = runs(shaping)
        blank[shaping] = np.repeat(blank[starts - 1] | (starts == 0), ends - starts)
    return blank


def _glued(kinds: NDArray[np.uint8], blank: Flags) -> Flags:
    """The inside of grapheme clusters, of words held by a joiner, and of encoded data."""
    glued: Flags = kinds & _EXTENDS != 0
    present = np.bitwise_or.reduce(kinds)
    if present & _JOINS:
        # A joiner reaches over any marks that follow it.
        starts, ends = runs(kinds & (_JOINS | _EXTENDS) != 0)
        joins = np.logical_or.reduceat(kinds & _JOINS != 0, starts)
        after = ends[joins & (ends < len(kinds))]
        glued[after] |= kinds[after] & _JOINABLE != 0
        glued[1:] |= (kinds[1:] & _JOINS != 0) & (kinds[:-1] & (_JOINS | _EXTENDS) != 0)
    if present & _PREPENDS:
        glued[1:] |= kinds[:-1] & _PREPENDS != 0
    if present & _FLAG_HALF:
        halves = kinds & _FLAG_HALF != 0
        starts, ends = runs(halves)
        glued[halves] |= (np.flatnonzero(halves) - np.repeat(starts, ends - starts)) % 2 == 1
    starts, ends = runs(kinds & _ALPHANUMERIC != 0)
    for run in np.flatnonzero(ends - starts > _LONGEST_ALPHANUMERIC_WORD):
        glued[starts[run] + 1 : ends[run]] = True
    glued[1:] &= ~blank[:-1]
    glued[:1] = False
    return glued
