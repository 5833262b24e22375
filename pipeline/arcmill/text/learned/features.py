"""What the segmenter's two networks see: hashes of stretches of characters, for any script.

A trained segmenter stores these hashes, so any change here needs a new `SegmenterConfig.format`.
Sums and products wrap around at 64 bits.
"""

import unicodedata
import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from arcmill.arrays import Flags, Offsets, kernel
from arcmill.compiling import jitable
from arcmill.text.documents.characters import CharacterTable, Codes

# The columns of ALPHABET. A shape is as the kind, but each punctuation mark and symbol is itself.
FOLDED, KIND, SHAPE, CLASS = range(4)
OTHER, LETTER, CAPITAL, DIGIT = 1, 2, 3, 4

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


def _class(char: str) -> int:
    if char.isdecimal():
        return DIGIT
    if unicodedata.category(_VARIANTS.get(char, char))[0] in "LMN":
        return CAPITAL if char.isupper() else LETTER
    return OTHER


def _describe(char: str) -> tuple[int, ...]:
    folded, kind = (zlib.crc32(name(char).encode()) << 1 | 1 for name in (_fold, _kind))
    return folded, kind, folded if _class(char) == OTHER else kind, _class(char)


ALPHABET = CharacterTable(_describe, np.dtype((np.int64, 4)))
CLASSES = CharacterTable(_class, np.uint8)


# [rows, features]
Keys = NDArray[np.int32]

_CHARACTER_FEATURES, _TOKEN_FEATURES = 33, 5
_BASE, _INVERSE, _MIX = np.array(
    [0x9E3779B97F4A7C15, pow(0x9E3779B97F4A7C15, -1, 1 << 64), 0xD6E8FEB86659FD93], np.uint64
).view(np.int64)
# Stretches around a character, which lie on one side of the place before it, or across it.
_BESIDE = np.array(
    [(0, 1), (-1, 0), (1, 2), (-2, -1), (-2, 0), (0, 2), (-3, 0), (0, 3), (-4, 0), (0, 4)]
)
_ACROSS = np.array([(-1, 1), (-2, 1), (-1, 2), (-2, 2)])
# Beside the columns of the alphabet: the sums of the runs' shapes, and the inverse powers.
_OUTLINE, _INVERSES = 3, 4


def chunk_contexts(codes: Codes, starts: Offsets, ends: Offsets, paragraphs: Flags) -> Codes:
    """All that the cutter knows of what follows a chunk, as a blank character.

    It decides whether a final period belongs to the word. A chunk that ends in a letter or digit
    is told nothing, and so is cut once.
    """
    contexts = np.full(len(starts), ord(" "), np.uint32)
    told = np.flatnonzero(CLASSES[codes[ends - 1]] == OTHER)
    following = (told + 1) % len(starts)
    contexts[told[CLASSES[codes[starts[following]]] == CAPITAL]] = ord("\t")
    contexts[told[paragraphs[following] | (following == 0)]] = ord("\n")
    return contexts


def character_keys(codes: Codes, offsets: Offsets) -> Keys:
    """Features of each character of chunks that each end in their context character.

    The first feature is the shapes on both sides of the place before the character.
    """
    longest = int(np.diff(offsets).max(initial=0))
    keys = np.empty((len(codes), _CHARACTER_FEATURES), np.int32)
    sums, runs = np.zeros((longest + 1, 5), np.int64), np.empty((longest + 1, 2), np.int64)
    _character_keys(np.array(codes), offsets, ALPHABET.covering(codes), sums, runs, keys)
    return keys


def token_keys(codes: Codes, starts: Offsets, ends: Offsets) -> Keys:
    """Features of each token in its spacing. The first is the folded form."""
    keys = np.empty((len(starts), _TOKEN_FEATURES), np.int32)
    _token_keys(codes, starts, ends, ALPHABET.covering(codes), keys)
    return keys


@jitable()
def _key(feature: int, *parts: int) -> int:
    mixed = feature + 1
    for part in parts:
        mixed = mixed * _MIX + part
    return mixed * _MIX >> 32  # type: ignore[no-any-return]


@jitable(forceinline=True, _nrt=False)
def _span(sums: Any, column: int, start: int, end: int) -> Any:
    """A polynomial hash of any span of a column, in constant time."""
    first, last, own = np.uint64(start), np.uint64(end), np.uint64(column)
    return (sums[last, own] - sums[first, own]) * sums[first, _INVERSES]


