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

from arcmill.arrays import Flags, Ids
from arcmill.encodings.lemmas import NO_EDIT
from arcmill.string_table import StringTable, utf8_bytes

WORD_LIST_FILE = "lexicon.json.gz"
INFLECTED = "+"
Paradigm = Mapping[str, Sequence[str]]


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
        return self._table.get(*utf8_bytes(forms))

    @cached_property
    def _table(self) -> StringTable:
        """Built through Arrow, so that no form becomes a Python string."""
        forms = pc.split_pattern(pa.array([self.forms]), "\n").flatten()
        return StringTable.of(*utf8_bytes(forms), self.paradigm_of_form, default=0)
