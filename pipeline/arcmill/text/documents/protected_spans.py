"""What is one word in any language: web and mail addresses, hashtags and mentions."""

import numpy as np
import regex

from arcmill.arrays import Flags, Offsets, ranges
from arcmill.text.documents.characters import Codes, to_text

# In a script without spaces, only the segmenter can tell where a tag ends.
_LETTER = r"[\p{L}--[\p{Han}\p{Hiragana}\p{Katakana}\p{Line_Break=Complex_Context}]]"
_MORE = rf"[{_LETTER}\p{{M}}\d_]"
# Punctuation at the end is left to the segmenter.
_WHOLE = regex.compile(
    r"(?:https?|ftp)://[-0-9A-Za-z._~:/?#@!$&*+,;=%]*[0-9A-Za-z/]"
    r"|(?<![0-9A-Za-z])[0-9A-Za-z](?:[-+._]?[0-9A-Za-z]){0,63}@(?:[-0-9A-Za-z]+\.)+[a-z]{2,}"
    rf"|(?:#|(?<!{_MORE})@)[\d_]*{_LETTER}{_MORE}*",
    regex.VERSION1,
)


def glue_wholes(codes: Codes, starts: Offsets, ends: Offsets, glued: Flags) -> None:
    """Mark their insides in `glued`. `starts` and `ends` are those of the chunks."""
    signs = (codes == ord("#")) | (codes == ord("@"))
    signs[:-1] |= (codes[:-1] == ord(":")) & (codes[1:] == ord("/"))
    if not signs.any():
        return
    chunks = np.searchsorted(ends, np.flatnonzero(signs), "right")
    chunks = chunks[np.diff(chunks, prepend=-1) > 0]
    # Each with the blank after it.
    places = ranges(starts[chunks], np.minimum(ends[chunks] + 1, len(codes)) - starts[chunks])
    found = [whole.span() for whole in _WHOLE.finditer(to_text(codes[places]))]
    firsts, lasts = np.array(found, np.int64).reshape(-1, 2).T
    glued[places[ranges(firsts + 1, lasts - firsts - 1)]] = True
