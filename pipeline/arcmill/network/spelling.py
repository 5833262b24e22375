"""The features of a word's spelling."""

import unicodedata
from collections.abc import Sequence
from functools import partial
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from arcmill.arrays import Ids, Offsets, kernel
from arcmill.network.config import SpellingConfig
from arcmill.network.hashed_rows import (
    EMPTY,
    Codes,
    code_points,
    extended,
    hash_rows,
    hashed,
    slot_of,
)

# Treebanks often have only one of the ways in which people type a quote, a dash or a digit.
_PLAIN = str.maketrans("‘’“”„–—123456789", '\'\'"""--000000000')
# The same by code point, with 0 for no change, also for all beyond its end.
_PLAIN_CODES = np.zeros(max(_PLAIN) + 2, np.uint32)
_PLAIN_CODES[list(_PLAIN)] = list(_PLAIN.values())
_SHAPE_RUNS = 5
_WORD, _SHAPE, _PREFIX, _SUFFIX = map(ord, "=#<>")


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


class SpellingRows:
    """The rows of `spelling_features` for many forms at once: 0, or an entry's number from 1."""

    def __init__(self, config: SpellingConfig, entries: Sequence[str]) -> None:
        self._config, self._table = config, hash_rows(entries)

    def __call__(self, forms: Sequence[str]) -> tuple[Offsets, Offsets]:
        """All rows in a row, and the offsets of each form's."""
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
        rows[count] = entries[slot_of(hashed(extended(EMPTY, _WORD), codes, start, end), keys)] + 1
        key, runs = extended(EMPTY, _SHAPE), 0
        for place in range(kind_edges[form], kind_edges[form + 1]):
            major, minor = kinds[place, 0], kinds[place, 1]
            same = runs > 0 and major == kinds[place - 1, 0] and minor == kinds[place - 1, 1]
            if not same and runs < _SHAPE_RUNS:
                key, runs = extended(extended(key, major), minor), runs + 1
        rows[count + 1] = entries[slot_of(key, keys)] + 1
        count += 2
        for length in range(1, min(affixes[0], end - start) + 1):
            key = hashed(extended(EMPTY, _PREFIX), codes, start, start + length)
            rows[count], count = entries[slot_of(key, keys)] + 1, count + 1
        for length in range(1, min(affixes[1], end - start) + 1):
            key = hashed(extended(EMPTY, _SUFFIX), codes, end - length, end)
            rows[count], count = entries[slot_of(key, keys)] + 1, count + 1
        offsets[form + 1] = count
