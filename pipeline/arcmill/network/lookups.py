"""Finds each distinct word's rows in an embedding table: by form, characters, tag or spelling."""

import unicodedata
from abc import ABC, abstractmethod
from array import array
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from itertools import groupby, pairwise, repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from arcmill.arrays import Ids, Offsets, kernel, offsets_of
from arcmill.network.batching import WordTypes
from arcmill.network.config import SpellingConfig
from arcmill.string_table import EMPTY, Codes, StringTable, code_points, extended, hashed, slot_of

UNKNOWN = 0
# The rows of all words, concatenated, and the offsets of each word's.
Bags = tuple[Offsets, Offsets]
# A `FormIds` is emptied past this many entries.
_CACHED_FORMS = 1 << 17
# No run of ids has this length.
_UNSEEN = b"?"
# Treebanks often have only one of the ways in which people type a quote, a dash or a digit.
_PLAIN = str.maketrans("‘’“”„–—123456789", '\'\'"""--000000000')
# The same by code point, with 0 for no change, also for all beyond its end.
_PLAIN_CODES = np.zeros(max(_PLAIN) + 2, np.uint32)
_PLAIN_CODES[list(_PLAIN)] = list(_PLAIN.values())
_SHAPE_RUNS = 5
_WORD, _SHAPE, _PREFIX, _SUFFIX = map(ord, "=#<>")


