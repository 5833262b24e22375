"""Surface tokens: a word alone, or the words of a multiword token, which share a span."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arcmill.arrays import Flags, Offsets, offsets_of
from arcmill.trees.sentences import Sentences


def in_multiword_token(sentences: Sentences) -> Flags:
    if "token" not in sentences.words or "start_char" not in sentences.words:
        return np.zeros(sentences.word_count, np.bool_)
    return np.array(sentences.words["token"].is_valid(), np.bool_)


def token_starts(sentences: Sentences) -> Flags:
    """Whether each word is the first of its token."""
    multiword = in_multiword_token(sentences)
    starts = np.ones(sentences.word_count, np.bool_)
    if multiword.any():
        same_span = np.diff(np.asarray(sentences.words["start_char"])) == 0
        starts[1:] = ~(multiword[1:] & multiword[:-1] & same_span)
        starts[sentences.offsets[:-1]] = True
    return starts


def word_edges(sentences: Sentences, starts: Offsets, ends: Offsets) -> tuple[Offsets, Offsets]:
    """From the span of each word's token to its own, where a token is just its words in a row."""
    rows = np.flatnonzero(in_multiword_token(sentences))
    if not len(rows):
        return starts, ends
    lengths = pc.utf8_length(sentences.words["form"].take(rows).cast(pa.string())).to_numpy()
    opens, before = token_starts(sentences)[rows], offsets_of(lengths)
    token, edges = np.cumsum(opens) - 1, before[np.append(np.flatnonzero(opens), len(rows))]
    fits = np.diff(edges)[token] == ends[rows] - starts[rows]
    rows, starts, ends = rows[fits], starts.copy(), ends.copy()
    starts[rows] += (before[:-1] - edges[token])[fits]
    ends[rows] = starts[rows] + lengths[fits]
    return starts, ends
