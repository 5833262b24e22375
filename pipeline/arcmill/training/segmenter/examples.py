"""Tokens with the right cuts, as rows for each of the two networks."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from arcmill.text.learned.cutter import LABEL_SHIFT, group_of_row, with_contexts, with_labels
from arcmill.text.learned.features import character_keys, token_keys
from arcmill.text.learned.segmenter import (
    NEXT_SENTENCE,
    NEXT_TOKEN,
    ONE_WORD,
    SAME_TOKEN,
    paragraph_of_token,
)
from arcmill.training.segmenter.fit import LabelerExamples
from arcmill.training.segmenter.tokens import IGNORED, GoldTokens, is_one_word
from arcmill.trees.distinct_spans import DistinctSpans


def chunk_examples(tokens: GoldTokens) -> LabelerExamples:
    """Each distinct chunk once: the frequent ones weigh more, but not in proportion."""
    text, _, labels = tokens.render()
    labels = np.append(labels, 0)
    labels[text.chunk_ends] = 0
    labelled = with_labels(with_contexts(text, text.breaks > 1), labels)
    chunks = DistinctSpans(np.uint32)
    which = chunks.add(labelled, text.chunk_starts, text.chunk_ends + 1)
    offsets, groups = chunks.offsets, group_of_row(chunks.offsets)
    targets = (chunks.values >> LABEL_SHIFT).astype(np.int64)
    # A chunk always starts a token, even after a space inside a word.
    targets[offsets[:-1]] = np.maximum(targets[offsets[:-1]], 1)
    targets[offsets[1:] - 1] = IGNORED
    keys = character_keys(chunks.values & np.uint32((1 << LABEL_SHIFT) - 1), offsets)
    return LabelerExamples(
        keys, groups, targets, np.sqrt(np.bincount(which), dtype=np.float32)[groups]
    )


def surprise(examples: LabelerExamples) -> NDArray[np.float64]:
    """How badly the shapes of a character and the one before it predict its label."""
    _, shapes = np.unique(examples.keys[:, 0], return_inverse=True)
    _, cases = np.unique(shapes << 8 | examples.labels.clip(0), return_inverse=True)
    expected = np.bincount(cases)[cases] / (np.bincount(shapes)[shapes] + 1)
    amount: NDArray[np.float64] = (1 - expected) * examples.weights * (examples.labels != IGNORED)
    return amount


def token_examples(tokens: GoldTokens, ambiguous: Sequence[str] = ()) -> LabelerExamples:
    """A row for each token, or each piece of one that has spaces inside."""
    text, token_starts, _ = tokens.render()
    opens = np.zeros(len(text.codes) + 1, np.bool_)
    opens[token_starts] = True
    closes = opens.copy()
    closes[text.chunk_starts] = False
    opens[text.chunk_starts] = closes[text.chunk_ends] = True
    starts, ends = np.flatnonzero(opens), np.flatnonzero(closes)

    token = np.searchsorted(token_starts, starts, "right") - 1
    groups = paragraph_of_token(text, text.breaks > 1, starts)
    within = np.where(is_one_word(tokens, ambiguous), ONE_WORD, NEXT_TOKEN)
    own = np.where(tokens.sure, np.where(tokens.ends_sentence, NEXT_SENTENCE, within), IGNORED)[
        token
    ]
    labels = np.where(np.diff(token, append=-1), own, SAME_TOKEN)
    labels[np.diff(groups, append=-1) != 0] = IGNORED
    weights = np.ones(len(starts), np.float32)
    keys = token_keys(text.codes, starts, ends)
    return LabelerExamples(keys, groups, labels, weights, tokens.tag[token])
