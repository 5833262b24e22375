"""The distinct words of a batch: whatever depends only on spelling is computed once for each."""

from array import array
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import repeat

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arcmill.arrays import Offsets, offsets_of
from arcmill.trees.columns import distinct_rows, strings_of
from arcmill.trees.sentences import Sentences

# Each cache of per-form work starts afresh past this many entries.
CACHED_FORMS = 1 << 17
# No run of ids has this length.
_UNSEEN = b"?"


@dataclass(frozen=True)
class WordTypes:
    forms: list[str]
    tags: list[str | None]
    type_of_word: Offsets


@dataclass(frozen=True)
class DistinctWords:
    """`WordTypes` while they are still in Arrow."""

    forms: pa.Array
    tags: pa.Array | None
    type_of_word: Offsets

    def as_types(self) -> WordTypes:
        tags = [] if self.tags is None else strings_of(self.tags)
        return WordTypes(strings_of(self.forms), tags, self.type_of_word)

    def types_at(self, places: Offsets) -> WordTypes:
        """Some of them, each as a word of its own."""
        tags = None if self.tags is None else self.tags.take(places)
        return DistinctWords(self.forms.take(places), tags, np.arange(len(places))).as_types()


def distinct_words(sentences: Sentences, tag_column: str | None, max_chars: int) -> DistinctWords:
    """Words are one type when their forms agree, and their tags too if the network reads tags."""
    names = ["form", tag_column] if tag_column else ["form"]
    (forms, *tags), type_of_word = distinct_rows([sentences.words[name] for name in names])
    capped = pc.utf8_slice_codeunits(forms, 0, max_chars)
    return DistinctWords(capped, tags[0] if tags else None, type_of_word)


def word_types(sentences: Sentences, tag_column: str | None, max_chars: int) -> WordTypes:
    return distinct_words(sentences, tag_column, max_chars).as_types()


class FormIds:
    """Maps forms to runs of ids, and remembers them."""

    def __init__(self, ids_of: Callable[[str], Sequence[int]]) -> None:
        self._ids_of = ids_of
        # As bytes, which join into an array with no step for each id.
        self._runs: dict[str, bytes] = {}

    def forget(self) -> None:
        self._runs.clear()

    def __call__(self, forms: Sequence[str]) -> tuple[Offsets, Offsets]:
        """All ids in a row, and the offsets of each form's."""
        known = self._runs
        if len(known) > CACHED_FORMS:
            known.clear()
        runs = list(map(known.get, forms, repeat(_UNSEEN)))
        sizes = np.fromiter(map(len, runs), np.int64, len(runs))
        for place in np.flatnonzero(sizes == len(_UNSEEN)).tolist():
            runs[place] = known[forms[place]] = array("i", self._ids_of(forms[place])).tobytes()
            sizes[place] = len(runs[place])
        ids = np.frombuffer(b"".join(runs), np.intc)
        return ids.astype(np.int64), offsets_of(sizes // ids.itemsize)