@kernel
def _character_keys(
    codes: Codes, offsets: Offsets, alphabet: Any, sums: Any, runs: Any, keys: Keys
) -> None:
    """A run is letters, digits, or one mark repeated. `runs` is scratch, as `sums` is."""
    run_of, edges = runs[:, 0], runs[:, 1]
    power = 1
    for place in range(len(sums)):
        sums[place, _INVERSES], power = power, power * _INVERSE

    for chunk in range(len(offsets) - 1):
        first = offsets[chunk]
        last = offsets[chunk + 1] - first - 1
        power = run_power = 1
        count, marks, before = 0, 0, -1
        for here in range(last + 1):
            code = codes[first + here]
            for column in range(_OUTLINE):
                sums[here + 1, column] = sums[here, column] + alphabet[code, column] * power
            power *= _BASE
            shape, other = alphabet[code, SHAPE], alphabet[code, CLASS] == OTHER
            alike = shape << 1 if other else int(alphabet[code, CLASS] == DIGIT)
            if alike != before:
                sums[count + 1, _OUTLINE] = sums[count, _OUTLINE] + shape * run_power
                edges[count], count, run_power = here, count + 1, run_power * _BASE
            run_of[here], before = count - 1, alike
            if other and here < last:
                marks |= 1 << (shape >> 1) % 61
        edges[count] = last + 1
        context = np.int64(codes[first + last])
        opening = _span(sums, FOLDED, 0, min(4, last))
        closing = _span(sums, FOLDED, max(last - 4, 0), last)

        for here in range(last + 1):
            row, run = np.uint64(first + here), run_of[here]
            back, on = max(here - 1, 0), min(here + 1, last)
            pair = _span(sums, SHAPE, back, on)
            keys[row, 0] = _key(0, pair)
            for number in range(len(_BESIDE)):
                start = min(max(here + _BESIDE[number, 0], 0), last)
                end = min(max(here + _BESIDE[number, 1], 0), last)
                keys[row, 1 + number] = _key(1 + number, _span(sums, FOLDED, start, end))
            for number in range(len(_ACROSS)):
                start, end = max(here + _ACROSS[number, 0], 0), min(here + _ACROSS[number, 1], last)
                text = _span(sums, FOLDED, start, end)
                keys[row, 11 + number] = _key(11 + number, text, here - start)
            keys[row, 15] = _key(15, _span(sums, KIND, back, on))
            start, end = max(here - 2, 0), min(here + 2, last)
            keys[row, 16] = _key(16, _span(sums, KIND, start, end), here - start)
            start, end = max(here - 3, 0), min(here + 3, last)
            keys[row, 17] = _key(17, _span(sums, SHAPE, start, end), here - start)

            left, right = edges[run_of[back]], min(edges[run + 1], last)
            far_left = edges[run_of[max(left - 1, 0)]]
            far_right = min(edges[run_of[right] + 1], last)
            shape_before = _span(sums, SHAPE, back, here)
            keys[row, 18] = _key(18, _span(sums, FOLDED, left, on))
            keys[row, 19] = _key(19, _span(sums, FOLDED, here, right), shape_before)
            keys[row, 20] = _key(20, _span(sums, FOLDED, far_left, here))
            keys[row, 21] = _key(21, _span(sums, FOLDED, here, far_right))
            keys[row, 22] = _key(22, _span(sums, FOLDED, left, right), here - left)
            keys[row, 23] = _key(23, _span(sums, FOLDED, far_left, right), right - here)
            keys[row, 24] = _key(24, _span(sums, FOLDED, left, far_right), here - left)
            keys[row, 25] = _key(25, opening, pair)
            keys[row, 26] = _key(26, closing, pair)
            keys[row, 27] = _key(27, marks, pair)

            outline_before = _span(sums, _OUTLINE, max(run - 3, 0), run)
            outline_after = _span(sums, _OUTLINE, run, min(run + 4, run_of[last]))
            rest = _span(sums, FOLDED, here, last)
            keys[row, 28] = _key(28, outline_before, pair)
            keys[row, 29] = _key(29, outline_after, pair)
            keys[row, 30] = _key(30, outline_before, outline_after, int(edges[run] == here))
            keys[row, 31] = _key(31, context, rest, _span(sums, SHAPE, left, here))
            keys[row, 32] = _key(32, context, rest, _span(sums, FOLDED, left, here))


@kernel
def _token_keys(codes: Codes, starts: Offsets, ends: Offsets, alphabet: Any, keys: Keys) -> None:
    touched = 0
    for token in range(len(starts)):
        start, end = starts[token], ends[token]
        # From the end, so that the hash of the last three characters comes on the way.
        form = ending = 0
        for place in range(end - 1, start - 1, -1):
            form = form * _BASE + alphabet[codes[np.uint64(place)], FOLDED]
            ending = form if place >= end - 3 else ending
        first, second, last = codes[start], codes[min(start + 1, end - 1)], codes[end - 1]
        touches = int(token + 1 < len(starts) and starts[token + 1] == end)
        shapes = alphabet[first, SHAPE], alphabet[second, SHAPE], alphabet[last, SHAPE]
        keys[token, 0] = _key(0, form)
        keys[token, 1] = _key(1, form, int(alphabet[first, CLASS] == CAPITAL), touches)
        keys[token, 2] = _key(2, ending)
        keys[token, 3] = _key(3, shapes[0], shapes[1], shapes[2], min(end - start, 5))
        keys[token, 4] = _key(4, alphabet[first, KIND], touches, touched)
        touched = touches
