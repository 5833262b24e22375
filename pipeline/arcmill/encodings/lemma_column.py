"""From the network's likeliest edit scripts to a column of lemmas.

Most words are their own lemma but for case, and never reach Python. The others are worked out once
for each distinct word and remembered.
"""

import re
import weakref
from collections.abc import Sequence
from functools import lru_cache, partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from arcmill.arrays import Flags, Ids
from arcmill.caches import cache_of
from arcmill.encodings.labels import Labels
from arcmill.encodings.lemma_rules import LemmaRules
from arcmill.encodings.lemmas import NO_EDIT, Lemmatizer, listed_lemma, with_case
from arcmill.encodings.word_list import WordList
from arcmill.languages.grammar import LemmaRule
from arcmill.string_table import utf8_bytes
from arcmill.trees.columns import strings_of

_REMEMBERED, _BYTES_A_LEMMA = 1 << 16, 400
_LOWER, _KEEP, _OTHER = range(3)
_PLAIN = {with_case("lower", NO_EDIT): _LOWER, with_case("keep", NO_EDIT): _KEEP}
_SIGNS = np.isin(np.arange(256), list(b"#@./"))
_ADDRESS = re.compile(
    r"[#@]\w|[a-z][-+a-z0-9]*://|www\.\w|[^@]+@[^@]+\.\w"
    r"|[-\w.]+\.(?:(?:com|org|net|edu|gov|info|io)$|[a-z]{2,6}/)",
    re.IGNORECASE,
)


class LemmaColumn:
    def __init__(
        self,
        scripts: Sequence[str],
        check: Lemmatizer,
        listed: WordList | None,
        rules: Sequence[LemmaRule] = (),
    ) -> None:
        self._rules = LemmaRules(rules, listed) if rules and listed else None
        self._scripts, self._check, self._listed = scripts, check, listed
        self._kinds = np.array([_PLAIN.get(script, _OTHER) for script in scripts], np.int32)
        self._inflected = pa.array(listed.inflected if listed else [], pa.string())

    def __call__(
        self, forms: pa.DictionaryArray, likeliest: NDArray[Any], upos: pa.Array, feats: pa.Array
    ) -> pa.DictionaryArray:
        """`likeliest` is [words, some]: numbers of scripts, best first."""
        spellings, form = forms.dictionary.cast(pa.string()), forms.indices.to_numpy()
        lower = _lower_case(spellings)
        kinds = self._kinds.take(likeliest[:, 0])
        edited = kinds == _OTHER
        if listed := self._listed:
            paradigm, word_class = listed.paradigms_of(lower).take(form), self._classes(upos, feats)
            cells = paradigm * len(listed.classes) + word_class
            edited |= listed.must_change.take(cells)
        if self._rules:
            rule = self._rules.numbers(upos, feats)
            edited |= rule > 0
        if (addresses := _addresses(spellings)).any():
            verbatim = addresses.take(form)
            kinds[verbatim], edited[verbatim] = _KEEP, False
        rows = np.flatnonzero(edited)
        # All that decides a lemma: the form, the best script, and what the word list needs.
        facts = [form[rows], likeliest[rows, 0]]
        if listed:
            rivals = np.where(listed.has_choice.take(cells[rows]), likeliest[rows].T, facts[1])
            own_rule = rule[rows] if self._rules else np.zeros_like(rows)
            facts += [*rivals[1:], own_rule, paradigm[rows], word_class[rows]]
        table = np.stack(facts, axis=1).astype(np.int32)
        distinct = _as_bytes(table).dictionary_encode()
        table = np.frombuffer(distinct.dictionary.buffers()[1] or b"", np.int32)
        table = table[: len(distinct.dictionary) * len(facts)].reshape(-1, len(facts))
        keys = map(strings_of, (spellings.take(table[:, 0]), _as_bytes(table[:, 1:])))
        with cache_of(self, lambda: _Lemmas(self)) as remembered:
            worked_out = pa.array(list(map(remembered.lemma, *keys)), pa.string())

        places = form + kinds * len(spellings)
        places[rows] = 2 * len(spellings) + distinct.indices.to_numpy()
        return _each_once(pa.concat_arrays([lower, spellings, worked_out]), places)

    def _classes(self, upos: pa.Array, feats: pa.Array) -> Ids:
        assert self._listed
        tags, classes = Labels.from_arrow(upos), self._listed.classes
        numbers = [classes.index(tag) if tag in classes else 0 for tag in tags.names]
        found: Ids = np.array(numbers, np.int32).take(tags.ids) + _is_in(feats, self._inflected)
        return found

    def _work_out(self, form: str, facts: bytes) -> str | None:
        numbers = memoryview(facts).cast("i")
        if not self._listed:
            return self._check(form, self._scripts[numbers[0]])
        rule, paradigm, word_class = numbers[-3:]
        if edits := self._listed.paradigms[paradigm].get(self._listed.classes[word_class]):
            lemma = listed_lemma(form, [self._scripts[number] for number in numbers[:-3]], edits)
        else:
            lemma = self._check(form, self._scripts[numbers[0]])
        if rule and lemma and self._rules:
            return self._rules(form, lemma, rule, is_listed=paradigm > 0)
        return lemma


class _Lemmas:
    def __init__(self, column: LemmaColumn) -> None:
        weak: Any = weakref.proxy(column)
        self.lemma = lru_cache(_REMEMBERED)(partial(LemmaColumn._work_out, weak))

    @property
    def nbytes(self) -> int:
        return self.lemma.cache_info().currsize * _BYTES_A_LEMMA


def _addresses(forms: pa.Array) -> Flags:
    """Which are URLs, e-mail addresses, hashtags or mentions. Only those with a sign are read."""
    utf8, offsets = utf8_bytes(forms)
    signs = np.flatnonzero(_SIGNS.take(utf8[:-1]))
    rows = np.searchsorted(offsets, signs, "right") - 1
    rows = np.unique(rows[signs + 1 < offsets[rows + 1]])
    found = np.zeros(len(forms), np.bool_)
    if len(rows):
        found[rows] = [bool(_ADDRESS.match(form)) for form in strings_of(forms.take(rows))]
    return found


def _lower_case(forms: pa.Array) -> pa.Array:
    """As `str.lower`, which differs from Arrow's for a final sigma and a dotted I."""
    lower, wide = pc.ascii_lower(forms), pc.invert(pc.string_is_ascii(forms))
    others = list(map(str.lower, strings_of(forms.filter(wide))))
    return pc.replace_with_mask(lower, wide, pa.array(others, pa.string())) if others else lower


def _as_bytes(table: Ids) -> pa.Array:
    buffers = [None, pa.py_buffer(np.ascontiguousarray(table))]
    return pa.Array.from_buffers(pa.binary(table.shape[1] * table.itemsize), len(table), buffers)


def _is_in(column: pa.Array, values: pa.Array) -> Flags:
    column = column.dictionary_encode()
    flags = np.append(pc.is_in(column.dictionary.cast(pa.string()), values), False)
    found: Flags = flags.take(column.indices.fill_null(len(flags) - 1).to_numpy())
    return found


def _each_once(values: pa.Array, places: NDArray[Any]) -> pa.DictionaryArray:
    """`values.take(places)`, with a dictionary that holds each value in use once."""
    used = np.zeros(len(values), np.bool_)
    used[places] = True
    encoded, numbers = values.filter(used).dictionary_encode(), np.zeros(len(values), np.int32)
    numbers[used] = encoded.indices.to_numpy()
    return pa.DictionaryArray.from_arrays(numbers.take(places), encoded.dictionary, safe=False)
