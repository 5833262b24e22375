"""A model's list of real words, each with the lemmas that it can have.

Words that take the same edits share a paradigm, which keeps the file small. A paradigm lists the
edits for each class of word: a part of speech, with `+` if its features mark the word as inflected.
"""

import gzip
import hashlib
import re
from array import array
from bisect import bisect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from weakref import WeakValueDictionary

import numpy as np
import orjson
import pyarrow as pa
import pyarrow.compute as pc

from arcmill.arrays import Flags, Ids
from arcmill.encodings.lemmas import NO_EDIT, apply_edit
from arcmill.string_table import StringTable, utf8_bytes

WORD_LIST_FILE = "lexicon.json.gz"
INFLECTED = "+"
Paradigm = Mapping[str, Sequence[str]]
# In letters. Shorter parts of a compound are mostly found by chance.
_SHORTEST_FIRST, _SHORTEST_LAST, _LONGEST_LAST = 2, 4, 20
_BLOCK = 32


@dataclass(frozen=True)
class WordList:
    # In lower case, a line each, sorted.
    forms: str
    paradigm_of_form: Sequence[int]
    # The first is empty, and stands for every form that is not listed.
    paradigms: Sequence[Paradigm]
    # The values of `feats` that mark a word as inflected.
    inflected: Sequence[str]

    @classmethod
    def load(cls, folder: Path) -> "WordList | None":
        if not (folder / WORD_LIST_FILE).is_file():
            return None
        packed = (folder / WORD_LIST_FILE).read_bytes()
        key = folder, hashlib.sha256(packed).digest()
        if not (found := _LOADED.get(key)):
            stored = orjson.loads(gzip.decompress(packed))
            # Paradigms have most of their edits in common, and a worker may hold twenty lists.
            once = cache(lambda *edits: edits)
            paradigms = [{k: once(*v) for k, v in each.items()} for each in stored["paradigms"]]
            numbers = array("i", stored["paradigm_of_form"])
            _LOADED[key] = found = cls(stored["forms"], numbers, paradigms, stored["inflected"])
        return found

    def save(self, folder: Path) -> None:
        stored = orjson.dumps(
            {name: getattr(self, name) for name in self.__dataclass_fields__}, list
        )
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

    def lemmas(self, form: str, word_class: str) -> list[str]:
        """Of one form in lower case. One that is not listed has none."""
        edits = self.paradigms[self._paradigm_of(form)].get(word_class, ())
        return [form if edit == NO_EDIT else apply_edit(form, edit) for edit in edits]

    def last_part(self, form: str) -> int:
        """Where the longest listed word starts that ends a compound, or 0."""
        starts = range(
            max(len(form) - _LONGEST_LAST, _SHORTEST_FIRST), len(form) - _SHORTEST_LAST + 1
        )
        return next((start for start in starts if self._paradigm_of(form[start:])), 0)

    def _paradigm_of(self, form: str) -> int:
        """Searches one block of the sorted forms, which is quicker than a call of a kernel."""
        firsts, blocks = self._blocks
        block = max(bisect(firsts, form) - 1, 0)
        if (place := blocks[block].find(f"\n{form}\n")) < 0:
            return 0
        return self.paradigm_of_form[block * _BLOCK + blocks[block].count("\n", 0, place)]

    @cached_property
    def _blocks(self) -> tuple[list[str], list[str]]:
        blocks = re.findall(rf"(?:.*\n){{1,{_BLOCK}}}", self.forms + "\n")
        return [each.partition("\n")[0] for each in blocks], ["\n" + each for each in blocks]

    @cached_property
    def _table(self) -> StringTable:
        """Built through Arrow, so that no form becomes a Python string."""
        forms = pc.split_pattern(pa.array([self.forms.encode()]), "\n").flatten()
        return StringTable.of(*utf8_bytes(forms), self.paradigm_of_form, default=0, load=0.8)


# By the folder and the digest of the file, so that a model's segmenter and its lemmas share one.
_LOADED = WeakValueDictionary[tuple[Path, bytes], WordList]()
