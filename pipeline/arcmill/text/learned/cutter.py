"""Cuts chunks, the runs between blanks, into tokens and words. Each distinct one is cut once."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from arcmill.arrays import Flags, Ids, Offsets, kernel, offsets_of, ranges
from arcmill.caches import cache_of
from arcmill.text.documents.characters import Codes, distinct_runs, to_text
from arcmill.text.documents.cleaning import CleanText
from arcmill.text.learned.edits import PLAIN_EDITS, Edit, spell_out
from arcmill.text.learned.features import character_keys, chunk_contexts
from arcmill.text.learned.labeler import Labeler
from arcmill.trees.distinct_spans import DistinctSpans, with_room

Labels = NDArray[np.uint8]

# A code point leaves its top byte free, which lets a character and its label be hashed as one.
LABEL_SHIFT = 24
# The chunks are all forgotten once there are this many, or they have this many characters.
_CACHED_CHUNKS, _CACHED_CHARACTERS = 1 << 18, 1 << 21
_CACHED_TOKENS = 1 << 13
_LONGEST_MULTIWORD = 40
_CHARACTERS_AT_A_TIME = 1 << 11
_PLAIN_LABELS = len(PLAIN_EDITS)


class CutText(NamedTuple):
    """The tokens of a text."""

    starts: Offsets
    ends: Offsets
    # Which tokens have several words, and a list of those for each.
    multiword: Offsets
    words: pa.Array


def with_labels(codes: Codes, labels: NDArray[Any]) -> Codes:
    labelled: Codes = np.bitwise_or(codes, labels.astype(np.uint32) << LABEL_SHIFT)
    return labelled


def with_contexts(text: CleanText, paragraphs: Flags) -> Codes:
    """The characters, where the one after each chunk is its context."""
    codes = np.append(text.codes, np.uint32(0))
    codes[text.chunk_ends] = chunk_contexts(codes, text.chunk_starts, text.chunk_ends, paragraphs)
    return codes


def group_of_row(offsets: Offsets) -> Offsets:
    return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))


class _Chunks:
    """The distinct chunks so far, with their labels."""

    def __init__(self) -> None:
        self._forget()

    def _forget(self) -> None:
        self.spans = DistinctSpans(np.uint32)
        # An index into `edits` for each character of the first `_labelled` chunks.
        self.labels, self._labelled = np.zeros(0, np.uint8), 0
        # Most chunks are one plain word, and their labels need no second look.
        self.whole = np.zeros(0, np.bool_)

    @property
    def nbytes(self) -> int:
        return self.spans.nbytes + self.labels.nbytes + self.whole.nbytes

    def add(self, network: Labeler, text: CleanText, paragraphs: Flags) -> Ids:
        """Each chunk's number in the cache, which then has its labels."""
        if len(self.spans) > _CACHED_CHUNKS or len(self.spans.values) > _CACHED_CHARACTERS:
            self._forget()
        codes = with_contexts(text, paragraphs)
        chunks = self.spans.add(codes, text.chunk_starts, text.chunk_ends + 1)
        codes, offsets = self.spans.values, self.spans.offsets[self._labelled :]
        if len(codes) > len(self.labels):
            self.labels = with_room(self.labels[: offsets[0]], len(codes))
        if len(self.spans) > len(self.whole):
            self.whole = with_room(self.whole[: self._labelled], len(self.spans))
        parts = np.flatnonzero(np.diff(offsets[:-1] // _CHARACTERS_AT_A_TIME, prepend=-1))
        for first, last in pairwise([*parts.tolist(), len(offsets) - 1]):
            span, own = slice(offsets[first], offsets[last]), offsets[first : last + 1]
            keys = character_keys(codes[span], own - own[0])
            self.labels[span] = network.scores(keys, group_of_row(own)).argmax(1)
        new, firsts = self.labels[offsets[0] : offsets[-1]], offsets - offsets[0]
        changes = new > 0
        changes[firsts[:-1]] = new[firsts[:-1]] >= _PLAIN_LABELS
        changes[firsts[1:] - 1] = False
        whole = ~np.logical_or.reduceat(changes, firsts[:-1])
        self.whole[self._labelled : len(self.spans)], self._labelled = whole, len(self.spans)
        return chunks


class Cutter:
    def __init__(self, network: Labeler, edits: Sequence[Edit]) -> None:
        self.network, self.edits = network, tuple(edits)
        self._starts_token = np.array([edit.starts_token for edit in edits])
        self._words = lru_cache(_CACHED_TOKENS)(self._spell_out)

    def cut(self, text: CleanText, paragraphs: Flags) -> CutText:
        with cache_of(self, _Chunks) as known:
            return self._cut(text, known, known.add(self.network, text, paragraphs))

    def _cut(self, text: CleanText, known: _Chunks, chunks: Ids) -> CutText:
        tokens = np.empty((3, len(text.codes) + 1), np.int64)
        count, edited = _split(
            (chunks, text.chunk_starts, text.chunk_ends, text.glued),
            (known.whole, known.spans.offsets, known.labels, self._starts_token),
            tokens,
        )
        starts, ends, rows = tokens[0, :count], tokens[1, :count], tokens[2, :edited]

        # An edited token's characters, and their labels, are those of its chunk in the cache.
        rows = rows[ends[rows] - starts[rows] <= _LONGEST_MULTIWORD]
        chunk = np.searchsorted(text.chunk_starts, starts[rows], "right") - 1
        firsts = known.spans.offsets[chunks[chunk]] + starts[rows] - text.chunk_starts[chunk]
        lengths = ends[rows] - starts[rows]
        places = ranges(firsts, lengths)
        labelled = with_labels(known.spans.values[places], known.labels[places])
        distinct, which = distinct_runs(labelled, offsets_of(lengths))
        words = list(map(self._words, distinct))
        several = np.array([len(found) > 1 for found in words], np.bool_)[which]
        lists = pa.array(words, pa.list_(pa.string())).take(which[several])
        return CutText(starts, ends, rows[several], lists)

    def _spell_out(self, labelled: bytes) -> list[str]:
        values = np.frombuffer(labelled, np.uint32)
        token = to_text(values & np.uint32((1 << LABEL_SHIFT) - 1))
        return spell_out(token, [self.edits[label] for label in (values >> LABEL_SHIFT).tolist()])


@kernel
def _split(
    text: tuple[Ids, Offsets, Offsets, Flags],
    cache: tuple[Flags, Offsets, Labels, Flags],
    tokens: Offsets,
) -> tuple[int, int]:
    """Fill in the tokens' starts, their ends, and which have edits. Gives the two counts."""
    chunks, chunk_starts, chunk_ends, glued = text
    whole, offsets, labels, starts_token = cache
    count = edited = 0
    for chunk in range(len(chunks)):
        start, end = chunk_starts[chunk], chunk_ends[chunk]
        tokens[0, count] = start
        if not whole[chunks[chunk]]:
            first = offsets[chunks[chunk]]
            for step in range(end - start):
                label = labels[np.uint64(first + step)]
                if label and step and starts_token[label] and not glued[start + step]:
                    tokens[1, count] = tokens[0, count + 1] = start + step
                    count += 1
                if label >= _PLAIN_LABELS and not (edited and tokens[2, edited - 1] == count):
                    tokens[2, edited] = count
                    edited += 1
        tokens[1, count] = end
        count += 1
    return count, edited
