"""The distinct words of a batch: whatever depends only on spelling is computed once for each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain

import numpy as np
import pyarrow.compute as pc

from arcmill.arrays import Offsets, offsets_of
from arcmill.trees.columns import distinct_rows
from arcmill.trees.sentences import Sentences

# Each cache of per-form work forgets its oldest entries past this many.
CACHED_FORMS = 1 << 16


@dataclass(frozen=True)
class WordTypes:
    forms: list[str]
    tags: list[str | None]
    type_of_word: Offsets


def word_types(sentences: Sentences, tag_column: str | None, max_chars: int) -> WordTypes:
    """Words are one type when their forms agree, and their tags too if the network reads tags."""
    names = ["form", tag_column] if tag_column else ["form"]
    (forms, *tags), type_of_word = distinct_rows([sentences.words[name] for name in names])
    capped = pc.utf8_slice_codeunits(forms, 0, max_chars).to_pylist()
    return WordTypes(capped, tags[0].to_pylist() if tags else [], type_of_word)


class FormIds:
    """Maps forms to runs of ids, remembering the most recent ones."""

    def __init__(self, ids_of: Callable[[str], Sequence[int]]) -> None:
        self._ids_of = lru_cache(CACHED_FORMS)(ids_of)

    def __call__(self, forms: Sequence[str]) -> tuple[Offsets, Offsets]:
        """All ids in a row, and the offsets of each form's."""
        runs = list(map(self._ids_of, forms))
        offsets = offsets_of(np.fromiter(map(len, runs), np.int64, len(runs)))
        return np.fromiter(chain.from_iterable(runs), np.int64, offsets[-1]), offsets
