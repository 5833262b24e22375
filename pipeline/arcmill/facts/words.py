"""A batch's words as arrays, with what their language's lists say of each.

Words go by their row in the batch, and -1 is none. Every array has one more entry than there are
words, for none, so a rule can follow any link without a check.
"""

import re
from collections.abc import Callable
from functools import cache, cached_property, lru_cache
from typing import Any, get_args

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import regex
from numpy.typing import NDArray

from arcmill.arrays import Flags, Offsets, kernel, offsets_of
from arcmill.languages.grammar import Modality, grammar_of
from arcmill.trees.columns import strings_of
from arcmill.trees.sentences import Sentences, word_edges

MODALITIES: tuple[str, ...] = get_args(Modality)
Modalities = NDArray[np.int8]
Bytes = NDArray[np.uint8]


class Lexicon:
    """A language's lists by the number of each entry. The last number is for any other word."""

    def __init__(self, language: str) -> None:
        grammar = grammar_of(language)
        self.settings = own = grammar.facts
        lists = {name: words for name, words in own if isinstance(words, frozenset)}
        lists["subject_control"] = grammar.graphs.subject_control
        lists["circumstances"] = grammar.graphs.circumstances or frozenset()
        self.gapped = grammar.graphs.circumstances is not None
        tables = {"governors": own.governors, "adverbs": own.adverbs, "markers": own.markers}
        entries = set[str]().union(
            *lists.values(), *(w for t in tables.values() for w in t.values())
        )
        pairs = sorted(entry.split("_") for entry in entries if entry.count("_") == 1)
        numbers = {entry: n for n, entry in enumerate(sorted(entries.union(*pairs)))}
        self.entries, self.other = pa.array(list(numbers), pa.string()), len(numbers)
        self.pair_keys = pa.array(
            [numbers[one] * (self.other + 1) + numbers[two] for one, two in pairs], pa.int64()
        )
        self.pair_entries = np.array([*(numbers["_".join(pair)] for pair in pairs), -1], np.int64)
        self.bit = {name: n for n, name in enumerate(lists)}
        self.bits = np.zeros(self.other + 1, np.int64)
        for name, words in lists.items():
            self.bits[[numbers[word] for word in words]] |= 1 << self.bit[name]
        self.modalities = {name: np.zeros(self.other + 1, np.int8) for name in tables}
        for name, table in tables.items():
            for modality, words in table.items():
                self.modalities[name][[numbers[w] for w in words]] = MODALITIES.index(modality)

    def find(self, strings: pa.Array) -> Offsets:
        plain = pc.replace_substring(pc.utf8_lower(strings), " ", "_")
        return _numbers(pc.index_in(plain, self.entries), self.other)


lexicon_of = cache(Lexicon)


def _numbers(column: pa.Array, null: int) -> Offsets:
    """With `null` for none too."""
    found = np.empty(len(column) + 1, np.int64)
    found[:-1], found[-1] = (column.fill_null(null) if column.null_count else column), null
    return found


class Strings:
    """A column as numbers into its distinct `values`. The last of those is null, and for none."""

    def __init__(self, trees: Sentences, name: str) -> None:
        column = trees.words.get(name, pa.nulls(trees.word_count, pa.string()))
        if pa.types.is_dictionary(column.type) and len(column.dictionary) > max(len(column), 1000):
            column = column.cast(pa.string())
        column = column.dictionary_encode()
        values = column.dictionary.cast(pa.string())
        self.values = pa.concat_arrays([values, pa.nulls(1, pa.string())])
        self.ids = _numbers(column.indices, len(values))

    def take(self, rows: Offsets) -> pa.Array:
        return self.values.take(self.ids[rows])

    def replace(self, rows: Offsets, values: pa.Array) -> None:
        self.ids[rows] = len(self.values) + np.arange(len(rows))
        self.values = pa.concat_arrays([self.values, values])


class _Tags:
    """A column of few distinct values."""

    def __init__(self, trees: Sentences, name: str, test: "_Test") -> None:
        strings = Strings(trees, name)
        self._matching, self._ids = _matching(test, tuple(strings_of(strings.values))), strings.ids
        self._small = self._ids.astype(np.uint8 if len(strings.values) <= 256 else np.int32)
        self._found: dict[str, Flags] = {}

    def matches(self, pattern: str) -> Flags:
        if pattern not in self._found:
            passes, numbers = self._matching(pattern)
            # A few comparisons are faster than one look-up.
            if 0 < len(numbers) <= 12:
                found = self._small == numbers[0]
                for number in numbers[1:]:
                    found |= self._small == number
            else:
                found = passes.take(self._ids) if numbers else np.zeros(len(self._ids), np.bool_)
            self._found[pattern] = found
        return self._found[pattern]


