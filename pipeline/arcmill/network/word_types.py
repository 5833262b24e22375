"""The distinct words of a batch: whatever depends only on spelling is computed once for each."""

from array import array
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import repeat

import numpy as np
import pyarrow.compute as pc

from arcmill.arrays import Offsets, offsets_of
from arcmill.trees.columns import distinct_rows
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


def word_types(sentences: Sentences, tag_column: str | None, max_chars: int) -> WordTypes:
    """Words are one type when their forms agree, and their tags too if the network reads tags."""
    names = ["form", tag_column] if tag_column else ["form"]
    (forms, *tags), type_of_word = distinct_rows([sentences.words[name] for name in names])
    capped = pc.utf8_slice_codeunits(forms, 0, max_chars).to_pylist()
    return WordTypes(capped, tags[0].to_pylist() if tags else [], type_of_word)


class FormIds:
    """Maps forms to runs of ids, and remembers them."""

    def __init__(self, ids_of: Callable[[str], Sequence[int]]) -> None:
        self._ids_of = ids_of
        # As bytes, which join into an array with no step for each id.
        self._runs: dict[str, bytes] = {}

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
