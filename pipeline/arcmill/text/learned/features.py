"""What the segmenter's two networks see: hashes of stretches of characters, for any script.

A trained segmenter stores these hashes, so any change here needs a new `SegmenterConfig.format`.
"""

import unicodedata
import zlib
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from arcmill.arrays import Flags, Ids, Offsets, offsets_of, ranges
from arcmill.text.documents.characters import CharacterTable, Codes, slices

Keys = NDArray[np.int32]
Hashes = NDArray[np.uint64]

_BASE = 0x9E3779B97F4A7C15
_MIX = np.uint64(0xD6E8FEB86659FD93)
# Typographic variants read alike, since a treebank seldom has enough of each.
_VARIANTS = {
    variant: plain
    for plain, variants in {'"': "“”„‟«»", "'": "‘’‚‛ʼ´", "-": "‐‑", "—": "‒–―"}.items()
    for variant in variants
}


def _fold(char: str) -> str:
    if char.isdecimal():
        return "0"
    return _VARIANTS.get(char) or unicodedata.normalize("NFKC", char).lower()


def _kind(char: str) -> str:
    """Case or script for a letter, and the Unicode category for the rest."""
    category = unicodedata.category(_VARIANTS.get(char, char))
    if category in ("Lo", "Lm"):
        return unicodedata.name(char, "").partition(" ")[0]
    return "So" if category in ("Cn", "Co") else category


def _in_word(char: str) -> bool:
    return unicodedata.category(_VARIANTS.get(char, char))[0] in "LMN"


def _number(text: str) -> int:
    return zlib.crc32(text.encode()) << 1 | 1


_FOLDED = CharacterTable(lambda char: _number(_fold(char)), np.uint64)
_KINDS = CharacterTable(lambda char: _number(_kind(char)), np.uint64)
# As its kind, but each punctuation mark and symbol is itself.
_SHAPES = CharacterTable(
    lambda char: _number(_kind(char) if _in_word(char) else _fold(char)), np.uint64
)
_OTHER, _LETTER, _CAPITAL, _DIGIT = 1, 2, 3, 4
_CLASSES = CharacterTable(
    lambda char: (
        _DIGIT
        if char.isdecimal()
        else (_CAPITAL if char.isupper() else _LETTER)
        if _in_word(char)
        else _OTHER
    ),
    np.uint8,
)


class _Spans:
    """A polynomial hash of any span of `values`, in constant time."""

    def __init__(self, values: Hashes) -> None:
        self._sums = np.zeros(len(values) + 1, np.uint64)
        np.cumsum(values * _powers(_BASE, len(values)), out=self._sums[1:])
        self._inverses = _powers(pow(_BASE, -1, 1 << 64), len(values) + 1)

    def __call__(self, starts: Offsets, ends: Offsets) -> Hashes:
        return (self._sums.take(ends) - self._sums.take(starts)) * self._inverses.take(starts)


def _powers(base: int, count: int) -> Hashes:
    powers = np.cumprod(np.broadcast_to(np.uint64(base), count), dtype=np.uint64)
    return np.multiply(powers, np.uint64(pow(base, -1, 1 << 64)), out=powers)


def _keys(features: list[tuple[NDArray[Any], ...]]) -> Keys:
    """[features, rows]: one hash for each tuple of columns."""
    keys = np.empty((len(features), len(features[0][0])), np.int32)
    for number, parts in enumerate(features):
        mixed = np.full(keys.shape[1], number + 1, np.uint64)
        for part in parts:
            mixed *= _MIX
            mixed += part.astype(np.uint64, copy=False)
        mixed *= _MIX
        keys[number] = mixed >> np.uint64(32)
    return keys


def chunk_contexts(codes: Codes, starts: Offsets, ends: Offsets, paragraphs: Flags) -> Codes:
    """All that the cutter knows of what follows a chunk, as a blank character.

    It decides whether a final period belongs to the word. A chunk that ends in a letter or digit
    is told nothing, and so is cut once.
    """
    capital = np.append(_CLASSES[codes[starts[1:]]] == _CAPITAL, False)
    last = np.append(paragraphs[1:], True)
    contexts = np.where(last, ord("\n"), np.where(capital, ord("\t"), ord(" ")))
    return np.where(_CLASSES[codes[ends - 1]] == _OTHER, contexts, ord(" ")).astype(np.uint32)


