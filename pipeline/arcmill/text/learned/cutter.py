"""Cuts chunks, the runs between blanks, into tokens and words. Each distinct one is cut once."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import repeat
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from arcmill.arrays import Flags, Offsets, offsets_of, ranges
from arcmill.text.documents.characters import Codes, compose, distinct_runs, to_codes, to_text
from arcmill.text.documents.cleaning import CleanText
from arcmill.text.learned.edits import PLAIN_EDITS, Edit, spell_out
from arcmill.text.learned.features import character_keys, chunk_contexts
from arcmill.text.learned.labeler import Labeler

Labels = NDArray[np.uint8]

# A code point leaves its top byte free, which lets a character and its label be hashed as one.
LABEL_SHIFT = 24
_CACHED_CHUNKS, _CACHED_TOKENS = 1 << 17, 1 << 15
_LONGEST_CACHED = 40
_CHARACTERS_AT_A_TIME = 1 << 13


def with_labels(codes: Codes, labels: NDArray[Any]) -> Codes:
    labelled: Codes = np.bitwise_or(codes, labels.astype(np.uint32) << LABEL_SHIFT)
    return labelled


def chunks_with_context(text: CleanText, paragraphs: Flags) -> tuple[Codes, Offsets, Flags]:
    """The chunks end to end, each followed by its context; their offsets; their places in `text`.

    The places are flags for one character more than `text` has.
    """
    codes = np.append(text.codes, np.uint32(0))
    codes[text.chunk_ends] = chunk_contexts(codes, text.chunk_starts, text.chunk_ends, paragraphs)
    places = np.append(~text.blank, False)
    places[text.chunk_ends] = True
    return codes[places], offsets_of(text.chunk_ends - text.chunk_starts + 1), places


def cut_chunks(text: CleanText, begins: Flags) -> tuple[Offsets, Offsets]:
    """The starts and ends of the pieces of chunks. `begins` has a flag more than `text`."""
    opens, closes = begins.copy(), begins.copy()
    closes[text.chunk_starts] = False
    opens[text.chunk_starts] = closes[text.chunk_ends] = True
    return np.flatnonzero(opens), np.flatnonzero(closes)


def join_chunks(chunks: Sequence[bytes]) -> tuple[Codes, Offsets]:
    sizes = np.fromiter(map(len, chunks), np.int64, len(chunks))
    return np.frombuffer(b"".join(chunks), np.uint32), offsets_of(sizes // 4)


def group_of_row(offsets: Offsets) -> Offsets:
    return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))


class Cutter:
    def __init__(self, network: Labeler, edits: Sequence[Edit]) -> None:
        self.network, self.edits = network, tuple(edits)
        self._starts_token = np.array([edit.starts_token for edit in edits])
        self._cache: dict[bytes, bytes] = {}
        self._words = lru_cache(_CACHED_TOKENS)(self._spell_out)

    def label(self, text: CleanText, paragraphs: Flags) -> Labels:
        """An index into `edits` for each character."""
        codes, offsets, places = chunks_with_context(text, paragraphs)
        chunks, which = distinct_runs(codes, offsets)
        found = list(map(self._cache.get, chunks, repeat(b"")))
        unseen = [index for index, known in enumerate(found) if not known]
        if len(self._cache) + len(unseen) > _CACHED_CHUNKS:
            self._cache.clear()
        for index, new in zip(unseen, self._predict([chunks[i] for i in unseen]), strict=True):
            found[index] = new
            if len(new) <= _LONGEST_CACHED:
                self._cache[chunks[index]] = new

        starts = offsets_of(np.fromiter(map(len, found), np.int64, len(found)))
        labels = np.zeros(len(places), np.uint8)
        rows = ranges(starts[which], np.diff(offsets))
        labels[places] = np.frombuffer(b"".join(found), np.uint8)[rows]
        labels[text.chunk_ends] = 0
        return labels[:-1]

    def tokens(self, text: CleanText, labels: Labels) -> tuple[Offsets, Offsets]:
        """The start and the end of each token."""
        marked = np.flatnonzero(labels)
        begins = np.zeros(len(labels) + 1, np.bool_)
        begins[marked] = self._starts_token[labels[marked]] & ~text.glued[marked]
        return cut_chunks(text, begins)

    def multiword(
        self, text: CleanText, labels: Labels, starts: Offsets, ends: Offsets
    ) -> tuple[Offsets, pa.Array]:
        """Which tokens have several words, and a list of those for each."""
        edited = np.searchsorted(ends, np.flatnonzero(labels >= len(PLAIN_EDITS)), "right")
        edited = edited[np.diff(edited, prepend=-1) > 0]
        edited = edited[ends[edited] - starts[edited] <= _LONGEST_CACHED]
        lengths = ends[edited] - starts[edited]
        places = ranges(starts[edited], lengths)
        labelled = with_labels(text.codes[places], labels[places])
        distinct, which = distinct_runs(labelled, offsets_of(lengths))
        words = list(map(self._words, distinct))
        several = np.array([len(found) > 1 for found in words], np.bool_)[which]
        return edited[several], pa.array(words, pa.list_(pa.string())).take(which[several])

    def _predict(self, chunks: list[bytes]) -> list[bytes]:
        """Treebanks are in NFC, so a decomposed chunk gets the labels of its composed form."""
        composed = [compose(to_text(np.frombuffer(chunk, np.uint32))) for chunk in chunks]
        pairs = zip(chunks, composed, strict=True)
        found = self._run_network([to_codes(new[0]).tobytes() if new else c for c, new in pairs])
        for index, new in enumerate(composed):
            if new:
                labels = np.zeros(len(chunks[index]) // 4, np.uint8)
                labels[new[1]] = np.frombuffer(found[index], np.uint8)
                found[index] = labels.tobytes()
        return found

    def _run_network(self, chunks: list[bytes]) -> list[bytes]:
        codes, offsets = join_chunks(chunks)
        parts = np.flatnonzero(np.diff(offsets[:-1] // _CHARACTERS_AT_A_TIME, prepend=-1))
        labels = b""
        for first, last in zip(parts, [*parts[1:], len(chunks)], strict=False):
            own = offsets[first : last + 1]
            keys = character_keys(codes[own[0] : own[-1]], own - own[0])
            scores = self.network.scores(self.network.embed(keys), group_of_row(own))
            labels += scores.argmax(1).astype(np.uint8).tobytes()
        edges = offsets.tolist()
        return [labels[edges[index] : edges[index + 1]] for index in range(len(chunks))]

    def _spell_out(self, labelled: bytes) -> list[str]:
        values = np.frombuffer(labelled, np.uint32)
        token = to_text(values & np.uint32((1 << LABEL_SHIFT) - 1))
        if composed := compose(token):
            token, values = composed[0], values[composed[1]]
        return spell_out(token, [self.edits[label] for label in (values >> LABEL_SHIFT).tolist()])
