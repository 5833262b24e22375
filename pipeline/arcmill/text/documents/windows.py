"""Walks a batch of documents in windows of bounded size.

A window holds whole short documents, or a stretch of one long document. Where the stretches fall
depends on that document alone, so its neighbours in the batch never change its words.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from arcmill.arrays import Offsets, offsets_of, ranges
from arcmill.text.documents.characters import Codes, slices, to_codes
from arcmill.text.documents.cleaning import PARAGRAPH_BREAK, SPACE, CleanText, clean
from arcmill.text.documents.cuts import Tokens

# Cuts this near the end of a stretch lack context, and are made again in the next one.
_MARGIN = 256


@dataclass(frozen=True)
class Window:
    """Characters, with the place of each in its document and in the batch's UTF-8."""

    codes: Codes
    chars: Offsets
    bytes: Offsets

    def byte_ends(self, ends: Offsets) -> Offsets:
        last = self.codes[ends - 1]
        after: Offsets = self.bytes[ends - 1] + 1 + (last > 0x7F) + (last > 0x7FF) + (last > 0xFFFF)
        return after


class Documents:
    """A batch of texts as one run of UTF-8."""

    def __init__(self, texts: pa.Array | pa.ChunkedArray) -> None:
        if isinstance(texts, pa.ChunkedArray):
            texts = texts.combine_chunks()
        texts = texts.cast(pa.large_string())
        texts = texts.fill_null("") if texts.null_count else texts
        lengths = pc.binary_length(texts).to_numpy()
        self.offsets = offsets_of(lengths)
        self._buffer = pa.py_buffer(b"")
        if lengths.any():
            _, offsets, buffer = texts.buffers()
            self._buffer = buffer.slice(np.frombuffer(offsets, np.int64)[texts.offset])
        self._utf8 = np.frombuffer(self._buffer, np.uint8)

    def slices(self, starts: Offsets, ends: Offsets) -> pa.Array:
        """The text between each pair of byte positions, which ascend."""
        return slices(self._buffer, starts, ends).view(pa.large_string()).cast(pa.string())

    def walk(
        self, size: int, tokenize: Callable[[CleanText], Tokens]
    ) -> Iterator[tuple[Window, Tokens, int]]:
        """Each window, its tokens, and how many of them are final. The rest come again."""
        first = 0
        while first < len(self.offsets) - 1:
            last = int(np.searchsorted(self.offsets, self.offsets[first] + size, "right")) - 1
            if last == first:
                yield from self._walk_long(first, size, tokenize)
            else:
                window = self._whole(first, last)
                tokens = tokenize(clean(window.codes))
                yield window, tokens, len(tokens.starts)
            first = max(last, first + 1)

    def _decode(self, start: int, end: int) -> tuple[Codes, Offsets]:
        utf8 = self._utf8[start:end]
        codes = to_codes(utf8.tobytes().decode())
        if len(codes) == len(utf8):
            return codes, np.arange(start, end)
        return codes, start + np.flatnonzero(utf8 & 0xC0 != 0x80)

    def _whole(self, first: int, last: int) -> Window:
        codes, places = self._decode(self.offsets[first], self.offsets[last])
        starts = np.searchsorted(places, self.offsets[first : last + 1])
        lengths = np.diff(starts)
        return Window(
            np.insert(codes, starts[1:], PARAGRAPH_BREAK),
            ranges(np.zeros_like(lengths), lengths + 1),
            np.insert(places, starts[1:], 0),
        )

    def _walk_long(
        self, document: int, size: int, tokenize: Callable[[CleanText], Tokens]
    ) -> Iterator[tuple[Window, Tokens, int]]:
        start, stop = self.offsets[document : document + 2].tolist()
        held = Window(np.zeros(0, np.uint32), np.zeros(0, np.int64), np.zeros(0, np.int64))
        read = 0
        while True:
            end = min(start + size, stop)
            while end < stop and self._splits_a_character(end):
                end += 1
            codes, places = self._decode(start, end)
            window = Window(
                np.concatenate([held.codes, codes]),
                np.concatenate([held.chars, np.arange(read, read + len(codes))]),
                np.concatenate([held.bytes, places]),
            )
            text = clean(window.codes)
            tokens = tokenize(text)
            if end == stop:
                yield window, tokens, len(tokens.starts)
                return
            final, again = _unfinished(text, tokens)
            yield window, tokens, final
            held = Window(text.codes[again], window.chars[again], window.bytes[again])
            start, read = end, read + len(codes)

    def _splits_a_character(self, place: int) -> bool:
        """CR LF counts as one character."""
        pair = self._utf8[place - 1 : place + 1].tobytes()
        return pair[1] & 0xC0 == 0x80 or pair == b"\r\n"


def _unfinished(text: CleanText, tokens: Tokens) -> tuple[int, NDArray[Any]]:
    """How many tokens of a stretch are final, and which characters the next stretch starts with."""
    size = len(text.codes)
    settled = int(np.searchsorted(tokens.starts, size - _MARGIN))
    if not settled:
        return 0, np.arange(max(size - _MARGIN, 0), size)
    # Starting again with a sentence costs the segmenter no context that matters.
    sentence = int(np.flatnonzero(tokens.opens_sentence[:settled])[-1])
    for token in (sentence, settled - 1):
        if tokens.starts[token] >= size - 4 * _MARGIN:
            return token, np.arange(tokens.starts[token], size)

    # A huge word or gap. Its middle decides nothing, and forms are read from the original.
    start, end = tokens.starts[token], tokens.ends[token]
    keep = np.zeros(size, np.bool_)
    keep[start : start + _MARGIN] = keep[end - 1 : end + 1] = True
    keep[end + np.flatnonzero(text.codes[end:] != SPACE)[:2]] = True
    # An even number of characters goes, since flags come in pairs.
    keep[size - 2 * _MARGIN - (size - start) % 2 :] = True
    return token, np.flatnonzero(keep)
