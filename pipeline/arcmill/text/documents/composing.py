"""Joins accents to their letters, as NFC does, and keeps the way back to the text as it was."""

import unicodedata

import numpy as np

from arcmill.arrays import Offsets, offsets_of, ranges
from arcmill.text.documents.characters import Codes, distinct_runs, runs, to_codes
from arcmill.text.documents.cleaning import CleanText

# Normalising is quadratic in a run of combining marks, and no letter has this many.
_MOST_MARKS = 30


def compose(text: CleanText) -> tuple[Codes, Offsets] | None:
    """The composed characters, and where in `text` each began, then where the last ends.

    None if there is nothing to join.
    """
    starts, ends = runs(text.marks)
    short = ends - starts <= _MOST_MARKS
    starts, sizes = starts[short] - 1, (ends - starts)[short] + 1
    clusters, which = distinct_runs(text.codes[ranges(starts, sizes)], offsets_of(sizes))
    joined = [unicodedata.normalize("NFC", cluster.decode("utf-32-le")) for cluster in clusters]
    offsets = offsets_of(np.fromiter(map(len, joined), np.int64, len(joined)))
    new_sizes = np.diff(offsets)[which]
    shorter = new_sizes < sizes
    if not shorter.any():
        return None

    starts, sizes = starts[shorter], sizes[shorter]
    new_sizes, which = new_sizes[shorter], which[shorter]
    codes, kept = text.codes.copy(), np.ones(len(text.codes) + 1, np.bool_)
    codes[ranges(starts, new_sizes)] = to_codes("".join(joined))[ranges(offsets[which], new_sizes)]
    kept[ranges(starts + new_sizes, sizes - new_sizes)] = False
    return codes[kept[:-1]], np.flatnonzero(kept)