# From a pattern to what says whether a value matches it.
_Test = Callable[[str], Callable[[str], Any]]


def _is_relation(relations: str) -> Callable[[str], bool]:
    starts = tuple(f"{name}:" for name in relations.split("|"))
    return lambda value: f"{value}:".startswith(starts) or f"{value}$:" in starts


def _is_tag(tags: str) -> Callable[[str], bool]:
    return tags.split("|").__contains__


def _has_feature(pattern: str) -> Callable[[str], Any]:
    return re.compile(pattern).search


@lru_cache(64)
def _matching(
    test: _Test, values: tuple[str | None, ...]
) -> Callable[[str], tuple[Flags, list[int]]]:
    """A model's tags are the same in every batch."""

    @cache
    def matching(pattern: str) -> tuple[Flags, list[int]]:
        matches = test(pattern)
        passes = np.array([bool(value and matches(value)) for value in values], np.bool_)
        return passes, passes.nonzero()[0].tolist()

    return matching


_compiled = cache(regex.compile)


class Words:
    def __init__(self, trees: Sentences, lexicon: Lexicon) -> None:
        self.trees, self.lexicon, self.count = trees, lexicon, trees.word_count
        self.rows = np.append(np.arange(self.count), -1)
        self.head = np.append(trees.head_rows, -1)
        self.sentence = np.append(trees.sentence_of_word, -1)
        self.first: Flags = np.zeros(self.count + 1, np.bool_)
        self.first[trees.offsets] = True
        self.last: Flags = np.append(self.first[1:], True)
        self._lengths = np.append(trees.lengths, 1)
        self._deprel = _Tags(trees, "deprel", _is_relation)
        self._upos, self._feats = _Tags(trees, "upos", _is_tag), _Tags(trees, "feats", _has_feature)
        self.forms, self.lemmas = Strings(trees, "form"), Strings(trees, "lemma")
        lacking = np.array(self.lemmas.values.is_null()).take(self.lemmas.ids[:-1]).nonzero()[0]
        self.lemmas.replace(lacking, self.forms.take(lacking))
        self.punctuation = self.related("punct")
        given = trees.words.get("confidence", pa.nulls(self.count)).cast(pa.float32())
        # NaN for annotated trees.
        self.confidence = np.append(given, np.nan).astype(np.float32)
        self._look_up()

    def related(self, relations: str) -> Flags:
        """`a|b` takes in subtypes, and `a$` does not. Do not write to the result."""
        return self._deprel.matches(relations)

    def tagged(self, tags: str) -> Flags:
        return self._upos.matches(tags)

    def featured(self, pattern: str) -> Flags:
        return self._feats.matches(pattern)

    def listed(self, name: str) -> Flags:
        plane, bit = divmod(self.lexicon.bit[name], 8)
        found: Flags = self._bits[plane] & (1 << bit) != 0
        return found

    def modality(self, table: str) -> Modalities:
        values, found = self.lexicon.modalities[table], np.zeros(self.count + 1, np.int8)
        by_form = values.take(self._by_form)
        found[self._known] = np.where(by_form > 0, by_form, values.take(self._by_lemma))
        return found

    def spelled(self, pattern: str, among: Flags) -> Flags:
        """Whether each of these words has a form that matches."""
        rows, found = np.flatnonzero(among[:-1]), np.zeros(self.count + 1, np.bool_)
        ids, passes = self.forms.ids[rows], np.zeros(len(self.forms.values), np.bool_)
        passes[ids] = True
        used, search = passes.nonzero()[0], _compiled(pattern).search
        passes[used] = [
            bool(search(form or "")) for form in strings_of(self.forms.values.take(used))
        ]
        found[rows] = passes[ids]
        return found

    def before(self, among: Flags) -> Flags:
        """Whether the word before each, in its sentence, is among these."""
        found = ~self.first
        found[1:] &= among[:-1]
        return found

    def after(self, among: Flags) -> Flags:
        found = ~self.last
        found[:-1] &= among[1:]
        return found

    def has(self, among: Flags, heads: Offsets | None = None) -> Flags:
        """Whether each word has a dependent among these."""
        found = np.zeros(self.count + 1, np.bool_)
        found[(self.head if heads is None else heads).take(among.nonzero()[0])] = True
        found[-1] = False
        return found

    def has_several(self, among: Flags) -> Flags:
        heads = np.sort(self.head[among.nonzero()[0]])
        found = np.zeros(self.count + 1, np.bool_)
        found[heads[1:][heads[1:] == heads[:-1]]] = True
        found[-1] = False
        return found

    def child(self, among: Flags, *, last: bool = False) -> Offsets:
        """Each word's first dependent among these, or its last."""
        found = np.empty_like(self.head)
        _child(self.head, among.nonzero()[0], last, found)
        return found

    def reach(self, among: Flags, low: Offsets, high: Offsets) -> tuple[Offsets, Offsets]:
        """The first and last word of each word with the extents of its dependents among these."""
        found = self.rows.copy(), self.rows.copy()
        _reach(self.head, among.nonzero()[0], low, high, *found)
        return found

    def in_sentence(self, among: Flags) -> Flags:
        """Whether each word's sentence holds one of these."""
        found = np.zeros(len(self.trees) + 1, np.bool_)
        found[self.sentence[among.nonzero()[0]]] = True
        return np.repeat(found, self._lengths)

    def climb(self, through: Flags, heads: Offsets | None = None) -> Offsets:
        """For each word, the first from itself upwards that is not among these, or the root."""
        found: Offsets = _climb(self.head if heads is None else heads, through)
        return found

    def extents(self, through: Flags) -> tuple[Offsets, Offsets]:
        """The first and last word that each word reaches downwards through these."""
        return _extents(self.head, through, ~(self.tagged("PUNCT") & self.punctuation))

    def _look_up(self) -> None:
        lexicon, other = self.lexicon, self.lexicon.other
        by_form, by_lemma = (lexicon.find(s.values).take(s.ids) for s in (self.forms, self.lemmas))
        self._join_particles(by_form, by_lemma)
        # Both words of a listed pair take its entry.
        known = (by_form < other) | (by_lemma < other)
        rows = np.flatnonzero(known[:-1] & known[1:])
        rows = rows[self.sentence[rows] == self.sentence[rows + 1]]
        pairs = np.full(len(rows), -1)
        for one, two in ((by_lemma, by_lemma), (by_lemma, by_form), (by_form, by_form)):
            keys = one[rows] * (other + 1) + two[rows + 1]
            found = lexicon.pair_entries[_numbers(pc.index_in(keys, lexicon.pair_keys), -1)[:-1]]
            pairs = np.where(found < 0, pairs, found)
        rows, pairs = rows[pairs >= 0], pairs[pairs >= 0]
        for step in (1, 0):
            by_form[rows + step] = by_lemma[rows + step] = pairs
        self._known = known.nonzero()[0]
        self._by_form, self._by_lemma = by_form[self._known], by_lemma[self._known]
        bits = np.zeros(self.count + 1, "<i8")
        bits[self._known] = lexicon.bits.take(self._by_form) | lexicon.bits.take(self._by_lemma)
        # A row of bytes for each eight lists.
        self._bits = bits.view(np.uint8).reshape(-1, 8).T.copy()

    def _join_particles(self, by_form: Offsets, by_lemma: Offsets) -> None:
        """A verb's lemma takes in its particle, and is looked up so."""
        self.particles = self.related("compound:prt") & self.tagged("VERB")[self.head]
        if joins := self.lexicon.settings.joins_particles:
            alone = self.tagged("ADP") & ~self.has(self.rows >= 0) & (self.rows > self.head)
            closes = self.after(self.tagged("PUNCT|CCONJ")) & self.tagged("VERB")[self.head]
            self.particles = self.particles | alone & closes
        self.particle = self.child(self.particles)
        verbs = np.flatnonzero(self.particle >= 0)
        verb, particle = self.lemmas.take(verbs), self.forms.take(self.particle[verbs])
        parts = (
            (pc.utf8_lower(particle), verb, "") if joins else (verb, pc.utf8_lower(particle), " ")
        )
        joined = pc.binary_join_element_wise(*parts)
        self.lemmas.replace(verbs, joined)
        by_form[verbs] = by_lemma[verbs] = self.lexicon.find(joined)[:-1]

    @cached_property
    def spans(self) -> tuple[Offsets, Offsets]:
        """Each word's own offsets in its document."""
        trees = self.trees
        given = (trees.words[name].to_numpy() for name in ("start_char", "end_char"))
        starts, ends = word_edges(trees, *given)
        return np.append(starts, 0), np.append(ends, 0)

    @cached_property
    def text(self) -> tuple[Bytes, Offsets, Offsets]:
        """The sentences as UTF-8, with a space where the text has a gap, and each word's bytes."""
        info = self.trees.info
        texts, starts = info["text"].cast(pa.string()), info["start_char"].to_numpy()
        lengths = pc.utf8_length(texts).to_numpy()
        gaps = np.append(starts[1:] != starts[:-1] + lengths[:-1], True)
        data = utf8(pc.binary_join_element_wise(texts, pc.if_else(gaps, " ", ""), ""))[0].copy()
        shift = np.append(offsets_of(lengths + gaps)[:-1] - starts, 0)[self.sentence]
        first, end = (edge + shift for edge in self.spans)
        _to_bytes(data, np.empty(len(data) + 1, np.int64), first, end)
        return data, first, end

    def cut(self, low: Offsets, high: Offsets) -> pa.Array:
        """The text from each word of `low` to that of `high`, or null for none."""
        data, starts, ends = self.text
        texts = spell(data, starts[low], ends[high], np.arange(len(low) + 1), low >= 0)
        # A word that its token does not spell has only its form.
        return pc.if_else(low == high, self.forms.take(np.where(low == high, low, -1)), texts)


