"""Sentences of like length go together, so that little work is spent on padding."""

import numpy as np

from arcmill.arrays import Offsets, offsets_of


def cut_into_batches(
    order: Offsets, lengths: Offsets, words: int, shortest: float = 0
) -> list[Offsets]:
    """Cut `order`, which runs from long sentences to short, into batches.

    With its padding a batch holds about `words` words, and always at least one sentence. None
    is shorter than the share `shortest` of its first.
    """
    batches, start = [], 0
    while start < len(order):
        size = max(words // int(lengths[order[start]]), 1)
        batch = order[start : start + size]
        batches.append(batch[lengths[batch] >= shortest * lengths[batch[0]]] if shortest else batch)
        start += len(batches[-1])
    return batches


def cut_unpadded(order: Offsets, lengths: Offsets, words: int) -> list[Offsets]:
    """Cut `order` into batches of about `words` words, for a network that needs no padding."""
    starts = offsets_of(lengths[order])[:-1]
    return np.split(order, np.flatnonzero(np.diff(starts // words)) + 1)


def longest_first(lengths: Offsets) -> Offsets:
    return np.argsort(-lengths, kind="stable")
