"""How many documents are in each language, estimated from a sample. Counts add up across shards."""

import random
from collections import Counter
from collections.abc import Mapping
from typing import TYPE_CHECKING

from arcmill.languages.detection import UNDETERMINED, detect_language

if TYPE_CHECKING:
    import pyarrow as pa

# The first this many documents are all looked at. After them, each one that is looked at stands
# for about one in this many of those so far: a million documents take about 1,000 looks.
_DENSITY = 100
_EXCERPT_CHARS = 400
_NOTABLE_SHARE, _NOTABLE_DOCUMENTS = 0.1, 3
# The languages of the shipped models, by name.
_MODEL_LANGUAGES = {"en": "en"}


class LanguageTally:
    """The estimate depends on the texts and their order, and not on how they come in batches."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._seen = self._next_look = 0
        self._language = UNDETERMINED
        # Even steps would fall in with a dump whose languages take turns.
        self._steps = random.Random(0)

    def add(self, texts: "pa.Array") -> None:
        first, end = self._seen, self._seen + len(texts)
        while self._seen < end:
            if self._seen == self._next_look:
                text = texts[self._seen - first].as_py() or ""
                self._language = detect_language(text, _EXCERPT_CHARS)
                self._next_look += self._steps.randint(1, 1 + 2 * (self._seen // _DENSITY))
            reached = min(self._next_look, end)
            self._counts[self._language] += reached - self._seen
            self._seen = reached

    @property
    def counts(self) -> dict[str, int]:
        """Documents by language, the commonest first. They sum to the number of texts."""
        return dict(self._counts.most_common())


def language_shares(counts: Mapping[str, float]) -> dict[str, float]:
    """Shares of the documents whose language could be told, the largest first."""
    told = {code: count for code, count in counts.items() if code != UNDETERMINED and count}
    total = sum(told.values())
    return {code: told[code] / total for code in sorted(told, key=lambda code: (-told[code], code))}


def language_notice(counts: Mapping[str, int], model: str) -> str | None:
    """What to tell the user if a notable share is not in the language of the model so named.

    The language of a user's own model is taken to be the commonest one.
    """
    shares, total = language_shares(counts), sum(counts.values())
    expected = _MODEL_LANGUAGES.get(model) or next(iter(shares), None)
    others = [code for code in shares if code != expected]
    documents = sum(counts[code] for code in others)
    if not others or documents < max(_NOTABLE_SHARE * total, min(_NOTABLE_DOCUMENTS, total)):
        return None
    listed = ", ".join(f"{code} {counts[code] / total:.0%}" for code in others[:3])
    known = f"the model's language, {expected}" if model in _MODEL_LANGUAGES else None
    return (
        f"about {documents / total:.0%} of the documents are not in "
        f"{known or f'the language of the rest, {expected}'} ({listed}): "
        "their rows will be mostly wrong"
    )
