"""Real words and sentences, for patterns to build on. They come as strings that show their cuts."""

from collections.abc import Sequence
from random import Random

import numpy as np

from arcmill.arrays import Offsets
from arcmill.training.segmenter.gold import GoldTokens, matches
from arcmill.training.segmenter.patterns import UPOS
from arcmill.training.segmenter.raw_text import TERMINAL, WordStatistics

# Between tokens that touch, between sentences, and for a space inside a token.
CUT, END, INNER_SPACE = "\x1f", "\x1e", "\x1d"
_SHORTEST_SENTENCE, _LONGEST_SENTENCE, _LONGEST_CLAUSE = 3, 30, 14


class MissingMaterialError(Exception):
    """The text has nothing of the kind that a template asks for."""


class Material:
    def __init__(self, tokens: GoldTokens, words: WordStatistics) -> None:
        self._tokens = tokens
        ends = np.flatnonzero(tokens.ends_sentence) + 1
        starts = np.append(0, ends[:-1])
        sizes, opening = ends - starts, tokens.form[starts]
        usable = (sizes >= _SHORTEST_SENTENCE) & (sizes <= _LONGEST_SENTENCE)
        usable &= np.logical_and.reduceat(tokens.sure, starts)
        usable &= matches(tokens.form[ends - 1], TERMINAL) & matches(opening, r"[^\P{L}\p{Ll}].*")
        self._starts, self._ends = starts, ends

        # A clause has no marks inside that would clash with those put around it.
        marks = matches(tokens.form, r"""["“”„«»()\[\]:]""")
        short = usable & (sizes <= _LONGEST_CLAUSE) & ~np.logical_or.reduceat(marks, starts)
        seconds = np.minimum(starts + 1, ends - 1)
        subject = self._tagged("PRON", "PROPN")[starts] & self._tagged("VERB", "AUX")[seconds]
        self._spans = {
            "sentence": (starts[usable], ends[usable]),
            "clause": (starts[short], ends[short] - 1),
            "predicate": (starts[usable & subject] + 1, ends[usable & subject]),
        }
        inside = np.repeat(usable, sizes) & matches(tokens.form, r"[\p{L}\p{M}\p{N}]+")
        self._rows = {tag: np.flatnonzero(inside & self._tagged(tag)) for tag in UPOS}
        self._words: dict[str, Sequence[str]] = {
            "word": words.common,
            "proper": words.proper,
            "stump": words.stumps,
            "abbreviation": words.abbreviations,
        }

    def draw(self, name: str, random: Random) -> str:
        """`sentence`, `clause` (a short one without its final mark), `predicate` (one without its
        subject), a word with some UPOS, or one from the lists of `WordStatistics`."""
        if name in self._words:
            return self._words[name][_any(self._words[name], random)]
        if name in self._rows:
            row = self._rows[name][_any(self._rows[name], random)]
            return self._spell(row, row + 1)
        starts, ends = self._spans[name]
        chosen = _any(starts, random)
        return self._spell(starts[chosen], ends[chosen])

    def around(self, phrase: str, tag: str, random: Random) -> str:
        """A sentence in which `phrase` stands for a word with this tag."""
        row = self._rows[tag][_any(self._rows[tag], random)]
        sentence = np.searchsorted(self._ends, row, "right")
        start, end = self._starts[sentence], self._ends[sentence]
        if row == start:
            phrase = phrase[:1].upper() + phrase[1:]
        before = self._spell(start, row) + self._gap(row - 1) if row > start else ""
        # An abbreviation's period also ends its sentence.
        if phrase.endswith(".") and row == end - 2 and self._tokens.form[end - 1] == ".":
            return before + phrase
        return before + phrase + self._gap(row) + self._spell(row + 1, end)

    def _tagged(self, *tags: str) -> np.ndarray:
        return np.isin(self._tokens.tag, [UPOS.index(tag) for tag in tags])

    def _gap(self, row: int) -> str:
        return CUT if self._tokens.touches[row] else " "

    def _spell(self, start: int, end: int) -> str:
        rows = zip(self._tokens.form[start:end], self._tokens.touches[start:end], strict=True)
        pieces = (form.replace(" ", INNER_SPACE) + (CUT if touch else " ") for form, touch in rows)
        return "".join(pieces)[:-1]


def _any(choices: Sequence[str] | Offsets, random: Random) -> int:
    if not len(choices):
        raise MissingMaterialError
    return random.randrange(len(choices))
