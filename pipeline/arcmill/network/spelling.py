"""The features of a word's spelling."""

import unicodedata
from itertools import groupby

from arcmill.network.config import SpellingConfig

# Treebanks often have only one of the ways in which people type a quote, a dash or a digit.
_PLAIN = str.maketrans("‘’“”„–—123456789", '\'\'"""--000000000')
_SHAPE_RUNS = 5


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
    # Most new words are these two, and this is on the path of every new word.
    if written.isascii() and written.isalpha() and written[1:].islower():
        return "Ll" if written[0].islower() else "LuLl"
    runs = [category for category, _ in groupby(map(unicodedata.category, written))]
    return "".join(runs[:_SHAPE_RUNS])
