"""Cuts many forms at once into the subwords of a cut-down unigram tokenizer.

The `tokenizers` package gives the same ones, but takes longer for a new word than the whole
network does, and in a language with many endings every tenth word is new.
"""

import unicodedata
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from arcmill.arrays import Ids, Offsets, kernel
from arcmill.network.hashed_rows import (
    ABSENT,
    EMPTY,
    Codes,
    code_points,
    extended,
    hash_rows,
    slot_of,
)

# What a stored tokenizer must do before its model, for this one to stand in for it.
PLAIN_STEPS = {
    "normalizer": {"type": "NFKC"},
    "pre_tokenizer": {
        "type": "Sequence",
        "pretokenizers": [
            {"type": "WhitespaceSplit"},
            {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always", "split": True},
        ],
    },
}
_OPENING = ord("▁")
# As in SentencePiece: how far an unknown character scores below the worst subword.
_UNKNOWN_PENALTY = 10.0


def is_plain_unigram(stored: Mapping[str, Any]) -> bool:
    model = stored["model"]
    plain = all(stored.get(step) == value for step, value in PLAIN_STEPS.items())
    return plain and model.get("type") == "Unigram" and not model.get("byte_fallback")


class Unigrams:
    def __init__(self, stored: Mapping[str, Any]) -> None:
        pieces, scores = zip(*stored["model"]["vocab"], strict=True)
        self.count, self._table = len(pieces), hash_rows(pieces)
        self._scores = np.array([*scores, min(scores) - _UNKNOWN_PENALTY], np.float64)
        self._unknown, self._longest = stored["model"]["unk_id"], max(map(len, pieces))

    def __call__(self, forms: Sequence[str]) -> tuple[Offsets, Offsets]:
        """All ids in a row, and the offsets of each form's."""
        parts = map(str.split, map(partial(unicodedata.normalize, "NFKC"), forms))
        codes, edges = code_points(list(map("▁".__add__, map("▁".join, parts))))
        ids, offsets = np.empty(len(codes), np.int64), np.zeros(len(edges), np.int64)
        room = int(np.diff(edges).max(initial=0)) + 1
        path = np.empty(room), np.empty(room, np.int64), np.empty(room, np.int64)
        model = *self._table, self._scores, self._unknown, self._longest
        _best_cuts(codes, edges, model, path, ids, offsets)
        return ids[: offsets[-1]], offsets


@kernel
def _best_cuts(
    codes: Codes,
    edges: Offsets,
    model: tuple[NDArray[np.uint64], Ids, NDArray[np.float64], int, int],
    path: tuple[NDArray[np.float64], Offsets, Offsets],
    ids: Offsets,
    offsets: Offsets,
) -> None:
    """`path` is scratch: for each place, the best score, and the last subword's id and start."""
    keys, rows, scores, unknown, longest = model
    best, last_id, last_start = path
    count = 0
    for form in range(len(edges) - 1):
        first, size = edges[form], edges[form + 1] - edges[form]
        best[0] = 0
        for place in range(1, size + 1):
            best[place] = -np.inf
        for start in range(size):
            key = EMPTY
            for end in range(start + 1, min(start + longest, size) + 1):
                code = codes[first + end - 1]
                if code == _OPENING and end > start + 1:
                    break
                key = extended(key, code)
                row = rows[slot_of(key, keys)]
                if row == ABSENT and end > start + 1:
                    continue
                # An absent row reads the last score, which is that of an unknown character.
                if best[start] + scores[row] > best[end]:
                    best[end], last_start[end] = best[start] + scores[row], start
                    last_id[end] = unknown if row == ABSENT else row
        end = size
        while end:
            # A run of unknown characters is one subword.
            if not (last_id[end] == unknown and end < size and ids[count - 1] == unknown):
                ids[count] = last_id[end]
                count += 1
            end = last_start[end]
        for step in range((count - offsets[form]) // 2):
            left, right = offsets[form] + step, count - 1 - step
            ids[left], ids[right] = ids[right], ids[left]
        offsets[form + 1] = count
