"""Makes sentences from patterns, and puts them among real ones."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from random import Random

import numpy as np

from arcmill.training.segmenter.gold import FormTable, GoldTokens
from arcmill.training.segmenter.material import (
    CUT,
    END,
    INNER_SPACE,
    Material,
    MissingMaterialError,
)
from arcmill.training.segmenter.patterns import SLOT, Choices, Patterns

_CASES: dict[str | None, Callable[[str], str]] = {
    None: str,
    "lower": str.lower,
    "upper": str.upper,
    "title": lambda text: text[:1].upper() + text[1:],
}
_TOKEN = re.compile(f"([^ {CUT}{END}]+)([ {CUT}{END}]+)")
_ENDS_PARAGRAPH = 0.2


class Generator:
    def __init__(self, patterns: Patterns, material: Material, forms: FormTable) -> None:
        self._patterns, self._material, self._forms = patterns, material, forms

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
        """What so many thousands of real sentences call for."""
        chance, texts = Random(int(random.integers(1 << 62))), []
        for pattern in self._patterns.patterns:
            for _ in range(int(pattern.rate * thousands + chance.random())):
                with suppress(MissingMaterialError):
                    text = self._expand(pattern.templates, chance)
                    if pattern.replaces:
                        text = self._material.around(text, pattern.replaces, chance)
                    texts.append(text)
        return [text for text in texts if _TOKEN.search(text + END)]

    def _expand(self, templates: Choices, chance: Random) -> str:
        def fill(slot: re.Match[str]) -> str:
            if own := self._patterns.lists.get(slot[1]):
                return _CASES[slot[2]](self._expand(own, chance))
            return _CASES[slot[2]](self._material.draw(slot[1], chance))

        return SLOT.sub(fill, chance.choice(templates).replace("|", CUT).replace(" // ", END))
