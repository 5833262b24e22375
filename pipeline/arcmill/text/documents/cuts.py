"""A segmenter proposes cuts; the rules that hold under every segmenter settle them into tokens."""

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
import pyarrow as pa

from arcmill.arrays import Flags, Offsets
from arcmill.text.documents.cleaning import CleanText, clean
from arcmill.text.documents.composing import compose
from arcmill.text.options import Newlines


@dataclass(frozen=True)
class Cuts:
    """Positions in a `CleanText`."""

    token_starts: Offsets
    sentence_starts: Offsets
    multiword_starts: Offsets
    multiword_ends: Offsets
    # A list of strings for each multiword token.
    multiword_words: pa.Array


class Segmenter(Protocol):
    # About how many bytes of text to hand to `cut` at a time.
    window: int

    def cut(self, text: CleanText, paragraphs: Flags) -> Cuts:
        """Cut each paragraph on its own; `paragraphs` marks the chunks that start one."""


@dataclass(frozen=True)
class Tokens:
    """Spans that cover every visible character of a `CleanText`."""

    starts: Offsets
    ends: Offsets
    opens_sentence: Flags
    # Which tokens are multiword tokens, in order, and a list of strings for each.
    multiword: Offsets
    multiword_words: pa.Array
    # Some token has a space inside.
    spaced: bool


def find_tokens(text: CleanText, segmenter: Segmenter, newlines: Newlines) -> Tokens:
    """Treebanks are in NFC, so a segmenter reads each accent joined to its letter."""
    if not text.has_marks or not (composed := compose(text)):
        return _settle(text, segmenter, newlines)
    codes, places = composed
    tokens = _settle(clean(codes), segmenter, newlines)
    return replace(tokens, starts=places[tokens.starts], ends=places[tokens.ends])


def _settle(text: CleanText, segmenter: Segmenter, newlines: Newlines) -> Tokens:
    size = len(text.codes)
    if not len(text.chunk_starts):
        none = np.zeros(0, np.int64)
        return Tokens(none, none, none > 0, none, pa.array([], pa.list_(pa.string())), False)
    paragraphs = text.breaks >= (2 if newlines == "space" else 1)
    cuts = segmenter.cut(text, paragraphs)

    begins = np.zeros(size, np.bool_)
    begins[cuts.token_starts] = True
    begins &= ~(text.blank | text.glued)
    begins[text.chunk_starts[text.breaks > 0]] = True
    starts = np.flatnonzero(begins)

    # A token ends where the next starts inside a chunk, or with the chunk before that one.
    separate = begins[text.chunk_starts]
    closes = np.append(begins, False)
    closes[text.chunk_starts] = False
    closes[text.chunk_ends] = np.append(separate[1:], True)
    ends = np.flatnonzero(closes)

    opens = np.zeros(size, np.bool_)
    opens[text.chunk_starts[paragraphs]] = True
    if newlines != "line":
        opens[cuts.sentence_starts] = True

    # Where the rules moved a multiword token's edges, it is a plain word.
    tokens = np.searchsorted(starts, cuts.multiword_starts).clip(max=len(starts) - 1)
    intact = (starts[tokens] == cuts.multiword_starts) & (ends[tokens] == cuts.multiword_ends)
    # So is an address or a hashtag. Nothing else glues a character of ASCII.
    lasts = cuts.multiword_ends - 1
    intact &= ~text.glued[lasts] | (text.codes[lasts] > 0x7F)
    words = cuts.multiword_words.filter(pa.array(intact))
    return Tokens(starts, ends, opens[starts], tokens[intact], words, not separate.all())
