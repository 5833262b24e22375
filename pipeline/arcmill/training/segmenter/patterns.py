"""Generates training sentences from pattern files, for cases that treebanks rarely have.

`[lists]` names choices, each a template. `[[patterns]]` are whole sentences or, with `replaces`,
phrases that stand in a real sentence for a word with that UPOS. In a template a space parts tokens,
`|` parts tokens that touch, ` // ` parts sentences, and `{name}` is a choice from a list or from
the training text. `{name:lower}`, `{name:upper}` and `{name:title}` change its case.
"""

import re
import tomllib
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from random import Random
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, Field

from arcmill.arrays import Offsets
from arcmill.errors import UsageError
from arcmill.models.locate import SHIPPED
from arcmill.settings import Settings
from arcmill.training.segmenter.raw_text import TERMINAL, WordStatistics
from arcmill.training.segmenter.tokens import UPOS, FormTable, GoldTokens, matches

SLOT = re.compile(r"\{(\w+)(?::(lower|upper|title))?\}")
# What the training text fills in. See `SlotFiller`.
FROM_TEXT = ("sentence", "clause", "predicate", "word", "proper", "stump", "abbreviation", *UPOS)
_SHIPPED = SHIPPED / "recipes" / "shipped" / "patterns"


def _split(value: Any) -> Any:
    return value.split() if isinstance(value, str) else value


# A string stands for its words.
Choices = Annotated[
    tuple[Annotated[str, Field(pattern=r"\S")], ...], BeforeValidator(_split), Field(min_length=1)
]


class Pattern(Settings):
    templates: Choices
    # How many are made for each thousand real sentences.
    rate: float = Field(ge=0)
    replaces: Annotated[str, Field(pattern=f"^({'|'.join(UPOS)})$")] | None = None


class Patterns(Settings):
    lists: dict[str, Choices] = Field(default_factory=dict)
    patterns: tuple[Pattern, ...] = ()


def shipped_patterns() -> dict[str, Path]:
    return {path.stem: path for path in _SHIPPED.glob("*.toml")}


def pattern_file(name: str) -> Path:
    """A shipped file by its name, or any by its path."""
    shipped = shipped_patterns()
    if name not in shipped and not Path(name).is_file():
        known = ", ".join(sorted(shipped))
        raise UsageError(f"there are no patterns '{name}': name a TOML file or one of {known}")
    return shipped.get(name, Path(name))


def load_patterns(names: Iterable[str]) -> Patterns:
    """A file may use the lists of those before it, or replace them."""
    whole = Patterns()
    for path in map(pattern_file, names):
        try:
            values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        except ValueError as error:
            raise UsageError(f"{path} is not TOML in UTF-8: {error}") from None
        more = Patterns.checked(values, str(path))
        whole = Patterns(lists=whole.lists | more.lists, patterns=whole.patterns + more.patterns)
        for pattern in whole.patterns:
            _check(pattern.templates, whole, (), path)
    return whole


def _check(templates: Choices, patterns: Patterns, within: tuple[str, ...], path: Path) -> None:
    for name in {slot[1] for template in templates for slot in SLOT.finditer(template)}:
        if name in within:
            raise UsageError(f"{path}: the list '{name}' leads back to itself")
        if name in patterns.lists:
            _check(patterns.lists[name], patterns, (*within, name), path)
        elif name not in FROM_TEXT:
            raise UsageError(f"{path}: there is no list '{name}'")


# Between tokens that touch, between sentences, and for a space inside a token.
CUT, END, INNER_SPACE = "\x1f", "\x1e", "\x1d"
_SHORTEST_SENTENCE, _LONGEST_SENTENCE, _LONGEST_CLAUSE = 3, 30, 14


class NoFillerError(Exception):
    """The text has nothing of the kind that a template asks for."""


class SlotFiller:
    """Draws real words and sentences for the slots of templates, with their cuts marked."""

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
        raise NoFillerError
    return random.randrange(len(choices))


_CASES: dict[str | None, Callable[[str], str]] = {
    None: str,
    "lower": str.lower,
    "upper": str.upper,
    "title": lambda text: text[:1].upper() + text[1:],
}
_TOKEN = re.compile(f"([^ {CUT}{END}]+)([ {CUT}{END}]+)")
_ENDS_PARAGRAPH = 0.2


class SentenceGenerator:
    def __init__(self, patterns: Patterns, filler: SlotFiller, forms: FormTable) -> None:
        self._patterns, self._filler, self._forms = patterns, filler, forms

    def mix_into(self, tokens: GoldTokens, random: np.random.Generator, rate: float) -> GoldTokens:
        """`tokens`, with new sentences between its own. `rate` multiplies those of the patterns."""
        hosts = np.flatnonzero(tokens.ends_sentence)
        texts = self.generate(rate * len(hosts) / 1000, random)
        if not texts:
            return tokens
        found = [_TOKEN.findall(text + END) for text in texts]
        sizes = np.array([len(pairs) for pairs in found])
        forms = [form.replace(INNER_SPACE, " ") for pairs in found for form, _ in pairs]
        gaps = [gap for pairs in found for _, gap in pairs]
        made = self._forms.tokens(np.array(forms, object))
        made.touches[:] = [gap == CUT for gap in gaps]
        made.ends_sentence[:] = [END in gap for gap in gaps]
        made.ends_paragraph[np.cumsum(sizes) - 1] = random.random(len(sizes)) < _ENDS_PARAGRAPH

        after = np.repeat(random.choice(hosts, len(sizes)), sizes)
        # Sentences touch only where the script has no spaces.
        made.touches[made.ends_sentence] = tokens.touches[after][made.ends_sentence]
        both = GoldTokens.concat([tokens, replace(made, document=tokens.document[after])])
        return both.take(np.argsort(np.append(np.arange(len(tokens)), after), kind="stable"))

    def generate(self, thousands: float, random: np.random.Generator) -> list[str]:
        """Generate sentences at the patterns' rates, for so many thousand real sentences."""
        chance, texts = Random(int(random.integers(1 << 62))), []
        for pattern in self._patterns.patterns:
            for _ in range(int(pattern.rate * thousands + chance.random())):
                with suppress(NoFillerError):
                    text = self._expand(pattern.templates, chance)
                    if pattern.replaces:
                        text = self._filler.around(text, pattern.replaces, chance)
                    texts.append(text)
        return [text for text in texts if _TOKEN.search(text + END)]

    def _expand(self, templates: Choices, chance: Random) -> str:
        def fill(slot: re.Match[str]) -> str:
            if own := self._patterns.lists.get(slot[1]):
                return _CASES[slot[2]](self._expand(own, chance))
            return _CASES[slot[2]](self._filler.draw(slot[1], chance))

        return SLOT.sub(fill, chance.choice(templates).replace("|", CUT).replace(" // ", END))
