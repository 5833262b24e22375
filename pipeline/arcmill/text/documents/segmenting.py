"""Documents in, sentences of words out, under any segmenter."""

import sys
from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from arcmill.arrays import Flags, Offsets, offsets_of, ranges
from arcmill.text.documents.cleaning import clean_forms
from arcmill.text.documents.cuts import Segmenter, Tokens, find_tokens
from arcmill.text.documents.windows import Documents, Window
from arcmill.text.options import Newlines
from arcmill.trees.distinct_spans import DistinctSpans
from arcmill.trees.sentences import Sentences, token_starts

_WORD_TYPES = {
    "form": pa.int32(),
    "start_char": pa.int64(),
    "end_char": pa.int64(),
    "token": pa.string(),
}


def segment_documents(texts: pa.Array, segmenter: Segmenter, newlines: Newlines) -> Sentences:
    [whole] = segment_in_parts(texts, segmenter, newlines, sys.maxsize)
    return whole


def segment_in_parts(
    texts: pa.Array, segmenter: Segmenter, newlines: Newlines, part_words: int
) -> Iterator[Sentences]:
    """One part or more, of whole sentences. Each ends a window or so after `part_words`."""
    documents = Documents(texts, with_layout=newlines == "auto")
    found = _Found(documents)
    tokenize = partial(find_tokens, segmenter=segmenter, newlines=newlines)
    for window, tokens, final in documents.walk(segmenter.window, tokenize):
        if final:
            if found.words_in_sentences >= part_words:
                yield found.take_sentences()
            found.add(window, tokens, final)
    yield found.take_sentences()


class _Found:
    """The words of the windows so far. A sentence may start in one and end in a later one."""

    def __init__(self, documents: Documents) -> None:
        self._documents, self._forms = documents, DistinctSpans(np.uint8)
        self._columns = {name: [pa.array([], kind)] for name, kind in _WORD_TYPES.items()}
        # For each sentence, its first word, and where it starts and ends in bytes.
        self._edges = {name: [np.zeros(0, np.int64)] for name in ("word", "start", "end")}
        self._word_count = self.words_in_sentences = 0

    def add(self, window: Window, tokens: Tokens, count: int) -> None:
        columns, word_offsets = _words(self._documents, window, tokens, count, self._forms)
        for name, column in columns.items():
            self._columns[name].append(column)
        opens = np.append(tokens.opens_sentence, True)[: count + 1]
        opens[0] = self.words_in_sentences == self._word_count
        firsts, lasts = np.flatnonzero(opens[:-1]), np.flatnonzero(opens[1:])
        self._edges["word"].append(self._word_count + word_offsets[firsts])
        self._edges["start"].append(window.bytes[tokens.starts[firsts]])
        self._edges["end"].append(window.byte_ends(tokens.ends[lasts]))
        if len(lasts):
            self.words_in_sentences = self._word_count + int(word_offsets[lasts[-1] + 1])
        self._word_count += int(word_offsets[-1])

    def take_sentences(self) -> Sentences:
        """Those that have ended. An open one stays."""
        firsts, starts, ends = map(np.concatenate, self._edges.values())
        done, size, words = len(ends), self.words_in_sentences, {}
        for name, parts in self._columns.items():
            column = pa.concat_arrays(parts)
            words[name], parts[:] = column[:size], [column[size:]]
        self._edges = {"word": [firsts[done:] - size], "start": [starts[done:]], "end": [ends[:0]]}
        self._word_count, self.words_in_sentences = self._word_count - size, 0

        forms, documents = self._forms, self._documents
        buffers = [None, pa.py_buffer(forms.offsets), pa.py_buffer(forms.values)]
        distinct = pa.Array.from_buffers(pa.large_string(), len(forms), buffers).cast(pa.string())
        words["form"] = pa.DictionaryArray.from_arrays(words["form"], distinct, safe=False)
        # The next part's dictionary starts afresh, with the words of the open sentence.
        self._forms = DistinctSpans(np.uint8)
        left = self._forms.add(*_spans(distinct.take(self._columns["form"][0])))
        self._columns["form"] = [pa.array(left, pa.int32())]
        offsets = np.append(firsts[:done], size)
        return Sentences(offsets, words).with_info(
            document=np.searchsorted(documents.offsets, starts[:done], "right") - 1,
            start_char=words["start_char"].take(offsets[:-1]),
            end_char=words["end_char"].take(offsets[1:] - 1),
            text=documents.slices(starts[:done], ends),
        )


