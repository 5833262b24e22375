"""A segmenter proposes cuts; the rules that hold under every segmenter settle them into tokens."""

import unicodedata
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np
import pyarrow as pa

from arcmill.arrays import Flags, Offsets, Scores, offsets_of, ranges
from arcmill.text.documents.characters import Codes, distinct_runs, runs, to_codes
from arcmill.text.documents.cleaning import CleanText, clean
from arcmill.text.documents.lines import HIDDEN, LIKELY_ENDS, MAY_END, WRAPPED, Layout
from arcmill.text.options import Newlines

# What a doubtful line break adds to the log-odds of a sentence end. Chosen on dev.
_LEANINGS = {MAY_END: 2.0, LIKELY_ENDS: 5.0}
# Normalising is quadratic in a run of combining marks, and no letter has this many.
_MOST_MARKS = 30


@dataclass(frozen=True)
class Cuts:
    """Positions in a `CleanText`."""

    token_starts: Offsets
    sentence_starts: Offsets
    multiword_starts: Offsets
    multiword_ends: Offsets
    # A list of strings for each multiword token.
    multiword_words: pa.Array
    # For each token, the log-odds that it starts a sentence, if the segmenter tells them.
    sentence_odds: Scores | None = None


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


def find_tokens(
    text: CleanText, layout: Layout, segmenter: Segmenter, newlines: Newlines
) -> Tokens:
    """Treebanks are in NFC, so a segmenter reads each accent joined to its letter."""
    if not text.has_marks or not (composed := compose(text)):
        return _settle(text, layout, segmenter, newlines)
    codes, places = composed
    tokens = _settle(clean(codes), layout[places[:-1]], segmenter, newlines)
    return replace(tokens, starts=places[tokens.starts], ends=places[tokens.ends])


def _cut(text: CleanText, paragraphs: Flags, hidden: Flags, segmenter: Segmenter) -> Cuts:
    """The cuts of the text as it reads without the `hidden` characters."""
    if not hidden.any() or (hidden | text.blank).all():
        return segmenter.cut(text, paragraphs)
    places = np.flatnonzero(~hidden)
    shown = clean(text.codes[places])
    numbers = np.searchsorted(text.chunk_starts[paragraphs], places[shown.chunk_starts], "right")
    cuts = segmenter.cut(shown, np.diff(numbers, prepend=0) > 0)
    return replace(
        cuts,
        token_starts=places[cuts.token_starts],
        sentence_starts=places[cuts.sentence_starts],
        multiword_starts=places[cuts.multiword_starts],
        multiword_ends=places[cuts.multiword_ends - 1] + 1,
    )


def _settle(text: CleanText, layout: Layout, segmenter: Segmenter, newlines: Newlines) -> Tokens:
    size = len(text.codes)
    if not len(text.chunk_starts):
        none = np.zeros(0, np.int64)
        return Tokens(none, none, none > 0, none, pa.array([], pa.list_(pa.string())), False)
    wrapped = newlines == "space" or layout[text.chunk_starts] & WRAPPED != 0
    paragraphs = text.breaks > wrapped
    hidden = layout >= HIDDEN
    if text.has_marks:
        hidden[text.soft_hyphens] = True
    cuts = _cut(text, paragraphs, hidden, segmenter)

    begins = np.zeros(size, np.bool_)
    begins[cuts.token_starts] = True
    begins &= ~(text.blank | text.glued)
    begins[text.chunk_starts[(text.breaks > 0) | hidden[text.chunk_starts]]] = True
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
    if cuts.sentence_odds is not None and layout.any():
        doubts = layout[cuts.token_starts]
        for doubt, leaning in _LEANINGS.items():
            opens[cuts.token_starts[(doubts & doubt != 0) & (cuts.sentence_odds > -leaning)]] = True
    opens = _with_quote_marks(opens[starts], hidden[starts])

    # Where the rules moved a multiword token's edges, it is a plain word.
    tokens = np.searchsorted(starts, cuts.multiword_starts).clip(max=len(starts) - 1)
    intact = (starts[tokens] == cuts.multiword_starts) & (ends[tokens] == cuts.multiword_ends)
    # So is an address or a hashtag. Nothing else glues a character of ASCII.
    lasts = cuts.multiword_ends - 1
    intact &= ~text.glued[lasts] | (text.codes[lasts] > 0x7F)
    words = cuts.multiword_words.filter(pa.array(intact))
    return Tokens(starts, ends, opens, tokens[intact], words, not separate.all())


def _with_quote_marks(opens: Flags, is_mark: Flags) -> Flags:
    """A sentence that starts on a quoted line starts with that line's `>`."""
    if not is_mark.any():
        return opens
    firsts = np.flatnonzero(np.append(True, ~is_mark[:-1]))
    moved = np.zeros_like(opens)
    moved[firsts] = np.logical_or.reduceat(opens, firsts)
    return moved


def compose(text: CleanText) -> tuple[Codes, Offsets] | None:
    """Join accents to their letters, as NFC does. Returns None if there is nothing to join.

    Otherwise returns the characters, and their offsets in `text`.
    """
    starts, ends = runs(text.marks)
    short = ends - starts <= _MOST_MARKS
    starts, sizes = starts[short] - 1, (ends - starts)[short] + 1
    clusters, which = distinct_runs(text.codes[ranges(starts, sizes)], offsets_of(sizes))
    joined = [unicodedata.normalize("NFC", cluster.decode("utf-32-le")) for cluster in clusters]
    offsets = offsets_of(np.fromiter(map(len, joined), np.int64, len(joined)))
    new_sizes = np.diff(offsets)[which]
    shorter = new_sizes < sizes
    if not shorter.any():
        return None

    starts, sizes = starts[shorter], sizes[shorter]
    new_sizes, which = new_sizes[shorter], which[shorter]
    codes, kept = text.codes.copy(), np.ones(len(text.codes) + 1, np.bool_)
    codes[ranges(starts, new_sizes)] = to_codes("".join(joined))[ranges(offsets[which], new_sizes)]
    kept[ranges(starts + new_sizes, sizes - new_sizes)] = False
    return codes[kept[:-1]], np.flatnonzero(kept)