class FormIds:
    """Caches the ids that `ids_of` gives each form."""

    def __init__(self, ids_of: Callable[[str], Sequence[int]]) -> None:
        self._ids_of = ids_of
        # As bytes, which join into an array with no step for each id.
        self._runs: dict[str, bytes] = {}

    def forget(self) -> None:
        self._runs.clear()

    def __call__(self, forms: Sequence[str]) -> Bags:
        known = self._runs
        if len(known) > _CACHED_FORMS:
            known.clear()
        runs = list(map(known.get, forms, repeat(_UNSEEN)))
        sizes = np.fromiter(map(len, runs), np.int64, len(runs))
        for place in np.flatnonzero(sizes == len(_UNSEEN)).tolist():
            runs[place] = known[forms[place]] = array("i", self._ids_of(forms[place])).tobytes()
            sizes[place] = len(runs[place])
        ids = np.frombuffer(b"".join(runs), np.intc)
        return ids.astype(np.int64), offsets_of(sizes // ids.itemsize)


class Lookup(ABC):
    """Gives each distinct word its rows in an embedding table of `rows` rows."""

    rows: int
    _cache: FormIds | None = None

    @abstractmethod
    def __call__(self, types: WordTypes) -> Bags: ...

    def forget(self) -> None:
        """Empty the cache, for a caller that caches the vectors instead."""
        if self._cache:
            self._cache.forget()


class VocabularyLookup(Lookup):
    """The table has row 0 for unknown entries, then a row for each of `entries`."""

    def __init__(self, config: Any, entries: Sequence[str]) -> None:
        self.rows, self._config = len(entries) + 1, config
        # As Python's strings they would take 2 MB a model.
        self._entries = code_points(entries)

    @cached_property
    def row_of(self) -> dict[str | None, int]:
        codes, edges = self._entries
        text = codes.tobytes().decode("utf-32-le", "surrogatepass")
        return {text[a:b]: row for row, (a, b) in enumerate(pairwise(edges.tolist()), 1)}


class WordLookup(VocabularyLookup):
    def __call__(self, types: WordTypes) -> Bags:
        self._cache = self._cache or FormIds(self._rows_of)
        return self._cache(types.forms)

    def _rows_of(self, form: str) -> list[int]:
        return [self.row_of.get(form) or self.row_of.get(form.lower(), UNKNOWN)]


class CharacterLookup(WordLookup):
    def _rows_of(self, form: str) -> list[int]:
        return list(map(self.row_of.get, form or " ", repeat(UNKNOWN)))


class TagLookup(VocabularyLookup):
    def __call__(self, types: WordTypes) -> Bags:
        ids = np.fromiter(map(self.row_of.get, types.tags, repeat(UNKNOWN)), np.int64)
        return ids, np.arange(len(ids) + 1)


def spelling_features(form: str, config: SpellingConfig) -> list[str]:
    """The word, its shape, and each affix up to the configured lengths."""
    written = unicodedata.normalize("NFKC", form).translate(_PLAIN)
    word = written.lower()
    features = [f"={word}", f"#{_shape(written)}"]
    for length in range(1, min(config.prefixes, len(word)) + 1):
        features.append(f"<{word[:length]}")
    for length in range(1, min(config.suffixes, len(word)) + 1):
        features.append(f">{word[-length:]}")
    return features


def _shape(written: str) -> str:
    """The first runs of Unicode categories."""
    # Most words are these two.
    if written.isascii() and written.isalpha() and written[1:].islower():
        return "Ll" if written[0].islower() else "LuLl"
    runs = [category for category, _ in groupby(map(unicodedata.category, written))]
    return "".join(runs[:_SHAPE_RUNS])


class SpellingLookup(VocabularyLookup):
    """The rows of `spelling_features`, found in compiled code."""

    @cached_property
    def _table(self) -> StringTable:
        return StringTable.of(*self._entries, np.arange(1, self.rows), UNKNOWN)

    def __call__(self, types: WordTypes) -> Bags:
        forms = types.forms
        normal = list(map(partial(unicodedata.normalize, "NFKC"), forms))
        (written, edges), words = code_points(normal), code_points(list(map(str.lower, normal)))
        known, which = np.unique(written, return_inverse=True)
        kinds = map(unicodedata.category, "".join(map(chr, known.tolist())).translate(_PLAIN))
        shapes = code_points(list(kinds))[0].reshape(-1, 2)[which], edges
        config, offsets = self._config, np.zeros(len(edges), np.int64)
        rows = np.empty((2 + config.prefixes + config.suffixes) * len(forms), np.int64)
        plain = _PLAIN_CODES.take(words[0], mode="clip")
        words = np.where(plain, plain, words[0]), words[1]
        _rows(words, shapes, (config.prefixes, config.suffixes), *self._table, rows, offsets)
        return rows[: offsets[-1]], offsets


@kernel
def _rows(
    words: tuple[Codes, Offsets],
    shapes: tuple[Codes, Offsets],
    affixes: tuple[int, int],
    keys: NDArray[np.uint64],
    entries: Ids,
    rows: Offsets,
    offsets: Offsets,
) -> None:
    """`shapes` has the two letters of each character's category."""
    (codes, edges), (kinds, kind_edges), count = words, shapes, 0
    for form in range(len(edges) - 1):
        start, end = edges[form], edges[form + 1]
        rows[count] = entries[slot_of(hashed(extended(EMPTY, _WORD), codes, start, end), keys)]
        key, runs = extended(EMPTY, _SHAPE), 0
        for place in range(kind_edges[form], kind_edges[form + 1]):
            major, minor = kinds[place, 0], kinds[place, 1]
            same = runs > 0 and major == kinds[place - 1, 0] and minor == kinds[place - 1, 1]
            if not same and runs < _SHAPE_RUNS:
                key, runs = extended(extended(key, major), minor), runs + 1
        rows[count + 1] = entries[slot_of(key, keys)]
        count += 2
        for length in range(1, min(affixes[0], end - start) + 1):
            key = hashed(extended(EMPTY, _PREFIX), codes, start, start + length)
            rows[count], count = entries[slot_of(key, keys)], count + 1
        for length in range(1, min(affixes[1], end - start) + 1):
            key = hashed(extended(EMPTY, _SUFFIX), codes, end - length, end)
            rows[count], count = entries[slot_of(key, keys)], count + 1
        offsets[form + 1] = count


# By its key in the network's configuration, in the order in which their vectors are joined.
LOOKUPS: dict[str, type[VocabularyLookup]] = {
    "spelling": SpellingLookup,
    "words": WordLookup,
    "characters": CharacterLookup,
    "tags": TagLookup,
}
