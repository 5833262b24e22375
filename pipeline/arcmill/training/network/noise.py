"""Writes some of a teacher's sentences as headlines and chat do. Their trees stay as they are."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arcmill.arrays import offsets_of
from arcmill.encodings.leaves import PUNCTUATION
from arcmill.trees.sentences import Sentences

# Title Case often leaves words this short as they are.
_LONGEST_MINOR_WORD = 3
_CAPITALS, _EVERY_WORD, _MAJOR_WORDS, _LOWER = range(4)
_STYLE_SHARES = (0.42, 0.2, 0.2, 0.18)


def recased(trees: Sentences, share: float, random: np.random.Generator) -> Sentences:
    """This share of them in capitals, in Title Case or in lower case."""
    styles = random.choice(len(_STYLE_SHARES), len(trees), p=_STYLE_SHARES)
    style = np.where(random.random(len(trees)) < share, styles, -1)[trees.sentence_of_word]
    forms = trees.words["form"].cast(pa.string())
    first, rest = pc.utf8_slice_codeunits(forms, 0, 1), pc.utf8_slice_codeunits(forms, 1)
    titled = pc.binary_join_element_wise(pc.utf8_upper(first), rest, "")
    major = pc.utf8_length(forms).to_numpy() > _LONGEST_MINOR_WORD
    # A clitic, such as n't, is not where a word begins.
    begins = ~np.asarray(pc.match_substring_regex(forms, "^.?['’]"))
    for chosen, changed in (
        (style == _CAPITALS, pc.utf8_upper(forms)),
        (begins & ((style == _EVERY_WORD) | (style == _MAJOR_WORDS) & major), titled),
        (style == _LOWER, pc.utf8_lower(forms)),
    ):
        forms = pc.if_else(chosen, changed, forms)
    return trees.with_words(form=forms)


def unpunctuated(trees: Sentences, share: float, random: np.random.Generator) -> Sentences:
    """This share of them without their last word, where that is a mark and heads nothing."""
    lasts, heads = trees.offsets[1:] - 1, trees.heads
    is_head = np.logical_or.reduceat(
        heads == trees.lengths[trees.sentence_of_word], trees.offsets[:-1]
    )
    is_mark = np.asarray(pc.equal(trees.words["upos"].take(lasts), PUNCTUATION).fill_null(False))
    cut = is_mark & ~is_head & (heads[lasts] > 0) & (random.random(len(trees)) < share)
    kept = np.ones(trees.word_count, np.bool_)
    kept[lasts[cut]] = False
    words = {name: column.filter(kept) for name, column in trees.words.items()}
    return Sentences(offsets_of(trees.lengths - cut), words)
