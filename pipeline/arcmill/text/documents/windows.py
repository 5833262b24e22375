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

from arcmill.arrays import Offsets, kernel, offsets_of
from arcmill.text.documents.characters import Codes, slices
from arcmill.text.documents.cleaning import PARAGRAPH_BREAK, SPACE, CleanText, clean
from arcmill.text.documents.cuts import Tokens
from arcmill.text.documents.lines import CONTEXT, Layout, read_layout

# Cuts this near the end of a stretch lack context, and are made again in the next one.
_MARGIN = 256
# Short documents share a window of at most this many bytes, whose arrays stay in the CPU's cache.
_SHARED_WINDOW = 1 << 16

_Tokenize = Callable[[CleanText, Layout], Tokens]


@dataclass(frozen=True)
class Window:
    """Characters, with the place of each in its document and in the batch's UTF-8."""

    codes: Codes
    chars: Offsets
    bytes: Offsets
    layout: Layout

    def byte_ends(self, ends: Offsets) -> Offsets:
        after: Offsets = self.bytes[ends - 1] + 1
        last = self.codes[ends - 1]
        wide = np.flatnonzero(last > 0x7F)
        after[wide] += 1 + (last[wide] > 0x7FF) + (last[wide] > 0xFFFF)
        return after


class Documents:
    """A batch of texts as one run of UTF-8."""

    def __init__(self, texts: pa.Array | pa.ChunkedArray, *, with_layout: bool = False) -> None:
        self._with_layout = with_layout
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
        self.utf8 = np.frombuffer(self._buffer, np.uint8)
        self.utf8.flags.writeable = False

    def slices(self, starts: Offsets, ends: Offsets) -> pa.Array:
        """The text between each pair of byte positions, which ascend."""
        return slices(self._buffer, starts, ends).view(pa.large_string()).cast(pa.string())

    def walk(self, size: int, tokenize: _Tokenize) -> Iterator[tuple[Window, Tokens, int]]:
        """Each window, its tokens, and how many of them are final. The rest come again."""
        first = 0
        while first < len(self.offsets) - 1:
            if self.offsets[first + 1] - self.offsets[first] > size:
                yield from self._walk_long(first, size, tokenize)
                first += 1
                continue
            end = self.offsets[first] + min(size, _SHARED_WINDOW)
            last = max(int(np.searchsorted(self.offsets, end, "right")) - 1, first + 1)
            window = self._decode(self.offsets[first : last + 1])
            tokens = tokenize(clean(window.codes), window.layout)
            yield window, tokens, len(tokens.starts)
            first = last

    def _decode(self, offsets: Offsets) -> Window:
        """The texts between `offsets`, each followed by a paragraph break."""
        most = offsets[-1] - offsets[0] + len(offsets)
        codes, (chars, places) = np.empty(most, np.uint32), np.empty((2, most), np.int64)
        count = _decode(self.utf8, offsets, codes, chars, places)
        codes, chars, places = codes[:count], chars[:count], places[:count]
        if not self._with_layout:
            return Window(codes, chars, places, np.zeros(count, np.uint8))
        return Window(codes, chars, places, read_layout(codes, np.flatnonzero(chars == 0)))

    def _stretch(self, document: int, start: int, end: int) -> Window:
        """The characters between two bytes, with the layout that the lines around them show."""
        first, stop = self.offsets[document : document + 2].tolist()
        context = CONTEXT if self._with_layout else 0
        edges = max(start - context, first), min(end + context, stop)
        wide = self._decode(np.array([self._whole(edge, first, stop) for edge in edges]))
        own = slice(*np.searchsorted(wide.bytes, [start, end]))
        chars = wide.chars[own] - wide.chars[own.start]
        return Window(wide.codes[own], chars, wide.bytes[own], wide.layout[own])

    def _walk_long(
        self, document: int, size: int, tokenize: _Tokenize
    ) -> Iterator[tuple[Window, Tokens, int]]:
        start, stop = self.offsets[document : document + 2].tolist()
        none = np.zeros(0, np.int64)
        held = Window(np.zeros(0, np.uint32), none, none, np.zeros(0, np.uint8))
        read = 0
        while True:
            end = self._whole(min(start + size, stop), start, stop)
            new = self._stretch(document, start, end)
            window = Window(
                np.concatenate([held.codes, new.codes]),
                np.concatenate([held.chars, read + new.chars]),
                np.concatenate([held.bytes, new.bytes]),
                np.concatenate([held.layout, new.layout]),
            )
            text = clean(window.codes)
            tokens = tokenize(text, window.layout)
            if end == stop:
                yield window, tokens, len(tokens.starts)
                return
            final, again = _unfinished(text, tokens)
            yield window, tokens, final
            held = Window(
                text.codes[again], window.chars[again], window.bytes[again], window.layout[again]
            )
            start, read = end, read + len(new.codes)

    def _whole(self, place: int, first: int, stop: int) -> int:
        """The next place that splits no character. CR LF counts as one."""
        while first < place < stop:
            pair = self.utf8[place - 1 : place + 1].tobytes()
            if pair[1] & 0xC0 != 0x80 and pair != b"\r\n":
                break
            place += 1
        return place


@kernel
def _decode(
    utf8: NDArray[np.uint8], offsets: Offsets, codes: Codes, chars: Offsets, places: Offsets
) -> int:
    """Fill in the columns of a `Window`, and give their length. Arrow's strings are valid UTF-8."""
    count, one = np.uint64(0), np.uint64(1)
    for text in range(len(offsets) - 1):
        place, end, first = np.uint64(offsets[text]), np.uint64(offsets[text + 1]), count
        while place < end:
            code = np.int64(utf8[place])
            chars[count], places[count] = count - first, place
            place += one
            if code > 0x7F:
                code &= 0x1F if code < 0xE0 else 0x0F if code < 0xF0 else 0x07
                while place < end and utf8[place] & 0xC0 == 0x80:
                    code = code << 6 | utf8[place] & 0x3F
                    place += one
                code = min(code & 0x1FFFFF, np.int64(0x10FFFF))
            codes[count] = code
            count += one
        codes[count], chars[count], places[count] = PARAGRAPH_BREAK, count - first, end
        count += one
    return np.int64(count)  # type: ignore[return-value]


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