def take(column: pa.Array, rows: Offsets) -> pa.Array:
    return column.take(nullable(rows, rows))


def nullable(values: NDArray[Any], rows: Offsets) -> pa.Array:
    """Null where `rows` has none."""
    valid = pa.py_buffer(np.packbits(rows >= 0, bitorder="little"))
    buffers = [valid, pa.py_buffer(np.ascontiguousarray(values))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(rows), buffers)


def utf8(strings: pa.Array) -> tuple[Bytes, Offsets]:
    """The bytes of plain strings, and where each starts."""
    offsets = offsets_of(pc.binary_length(strings).fill_null(0).to_numpy())
    whole = pa.concat_arrays([strings.fill_null("")])
    return np.frombuffer(whole.buffers()[2] or b"", np.uint8, offsets[-1]), offsets


def spell(
    data: Bytes, starts: Offsets, ends: Offsets, groups: Offsets, valid: Flags, gap: str = " "
) -> pa.Array:
    """A string for each group of pieces of `data`, with `gap` between those that do not touch."""
    between = np.frombuffer(gap.encode(), np.uint8)
    out = np.empty(int(np.maximum(ends - starts, 0).sum()) + len(between) * len(starts), np.uint8)
    offsets = np.zeros(len(groups), np.int64)
    _spell(data, starts, ends, groups, between, out, offsets)
    buffers = map(pa.py_buffer, (np.packbits(valid, bitorder="little"), offsets, out))
    return pa.Array.from_buffers(pa.large_string(), len(valid), list(buffers)).cast(pa.string())


