"""What the rules can ask of a character or a word, in a form that kernels read."""

from collections import defaultdict
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from arcmill.compiling import jitable
from arcmill.languages.grammar import SegmentRules
from arcmill.string_table import EMPTY, StringTable, code_points, extended, slot_of
from arcmill.text.documents.characters import CharacterTable, Codes

# What a character is. A quote may open or close.
CAPITAL, SMALL, DIGIT, ROMAN, STOP, WIDE_STOP, OPENING, CLOSING, QUOTE, DASH = (
    1 << bit for bit in range(10)
)
INVERTED, ENDS_SPEECH = 1 << 10, 1 << 11
LETTER = CAPITAL | SMALL
# A row of the table of characters has those flags, and above them the character in lower case.
LOWER_SHIFT = 32
# The lists that a word is in.
_LISTS = (
    "openers", "name_particles", "never_last", "before_numbers", "maybe_last", "units",
    "before_letters", "surname_endings", "before_ordinals", "after_ordinals", "continuing",
    "articles",
)  # fmt: skip
OPENER, PARTICLE, NEVER_LAST, BEFORE_NUMBER, MAYBE_LAST, UNIT = (1 << n for n in range(6))
BEFORE_LETTER, SURNAME, BEFORE_ORDINAL, AFTER_ORDINAL = (1 << n for n in range(6, 10))
CONTINUING, ARTICLE = 1 << 10, 1 << 11
LONGEST_WORD = 40
# The characters, the table of characters, and the two arrays of a `StringTable`.
Text = tuple[Codes, NDArray[np.int64], Any, Any]


class Lookups:
    def __init__(self, rules: SegmentRules) -> None:
        self.characters = _characters_with(
            rules.opening_marks, rules.closing_marks, rules.speech_ends
        )
        lists = defaultdict[str, int](int)
        for bit, name in enumerate(_LISTS):
            for word in getattr(rules, name):
                lists[word] |= 1 << bit
        self._words = table_of(lists)

    def text(self, codes: Codes) -> Text:
        return codes, self.characters.covering(codes), *self._words


def table_of(values: dict[str, int]) -> StringTable:
    values = values or {" ": 0}
    return StringTable.of(*code_points(list(values)), list(values.values()), default=0)


@cache
def _characters_with(opening: str, closing: str, speech_ends: str) -> CharacterTable:
    members = {
        ROMAN: "IVXL",
        STOP: ".?!…",
        WIDE_STOP: "。．？！",
        OPENING: opening,
        CLOSING: closing,
        QUOTE: "\"'«»‹›„“”‚‘’",
        DASH: "-–—",
        INVERTED: "¿¡",
        ENDS_SPEECH: speech_ends,
    }

    def describe(char: str) -> int:
        flags = sum(flag for flag, chars in members.items() if char in chars)
        flags |= CAPITAL if char.isupper() else SMALL * char.isalpha() | DIGIT * char.isdecimal()
        return ord(char.lower()[0]) << LOWER_SHIFT | flags

    return CharacterTable(describe, np.int64)


@jitable(_nrt=False)
def kind_at(text: Text, place: int) -> Any:
    return text[1][text[0][place]] if place < len(text[0]) else 0


@jitable(_nrt=False)
def lists_of(text: Text, start: int, end: int) -> Any:
    """Those that hold these characters, in lower case and without spaces."""
    codes, characters, keys, values = text
    key = EMPTY
    for place in range(start, min(end, start + LONGEST_WORD)):
        if codes[place] > ord(" "):
            key = extended(key, characters[codes[place]] >> LOWER_SHIFT)
    return values[slot_of(key, keys)]
