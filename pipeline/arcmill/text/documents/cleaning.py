"""What every segmenter reads: text cleaned one character for one, so that offsets stay true."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import regex
from numpy.typing import NDArray

from arcmill.arrays import Flags, Offsets, kernel, offsets_of, ranges
from arcmill.text.documents.characters import CharacterTable, Codes, to_codes, to_text

SPACE, LINE_BREAK, PARAGRAPH_BREAK = 0x20, 0x0A, 0x2029
_RETURN, _LINE_SEPARATOR = 0x0D, 0x2028
_SOFT_HYPHEN = "\u00ad"
# No language has longer words in ASCII letters and digits: this is a hash or encoded data.
_LONGEST_ALPHANUMERIC_WORD = 64
# Nor is anything but base64 so long with no other signs than those of base64.
_LONGEST_UNBROKEN = 200

_INVISIBLE, _EXTENDS, _JOINS, _JOINABLE, _PREPENDS, _FLAG_HALF, _ALPHANUMERIC, _BASE64 = (
    1 << bit for bit in range(8)
)
_IN_CLUSTERS = _EXTENDS | _JOINS | _PREPENDS | _FLAG_HALF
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
    _BASE64: r"[-0-9A-Za-z+/=_]",
}
_TESTS = {kind: regex.compile(pattern).match for kind, pattern in _PATTERNS.items()}
_KINDS = CharacterTable(
    lambda char: sum(kind for kind, test in _TESTS.items() if test(char)), np.uint8
)
# In a script without spaces, only the segmenter can tell where a tag ends.
_LETTER = r"[\p{L}--[\p{Han}\p{Hiragana}\p{Katakana}\p{Line_Break=Complex_Context}]]"
_MORE = rf"[{_LETTER}\p{{M}}\d_]"
# Punctuation at the end is left to the segmenter.
_PROTECTED = regex.compile(
    r"(?:https?|ftp)://[-0-9A-Za-z._~:/?#@!$&*+,;=%]*[0-9A-Za-z/]"
    r"|(?<![0-9A-Za-z])[0-9A-Za-z](?:[-+._]?[0-9A-Za-z]){0,63}@(?:[-0-9A-Za-z]+\.)+[a-z]{2,}"
    rf"|(?:#|(?<!{_MORE})@)[\d_]*{_LETTER}{_MORE}*",
    regex.VERSION1,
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
    # False if `marks` has none.
    has_marks: bool

    @property
    def marks(self) -> Flags:
        """The characters that combine with the one before them."""
        combining: Flags = _KINDS[self.codes] & _EXTENDS != 0
        return combining & self.glued

    @property
    def soft_hyphens(self) -> Offsets:
        """Those inside a word."""
        places: Offsets = np.flatnonzero(self.codes[1:-1] == ord(_SOFT_HYPHEN)) + 1
        before, after = _KINDS[self.codes[places - 1]], _KINDS[self.codes[places + 1]]
        inside: Flags = (before & (_JOINABLE | _EXTENDS) != 0) & (after & _JOINABLE != 0)
        return places[inside]


def clean(original: Codes) -> CleanText:
    codes = original.copy()
    blank, glued = np.empty(len(codes), np.bool_), np.zeros(len(codes), np.bool_)
    edges, breaks = np.empty(len(codes) + 2, np.int64), np.zeros(len(codes) // 2 + 2, np.int64)
    chunks, has_marks = _scan(codes, _KINDS.covering(codes), blank, glued, edges, breaks)
    starts, ends = edges[: 2 * chunks : 2].copy(), edges[1 : 2 * chunks : 2].copy()
    _glue_protected_spans(codes, starts, ends, glued)
    return CleanText(codes, blank, glued, starts, ends, breaks[:chunks], has_marks)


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


def without_soft_hyphens(forms: pa.Array) -> pa.DictionaryArray:
    """Words as a tagger reads them, and as their lemmas are spelled."""
    encoded = forms.dictionary_encode()
    distinct = encoded.dictionary
    if not pc.any(pc.match_substring(distinct, _SOFT_HYPHEN)).as_py():
        return encoded
    bare = pc.replace_substring(distinct, _SOFT_HYPHEN, "")
    return pc.if_else(pc.equal(bare, ""), distinct, bare).dictionary_encode().take(encoded.indices)


@kernel
def _scan(
    codes: Codes,
    kinds: NDArray[np.uint8],
    blank: Flags,
    glued: Flags,
    edges: Offsets,
    breaks: Offsets,
) -> tuple[int, bool]:
    """Clean `codes` in place, and fill in the rest. `edges` gets each chunk's start and end.

    Returns the number of chunks, and whether there are combining marks.
    """
    breaks[0] = 2
    count, before, was_blank = np.uint64(0), 0, True
    joining = odd_flag = has_marks = False
    alphanumerics = unbroken = 0
    for place in range(len(codes)):
        code = codes[place]
        kind = kinds[code]
        is_blank = kind & _INVISIBLE != 0
        if (kind | before) & _IN_CLUSTERS:
            # No cuts inside a grapheme cluster, or after a joiner, which reaches over marks.
            extends, joins = kind & _EXTENDS != 0, kind & _JOINS != 0
            half = kind & _FLAG_HALF != 0
            # An invisible character stays if it shapes a visible one before it.
            is_blank = is_blank and (was_blank or not extends)
            glued[place] = not was_blank and (
                extends
                or before & _PREPENDS != 0
                or (half and odd_flag)
                or (joins and before & (_JOINS | _EXTENDS) != 0)
                or (joining and kind & _JOINABLE != 0)
            )
            joining, odd_flag = joins or (joining and extends), half and not odd_flag
            has_marks |= extends
        if is_blank & (code != SPACE):
            pair = code == _RETURN and place + 1 < len(codes) and codes[place + 1] == LINE_BREAK
            line = code in (LINE_BREAK, _LINE_SEPARATOR, _RETURN) and not pair
            paragraph = code == PARAGRAPH_BREAK
            codes[place] = LINE_BREAK if line else PARAGRAPH_BREAK if paragraph else SPACE
            breaks[(count + np.uint64(1)) >> np.uint64(1)] += 2 * paragraph + line

        alphanumerics = (alphanumerics + 1) & -np.int64(kind & _ALPHANUMERIC != 0)  # type: ignore[assignment]
        unbroken = (unbroken + 1) & -np.int64(kind & _BASE64 != 0)  # type: ignore[assignment]
        if (alphanumerics > _LONGEST_ALPHANUMERIC_WORD) | (unbroken > _LONGEST_UNBROKEN):
            glued[place] = True
            if unbroken == _LONGEST_UNBROKEN + 1:
                glued[place - _LONGEST_UNBROKEN + 1 : place] = True
            elif alphanumerics == _LONGEST_ALPHANUMERIC_WORD + 1:
                glued[place - _LONGEST_ALPHANUMERIC_WORD + 1 : place] = True

        # Written every time and kept at an edge, which spares a branch that is hard to predict.
        edges[count] = place
        count += np.uint64(is_blank != was_blank)
        blank[place], was_blank, before = is_blank, is_blank, kind
    edges[count] = len(codes)
    return (np.int64(count) + 1) // 2, has_marks  # type: ignore[return-value]


def _glue_protected_spans(codes: Codes, starts: Offsets, ends: Offsets, glued: Flags) -> None:
    """Mark the insides of addresses, hashtags and mentions, which are one word each.

    `starts` and `ends` are those of the chunks.
    """
    signs = (codes == ord("#")) | (codes == ord("@"))
    signs[:-1] |= (codes[:-1] == ord(":")) & (codes[1:] == ord("/"))
    if not signs.any():
        return
    chunks = np.searchsorted(ends, np.flatnonzero(signs), "right")
    chunks = chunks[np.diff(chunks, prepend=-1) > 0]
    # Each with the blank after it.
    places = ranges(starts[chunks], np.minimum(ends[chunks] + 1, len(codes)) - starts[chunks])
    found = [match.span() for match in _PROTECTED.finditer(to_text(codes[places]))]
    firsts, lasts = np.array(found, np.int64).reshape(-1, 2).T
    glued[places[ranges(firsts + 1, lasts - firsts - 1)]] = True