@kernel
def _spell(
    data: Bytes,
    starts: Offsets,
    ends: Offsets,
    groups: Offsets,
    gap: Bytes,
    out: Bytes,
    offsets: Offsets,
) -> None:
    size = 0
    for group in range(len(groups) - 1):
        low = high = -1
        for piece in range(groups[group], groups[group + 1]):
            start, end = starts[piece], ends[piece]
            if low <= start <= high:
                start, end = high, max(end, high)
            else:
                low = start
                if high >= 0:
                    for byte in gap:
                        out[size] = byte
                        size += 1
            high = end
            source, target = data[start:end], out[size:]
            for at in range(len(source)):
                target[at] = source[at]
            size += len(source)
        offsets[group + 1] = size


@kernel
def _to_bytes(data: Bytes, at: Offsets, starts: Offsets, ends: Offsets) -> None:
    """From characters of the UTF-8 to its bytes. `at` is scratch."""
    count = 0
    for place in range(len(data)):
        at[count] = place
        count += data[place] & 0xC0 != 0x80
    at[count] = len(data)
    for word in range(len(starts)):
        starts[word] = at[max(min(starts[word], count), 0)]
        ends[word] = at[max(min(ends[word], count), 0)]


@kernel
def _child(heads: Offsets, rows: Offsets, last: bool, found: Offsets) -> None:
    for word in range(len(found)):
        found[word] = -1
    for place in range(len(rows)):
        row = rows[place if last else len(rows) - 1 - place]
        found[heads[row]] = row
    found[-1] = -1


@kernel
def _reach(
    heads: Offsets, rows: Offsets, lows: Offsets, highs: Offsets, low: Offsets, high: Offsets
) -> None:
    for row in rows:
        top = heads[row]
        low[top], high[top] = min(low[top], lows[row]), max(high[top], highs[row])
    low[-1] = high[-1] = -1


@kernel
def _climb(heads: Offsets, through: Flags) -> Offsets:
    found = np.empty_like(heads)
    found[-1] = -1
    for word in range(len(heads) - 1):
        top = word
        while through[top] and heads[top] >= 0:
            top = heads[top]
        found[word] = top
    return found


@kernel
def _extents(heads: Offsets, through: Flags, counted: Flags) -> tuple[Offsets, Offsets]:
    low, high = np.empty_like(heads), np.empty_like(heads)
    for word in range(len(heads)):
        low[word] = high[word] = word
    low[-1] = high[-1] = -1
    for word in range(len(heads) - 1):
        top = word
        while counted[word] and through[top] and heads[top] >= 0:
            top = heads[top]
            low[top], high[top] = min(low[top], word), max(high[top], word)
    return low, high
