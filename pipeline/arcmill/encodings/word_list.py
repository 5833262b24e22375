"""A model's list of real words, each with the lemmas that it can have.

Words that take the same edits share a paradigm, which keeps the file small. A paradigm lists the
edits for each class of word: a part of speech, with `+` if its features mark the word as inflected.
"""

import gzip
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from arcmill.arrays import Flags, Ids, kernel
from arcmill.encodings.lemmas import NO_EDIT

WORD_LIST_FILE = "lexicon.json.gz"
INFLECTED = "+"
Paradigm = Mapping[str, Sequence[str]]
Hashes = NDArray[np.uint64]


@dataclass(frozen=True)
class WordList:
    # In lower case, a line each.
    forms: str
    paradigm_of_form: Sequence[int]
    # The first is empty, and stands for every form that is not listed.
    paradigms: Sequence[Paradigm]
    # The values of `feats` that mark a word as inflected.
    inflected: Sequence[str]

    @classmethod
    def load(cls, folder: Path) -> Self | None:
        if not (folder / WORD_LIST_FILE).is_file():
            return None
        stored = orjson.loads(gzip.decompress((folder / WORD_LIST_FILE).read_bytes()))
        return cls(**{name: stored[name] for name in cls.__dataclass_fields__})

    def save(self, folder: Path) -> None:
        stored = orjson.dumps({name: getattr(self, name) for name in self.__dataclass_fields__})
        (folder / WORD_LIST_FILE).write_bytes(gzip.compress(stored, mtime=0))

    @cached_property
    def classes(self) -> list[str]:
        """After the empty class of all other words, each part of speech and its inflected one."""
        tags = sorted({name.removesuffix(INFLECTED) for each in self.paradigms for name in each})
        return [tag + mark for tag in ("", *tags) for mark in ("", INFLECTED)]

    @cached_property
    def must_change(self) -> Flags:
        """[paradigms, classes]: where a form cannot be its own lemma."""
        rows = [[NO_EDIT not in p.get(c, (NO_EDIT,)) for c in self.classes] for p in self.paradigms]
        return np.array(rows, np.bool_)

    @cached_property
    def has_choice(self) -> Flags:
        """[paradigms, classes]: where it has several lemmas."""
        return np.array([[len(p.get(c, ())) > 1 for c in self.classes] for p in self.paradigms])

    def paradigms_of(self, forms: pa.Array) -> Ids:
        """For forms in lower case."""
        keys, paradigms = self._table
        found: Ids = paradigms[_slots(*_bytes_of(forms), keys, False)]
        return found

    @cached_property
    def _table(self) -> tuple[Hashes, Ids]:
        """Open addressing by a 64-bit hash, so that no form becomes a Python string."""
        forms = pc.split_pattern(pa.array([self.forms]), "\n").flatten()
        keys = np.zeros(1 << (2 * len(forms)).bit_length(), np.uint64)
        paradigms = np.zeros(len(keys), np.int32)
        paradigms[_slots(*_bytes_of(forms), keys, True)] = self.paradigm_of_form
        return keys, paradigms


def _bytes_of(forms: pa.Array) -> tuple[NDArray[np.int64], NDArray[np.uint8]]:
    forms = forms.cast(pa.large_string())
    _, offsets, data = forms.buffers()
    edges = np.frombuffer(offsets, np.int64)[forms.offset : forms.offset + len(forms) + 1]
    # Copies, since numba would compile the kernel again for read-only arrays.
    return edges.copy(), np.frombuffer(data or b"", np.uint8).copy()


@kernel
def _slots(edges: NDArray[np.int64], data: NDArray[np.uint8], keys: Hashes, add: bool) -> Ids:
    """Where each form is in `keys`, or the free slot where it would be. The hash is FNV-1a."""
    slots, mask = np.empty(len(edges) - 1, np.int32), np.uint64(len(keys) - 1)
    for form in range(len(slots)):
        key = np.uint64(0xCBF29CE484222325)
        for at in range(edges[form], edges[form + 1]):
            key = (key ^ np.uint64(data[at])) * np.uint64(0x100000001B3)
        slot = (key ^ (key >> np.uint64(32))) & mask
        while keys[slot] != 0 and keys[slot] != key:
            slot = (slot + np.uint64(1)) & mask
        if add:
            keys[slot] = key
        slots[form] = slot
    return slots
