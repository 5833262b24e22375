"""What the segmenter's features know of a character, in any script."""

import unicodedata
import zlib

import numpy as np

from arcmill.text.documents.characters import CharacterTable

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