def _words(
    documents: Documents, window: Window, tokens: Tokens, count: int, forms: DistinctSpans
) -> tuple[dict[str, pa.Array], Offsets]:
    """The word columns of the first `count` tokens, and where each token's words start."""
    starts, ends = tokens.starts[:count], tokens.ends[:count]
    utf8, firsts, lasts = documents.utf8, window.bytes[starts], window.byte_ends(ends)
    if tokens.spaced:
        cleaned = clean_forms(documents.slices(firsts, lasts)).dictionary_decode()
        utf8, firsts, lasts = _spans(cleaned)

    multiword = tokens.multiword[tokens.multiword < count]
    inner = tokens.multiword_words[: len(multiword)]
    sizes = np.ones(count, np.int64)
    sizes[multiword] = pc.list_value_length(inner).to_numpy()
    offsets = offsets_of(sizes)
    inner_rows = ranges(offsets[multiword], sizes[multiword])
    token_of_word = np.repeat(np.arange(count), sizes)

    single, plain = sizes == 1, np.ones(offsets[-1], np.bool_)
    plain[inner_rows] = False
    numbers = np.empty(offsets[-1], np.int32)
    numbers[plain] = forms.add(utf8, firsts[single], lasts[single])
    numbers[inner_rows] = forms.add(*_spans(inner.flatten()))
    columns = {
        "form": pa.array(numbers),
        "start_char": pa.array(window.chars[starts][token_of_word]),
        "end_char": pa.array(window.chars[ends - 1][token_of_word] + 1),
        "token": _surfaces(utf8, firsts, lasts, token_of_word, inner_rows),
    }
    return columns, offsets


def _surfaces(
    utf8: NDArray[np.uint8], firsts: Offsets, lasts: Offsets, token_of_word: Offsets, rows: Offsets
) -> pa.Array:
    """The tokens of the words in `rows`, and null for the others."""
    count, tokens = len(token_of_word), token_of_word[rows]
    lengths, offsets = lasts[tokens] - firsts[tokens], np.zeros(count + 1, np.int32)
    offsets[rows + 1] = lengths
    valid = np.packbits(offsets[1:] > 0, bitorder="little")
    buffers = valid, offsets.cumsum(dtype=np.int32), utf8[ranges(firsts[tokens], lengths)]
    return pa.Array.from_buffers(pa.string(), count, list(map(pa.py_buffer, buffers)))


def _spans(strings: pa.Array) -> tuple[NDArray[np.uint8], Offsets, Offsets]:
    """The bytes of `strings`, and where each starts and ends."""
    run = Documents(strings)
    return run.utf8, run.offsets[:-1], run.offsets[1:]


def limit_sentences(sentences: Sentences, limit: int) -> Sentences:
    """Split sentences of over `limit` words and flag them `split`, keeping tokens whole."""
    long = np.flatnonzero(sentences.lengths > limit)
    before = np.asarray(sentences.info.get("split", np.zeros(len(sentences), np.bool_)))
    if not len(long):
        return sentences.with_info(split=before)

    inside = ~token_starts(sentences)
    cuts = []
    for sentence in long:
        start, end = sentences.offsets[sentence : sentence + 2].tolist()
        while end - start > limit:
            cut = start + limit
            while cut > start and inside[cut]:
                cut -= 1
            while cut == start or (cut < end and inside[cut]):
                cut += 1
            cuts.append(start := cut)
    offsets = np.union1d(sentences.offsets, cuts)
    source = np.searchsorted(sentences.offsets, offsets[:-1], "right") - 1
    split = np.diff(offsets) < sentences.lengths[source]

    info = {name: column.take(source) for name, column in sentences.info.items() if name != "text"}
    pieces = Sentences(offsets, sentences.words, info)
    if "start_char" in sentences.words:
        pieces = pieces.with_info(
            start_char=sentences.words["start_char"].take(offsets[:-1]),
            end_char=sentences.words["end_char"].take(offsets[1:] - 1),
        )
    if "text" in sentences.info:
        pieces = pieces.with_info(text=_texts(sentences, pieces, source, split))
    return pieces.with_info(split=split | before[source])


def _texts(sentences: Sentences, pieces: Sentences, source: Offsets, split: Flags) -> pa.Array:
    """Each piece's part of its sentence's text."""
    texts = sentences.info["text"].cast(pa.string())
    origins = sentences.info["start_char"].to_numpy()[source]
    starts = pieces.info["start_char"].to_numpy() - origins
    ends = pieces.info["end_char"].to_numpy() - origins
    parts, current, whole = [], -1, ""
    for piece in np.flatnonzero(split):
        if source[piece] != current:
            current = source[piece]
            whole = texts[current].as_py()
        parts.append(whole[starts[piece] : ends[piece]])
    unsplit = texts.take(pa.array(source, mask=split))
    return pc.replace_with_mask(unsplit, pa.array(split), pa.array(parts, pa.string()))
