"""Documents in, sentences of words out, under any segmenter."""

from collections import defaultdict
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from arcmill.arrays import Offsets, offsets_of, ranges
from arcmill.text.documents.cleaning import clean_forms
from arcmill.text.documents.cuts import Segmenter, Tokens, find_tokens
from arcmill.text.documents.distinct import DistinctSpans
from arcmill.text.documents.windows import Documents, Window
from arcmill.text.options import Newlines
from arcmill.trees.sentences import Sentences

_WORD_TYPES = {
    "form": pa.int32(),
    "start_char": pa.int64(),
    "end_char": pa.int64(),
    "token": pa.string(),
}


def segment_documents(texts: pa.Array, segmenter: Segmenter, newlines: Newlines) -> Sentences:
    documents, forms = Documents(texts), DistinctSpans(np.uint8)
    tokenize = partial(find_tokens, segmenter=segmenter, newlines=newlines)
    parts = {name: [pa.array([], kind)] for name, kind in _WORD_TYPES.items()}
    edges: dict[str, list[NDArray[Any]]] = defaultdict(lambda: [np.zeros(0, np.int64)])
    word_count, inside_sentence = 0, False
    for window, tokens, final in documents.walk(segmenter.window, tokenize):
        if not final:
            continue
        columns, word_offsets = _words(documents, window, tokens, final, forms)
        for name, column in columns.items():
            parts[name].append(column)
        # A sentence may start in one window and end in a later one.
        opens = np.append(tokens.opens_sentence, True)[: final + 1]
        opens[0] = not inside_sentence
        firsts, lasts = np.flatnonzero(opens[:-1]), np.flatnonzero(opens[1:])
        edges["word"].append(word_count + word_offsets[firsts])
        edges["start"].append(window.bytes[tokens.starts[firsts]])
        edges["end"].append(window.byte_ends(tokens.ends[lasts]))
        word_count, inside_sentence = word_count + word_offsets[-1], not opens[-1]

    words = {name: pa.concat_arrays(parts.pop(name)) for name in _WORD_TYPES}
    buffers = [None, pa.py_buffer(forms.offsets), pa.py_buffer(forms.values)]
    distinct = pa.Array.from_buffers(pa.large_string(), len(forms), buffers).cast(pa.string())
    words["form"] = pa.DictionaryArray.from_arrays(words["form"], distinct, safe=False)
    offsets = np.append(np.concatenate(edges["word"]), word_count)
    starts, ends = np.concatenate(edges["start"]), np.concatenate(edges["end"])
    return Sentences(offsets, words).with_info(
        document=np.searchsorted(documents.offsets, starts, "right") - 1,
        start_char=words["start_char"].take(offsets[:-1]),
        end_char=words["end_char"].take(offsets[1:] - 1),
        text=documents.slices(starts, ends),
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
