"""Prepares sentences for a network: boundary symbols, distinct words and batches of like length."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arcmill.arrays import Offsets, offsets_of, ranges
from arcmill.trees.columns import distinct_rows, strings_of
from arcmill.trees.sentences import Sentences

# The start and end symbols. No word or label holds a line break, so none can be taken for them.
BOUNDARIES = ("\nstart", "\nend")


def with_boundaries(sentences: Sentences, columns: Iterable[str]) -> tuple[Sentences, Offsets]:
    """The string `columns` with a start and an end symbol a sentence, and the real words' rows."""
    offsets = offsets_of(sentences.lengths + 2)
    word_rows = ranges(offsets[:-1] + 1, sentences.lengths)
    source = np.zeros(offsets[-1], np.int64)
    source[offsets[1:] - 1] = 1
    source[word_rows] = 2 + np.arange(sentences.word_count)
    symbols = pa.array(BOUNDARIES, pa.large_string())
    words = {
        name: pa.concat_arrays([symbols, sentences.words[name].cast(symbols.type)]).take(source)
        for name in columns
    }
    return Sentences(offsets, words), word_rows


@dataclass(frozen=True)
class WordTypes:
    """The distinct words of a batch. Work that depends only on spelling is done once for each."""

    forms: list[str]
    tags: list[str | None]
    type_of_word: Offsets


@dataclass(frozen=True)
class DistinctWords:
    """`WordTypes` as Arrow arrays."""

    forms: pa.Array
    tags: pa.Array | None
    type_of_word: Offsets

    def as_types(self) -> WordTypes:
        tags = [] if self.tags is None else strings_of(self.tags)
        return WordTypes(strings_of(self.forms), tags, self.type_of_word)

    def types_at(self, places: Offsets) -> WordTypes:
        """The types at `places`, as a batch that holds each once."""
        tags = None if self.tags is None else self.tags.take(places)
        return DistinctWords(self.forms.take(places), tags, np.arange(len(places))).as_types()


def distinct_words(sentences: Sentences, tag_column: str | None, max_chars: int) -> DistinctWords:
    """Words are one type when their forms agree, and their tags too if the network reads tags."""
    forms = sentences.words["form"]
    # The segmenter has numbered them already.
    if (
        not tag_column
        and pa.types.is_dictionary(forms.type)
        and len(forms.dictionary) <= len(forms)
    ):
        capped = pc.utf8_slice_codeunits(forms.dictionary.cast(pa.large_string()), 0, max_chars)
        return DistinctWords(capped, None, np.array(forms.indices, np.int64))
    return _in_first_order(sentences, tag_column, max_chars)


def _in_first_order(sentences: Sentences, tag_column: str | None, max_chars: int) -> DistinctWords:
    names = ["form", tag_column] if tag_column else ["form"]
    (forms, *tags), type_of_word = distinct_rows([sentences.words[name] for name in names])
    capped = pc.utf8_slice_codeunits(forms, 0, max_chars)
    return DistinctWords(capped, tags[0] if tags else None, type_of_word)


def word_types(sentences: Sentences, tag_column: str | None, max_chars: int) -> WordTypes:
    return _in_first_order(sentences, tag_column, max_chars).as_types()


def cut_into_batches(
    order: Offsets, lengths: Offsets, words: int, shortest: float = 0
) -> list[Offsets]:
    """Cut `order`, which runs from long sentences to short, into batches.

    With its padding a batch holds about `words` words, and always at least one sentence. No
    sentence is shorter than `shortest` times the first of its batch.
    """
    batches, start = [], 0
    while start < len(order):
        size = max(words // int(lengths[order[start]]), 1)
        batch = order[start : start + size]
        batches.append(batch[lengths[batch] >= shortest * lengths[batch[0]]] if shortest else batch)
        start += len(batches[-1])
    return batches


def cut_unpadded(order: Offsets, lengths: Offsets, words: int) -> list[Offsets]:
    """Cut `order` into batches of about `words` words, for a network that needs no padding."""
    starts = offsets_of(lengths[order])[:-1]
    return np.split(order, np.flatnonzero(np.diff(starts // words)) + 1)


def longest_first(lengths: Offsets) -> Offsets:
    return np.argsort(-lengths, kind="stable")
