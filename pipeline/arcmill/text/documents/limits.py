"""Cuts sentences that pass the word limit into pieces, and flags them."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arcmill.arrays import Flags, Offsets
from arcmill.trees.sentences import Sentences, token_starts


def limit_sentences(sentences: Sentences, limit: int) -> Sentences:
    """Adds `split`. A multiword token stays whole, even if it alone has more than `limit` words."""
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
    wholes = sentences.info["text"].cast(pa.string())
    origins = sentences.info["start_char"].to_numpy()[source]
    starts = pieces.info["start_char"].to_numpy() - origins
    ends = pieces.info["end_char"].to_numpy() - origins
    parts, current, whole = [], -1, ""
    for piece in np.flatnonzero(split):
        if source[piece] != current:
            current = source[piece]
            whole = wholes[current].as_py()
        parts.append(whole[starts[piece] : ends[piece]])
    unsplit = wholes.take(pa.array(source, mask=split))
    return pc.replace_with_mask(unsplit, pa.array(split), pa.array(parts, pa.string()))
