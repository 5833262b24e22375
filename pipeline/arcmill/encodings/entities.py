"""The best entity tags that are well formed: `I-X` stands only after `B-X` or `I-X`."""

from collections.abc import Sequence

import numpy as np

from arcmill.arrays import Ids, Offsets, Scores, kernel

_FREE = -1


def search_entities(offsets: Offsets, scores: Scores, tags: Sequence[str]) -> Ids:
    """`scores` is [words, tags] log-probabilities. Each `I-X` among `tags` has its `B-X`."""
    openers = [tags.index(f"B{tag[1:]}") if tag.startswith("I-") else _FREE for tag in tags]
    return _best_tags(
        np.require(offsets, np.int64, ["C", "W"]),
        np.require(scores, np.float32, ["C", "W"]),
        np.array(openers, np.int32),
    )


@kernel
def _best_tags(offsets: Offsets, scores: Scores, openers: Ids) -> Ids:
    words, tags = scores.shape
    chosen, came_from = np.empty(words, np.int32), np.empty((words, tags), np.int32)
    totals = np.empty((2, tags), np.float32)
    for sentence in range(len(offsets) - 1):
        start, end = offsets[sentence], offsets[sentence + 1]
        best = 0
        for row in range(start, end):
            now, best_before = row & 1, best
            for tag in range(tags):
                source, opener = best_before, openers[tag]
                if row == start:
                    total = np.float32(0 if opener == _FREE else -np.inf)
                else:
                    if opener != _FREE:
                        source = tag if totals[1 - now, tag] > totals[1 - now, opener] else opener
                    total = totals[1 - now, source]
                totals[now, tag], came_from[row, tag] = total + scores[row, tag], source
                if tag == 0 or totals[now, tag] > totals[now, best]:
                    best = tag
        for row in range(end - 1, start - 1, -1):
            chosen[row] = best
            best = came_from[row, best]
    return chosen
