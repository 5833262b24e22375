"""What stands between a document's sentences. With it, the tables hold the whole text."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arcmill.arrays import offsets_of
from arcmill.trees.sentences import Sentences


def spacing_of(texts: pa.Array, sentences: Sentences) -> pa.Array:
    """Each text without its sentences, which are given in outline."""
    info, texts = sentences.info, texts.cast(pa.large_string())
    document = info["document"].to_numpy()
    # A document is a gap, and then a sentence and a gap in turn. All of these are in one row.
    pieces = offsets_of(2 * np.bincount(document, minlength=len(texts)) + 1)
    own = 2 * np.arange(len(document)) + document + 1
    ends = np.empty(pieces[-1], np.int64)
    ends[own - 1], ends[own] = info["start_char"].to_numpy(), info["end_char"].to_numpy()
    ends[pieces[1:] - 1] = pc.utf8_length(texts).to_numpy()
    sizes = np.diff(ends, prepend=0)
    sizes[pieces[:-1]] = ends[pieces[:-1]]
    sizes[own] = info["text_bytes"].to_numpy()

    # So far a gap is taken to have a byte for each character. The sums tell where one has more.
    offsets, lengths = offsets_of(sizes), pc.binary_length(texts).to_numpy()
    for row in np.flatnonzero(np.diff(offsets[pieces]) != lengths).tolist():
        text, cuts = texts[row].as_py(), [0, *ends[pieces[row] : pieces[row + 1]].tolist()]
        gaps = (text[start:end] for start, end in zip(cuts[::2], cuts[1::2], strict=True))
        sizes[pieces[row] : pieces[row + 1] : 2] = [len(gap.encode()) for gap in gaps]

    _, starts, content = texts.buffers()
    offsets = offsets_of(sizes) + np.frombuffer(starts, np.int64)[texts.offset]
    cut = pa.LargeStringArray.from_buffers(len(sizes), pa.py_buffer(offsets), content)
    gaps = cut.take(np.delete(np.arange(len(sizes)), own))
    by_document = pa.LargeListArray.from_arrays((pieces + np.arange(len(pieces))) // 2, gaps)
    return pc.binary_join(by_document, pa.scalar("", pa.large_string())).cast(pa.string())
