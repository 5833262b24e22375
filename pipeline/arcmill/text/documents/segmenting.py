"""Documents in, sentences of words out, under any segmenter."""

from collections import defaultdict
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from arcmill.arrays import offsets_of, ranges
from arcmill.text.documents.cleaning import clean_forms
from arcmill.text.documents.cuts import Segmenter, Tokens, find_tokens
from arcmill.text.documents.windows import Documents, Window
from arcmill.text.options import Newlines
from arcmill.trees.sentences import Sentences

_WORD_TYPES = {
    "form": pa.dictionary(pa.int32(), pa.string()),
    "start_char": pa.int64(),
    "end_char": pa.int64(),
    "token": pa.string(),
}


def segment_documents(texts: pa.Array, segmenter: Segmenter, newlines: Newlines) -> Sentences:
    documents = Documents(texts)
    tokenize = partial(find_tokens, segmenter=segmenter, newlines=newlines)
    parts = {name: [pa.array([], kind)] for name, kind in _WORD_TYPES.items()}
    edges: dict[str, list[NDArray[Any]]] = defaultdict(lambda: [np.zeros(0, np.int64)])
    word_count, inside_sentence = 0, False
    for window, tokens, final in documents.walk(segmenter.window, tokenize):
        if not final:
            continue
        columns, word_offsets = _words(documents, window, tokens, final)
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
    offsets = np.append(np.concatenate(edges["word"]), word_count)
    starts, ends = np.concatenate(edges["start"]), np.concatenate(edges["end"])
    return Sentences(offsets, words).with_info(
        document=np.searchsorted(documents.offsets, starts, "right") - 1,
        start_char=words["start_char"].take(offsets[:-1]),
        end_char=words["end_char"].take(offsets[1:] - 1),
        text=documents.slices(starts, ends),
    )


def _words(
    documents: Documents, window: Window, tokens: Tokens, count: int
) -> tuple[dict[str, pa.Array], NDArray[Any]]:
    """The word columns of the first `count` tokens, and where each token's words start."""
    starts, ends = tokens.starts[:count], tokens.ends[:count]
    surfaces = documents.slices(window.bytes[starts], window.byte_ends(ends))
    if tokens.spaced:
        surfaces = clean_forms(surfaces).dictionary_decode()

    multiword = tokens.multiword[tokens.multiword < count]
    inner = tokens.multiword_words[: len(multiword)]
    sizes = np.ones(count, np.int64)
    sizes[multiword] = pc.list_value_length(inner).to_numpy()
    offsets = offsets_of(sizes)
    token_of_word = np.repeat(np.arange(count), sizes)
    inner_rows = ranges(offsets[multiword], sizes[multiword])

    form_rows = token_of_word.copy()
    form_rows[inner_rows] = count + np.arange(len(inner_rows))
    columns = {
        "form": pa.concat_arrays([surfaces, inner.flatten()]).take(form_rows).dictionary_encode(),
        "start_char": pa.array(window.chars[starts][token_of_word]),
        "end_char": pa.array(window.chars[ends - 1][token_of_word] + 1),
        "token": surfaces.take(pa.array(token_of_word, mask=form_rows < count)),
    }
    return columns, offsets