def character_keys(codes: Codes, offsets: Offsets) -> Keys:
    """Features of each character of chunks that each end in their context character.

    The first feature is the shapes on both sides of the place before the character.
    """
    here, lengths = np.arange(len(codes)), np.diff(offsets)
    first, last = np.repeat(offsets[:-1], lengths), np.repeat(offsets[1:] - 1, lengths)
    at = {step: np.clip(here + step, first, last) for step in range(-4, 5)}
    shapes, classes = _SHAPES[codes], _CLASSES[codes]
    text, shape, kind = _Spans(_FOLDED[codes]), _Spans(shapes), _Spans(_KINDS[codes])

    # A run is letters, digits, or one mark repeated.
    alike = np.where(classes == _OTHER, shapes, classes == _DIGIT)
    opens = (here == first) | (alike != np.roll(alike, 1))
    run, edges = np.cumsum(opens) - 1, np.append(np.flatnonzero(opens), len(codes))
    left, right = edges[run[at[-1]]], np.minimum(edges[run + 1], last)
    far_left = edges[run[np.maximum(left - 1, first)]]
    far_right = np.minimum(edges[run[right] + 1], last)
    outline, first_run, last_run = _Spans(shapes[opens]), run[first], run[last]
    outline_before = outline(np.maximum(run - 3, first_run), run)
    outline_after = outline(run, np.minimum(run + 4, last_run))

    bits = np.uint64(1) << (shapes >> np.uint64(1)) % np.uint64(61)
    marks = np.bitwise_or.reduceat(
        np.where((classes == _OTHER) & (here < last), bits, 0), offsets[:-1]
    )
    pair, context, rest = shape(at[-1], at[1]), codes[last], text(here, last)
    grams = [(0, 1), (-1, 0), (1, 2), (-2, -1), (-2, 0), (0, 2), (-3, 0), (0, 3), (-4, 0), (0, 4)]
    across = [(-1, 1), (-2, 1), (-1, 2), (-2, 2)]
    return _keys(
        [
            (pair,),
            *((text(at[a], at[b]),) for a, b in grams),
            *((text(at[a], at[b]), here - at[a]) for a, b in across),
            (kind(at[-1], at[1]),),
            (kind(at[-2], at[2]), here - at[-2]),
            (shape(at[-3], at[3]), here - at[-3]),
            (text(left, at[1]),),
            (text(here, right), shape(at[-1], here)),
            (text(far_left, here),),
            (text(here, far_right),),
            (text(left, right), here - left),
            (text(far_left, right), right - here),
            (text(left, far_right), here - left),
            (text(first, np.minimum(first + 4, last)), pair),
            (text(np.maximum(last - 4, first), last), pair),
            (np.repeat(marks, lengths), pair),
            (outline_before, pair),
            (outline_after, pair),
            (outline_before, outline_after, opens),
            (context, rest, shape(left, here)),
            (context, rest, text(left, here)),
        ]
    )


def token_keys(codes: Codes, starts: Offsets, ends: Offsets) -> tuple[Keys, Ids]:
    """Features of each distinct token in its spacing, and which of them each token is.

    The first feature is the folded form.
    """
    touches = np.append(ends[:-1] == starts[1:], False)
    touched = np.roll(touches, 1)
    spellings = slices(pa.py_buffer(codes), starts * 4, ends * 4).dictionary_encode().indices
    spaced = pa.array(spellings.to_numpy() * 4 + touches + 2 * touched)
    which = spaced.dictionary_encode().indices.to_numpy()
    chosen = np.zeros(which.max(initial=-1) + 1, np.int64)
    chosen[which] = np.arange(len(which))

    touches, touched, lengths = touches[chosen], touched[chosen], ends[chosen] - starts[chosen]
    codes, offsets = codes[ranges(starts[chosen], lengths)], offsets_of(lengths)
    starts, ends = offsets[:-1], offsets[1:]
    text = _Spans(_FOLDED[codes])
    first, second, last = codes[starts], codes[np.minimum(starts + 1, ends - 1)], codes[ends - 1]
    form = text(starts, ends)
    features = [
        (form,),
        (form, _CLASSES[first] == _CAPITAL, touches),
        (text(np.maximum(ends - 3, starts), ends),),
        (_SHAPES[first], _SHAPES[second], _SHAPES[last], np.minimum(lengths, 5)),
        (_KINDS[first], touches, touched),
    ]
    return _keys(features), which
