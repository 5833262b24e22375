"""Which rows of an embedding table stand for each distinct word. Imports no torch."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from itertools import count, repeat
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from arcmill.arrays import Offsets
from arcmill.network.spelling import SpellingRows
from arcmill.network.subwords import Subwords
from arcmill.network.unigrams import Unigrams, is_plain_unigram
from arcmill.network.word_types import FormIds, WordTypes

UNKNOWN = 0
SUBWORDS_FILE = "subwords.json"
# All ids in a row, and the offsets of each type's.
Bags = tuple[Offsets, Offsets]


class Lookup(ABC):
    # Of its table.
    rows: int
    _ids: FormIds

    def forget(self) -> None:
        self._ids.forget()

    @abstractmethod
    def __call__(self, types: WordTypes) -> Bags: ...


class VocabularyLookup(Lookup):
    """The table has a row for each known entry, after row 0 for all others."""

    def __init__(self, config: Any, entries: Sequence[str]) -> None:
        self.row_of: dict[str | None, int] = dict(zip(entries, count(1), strict=False))
        self.rows, self._config = len(entries) + 1, config
        self._ids = FormIds(self._rows_of)

    def __call__(self, types: WordTypes) -> Bags:
        return self._ids(types.forms)

    def _rows_of(self, form: str) -> list[int]:
        return list(map(self.row_of.get, self._entries_of(form), repeat(UNKNOWN)))

    def _entries_of(self, form: str) -> Sequence[str]:
        return [form if form in self.row_of else form.lower()]


class SpellingLookup(VocabularyLookup):
    def __init__(self, config: Any, entries: Sequence[str]) -> None:
        super().__init__(config, entries)
        self._rows = SpellingRows(config, entries)

    def __call__(self, types: WordTypes) -> Bags:
        return self._rows(types.forms)


class CharacterLookup(VocabularyLookup):
    def _entries_of(self, form: str) -> Sequence[str]:
        return form or " "


class TagLookup(VocabularyLookup):
    def __call__(self, types: WordTypes) -> Bags:
        ids = np.fromiter(map(self.row_of.get, types.tags, repeat(UNKNOWN)), np.int64)
        return ids, np.arange(len(ids) + 1)


class SubwordLookup(Lookup):
    def __init__(self, folder: Path) -> None:
        self._cut: Callable[[Sequence[str]], Bags]
        if is_plain_unigram(stored := orjson.loads((folder / SUBWORDS_FILE).read_bytes())):
            self._cut = unigrams = Unigrams(stored)
            self.rows = unigrams.count
            return
        from tokenizers import Tokenizer

        subwords = Subwords(Tokenizer.from_file(str(folder / SUBWORDS_FILE)))
        self.rows, self._cut = subwords.count, FormIds(subwords)

    def __call__(self, types: WordTypes) -> Bags:
        return self._cut(types.forms)

    def forget(self) -> None:
        if isinstance(self._cut, FormIds):
            self._cut.forget()


# By its key in the network's configuration, in the order in which their vectors are joined.
LOOKUPS: dict[str, type[VocabularyLookup]] = {
    "spelling": SpellingLookup,
    "words": VocabularyLookup,
    "characters": CharacterLookup,
    "tags": TagLookup,
}
