"""Where a treebank's tokens touch, which is what both segmenters learn from."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arcmill.arrays import Flags
from arcmill.trees.sentences import Sentences
from arcmill.trees.tokens import token_starts


def touches_next(sentences: Sentences) -> Flags:
    """For each token, whether the next one follows with no space."""
    firsts = np.flatnonzero(token_starts(sentences))
    starts, ends = (sentences.words[name].to_numpy()[firsts] for name in ("start_char", "end_char"))
    sentence = sentences.sentence_of_word[firsts]
    last = np.diff(sentence, append=len(sentences)) > 0
    touches = np.append(ends[:-1] == starts[1:], False)[: len(firsts)]
    touches[last] = ~sentences.info["space_after"].to_numpy(zero_copy_only=False)
    if touches.any():
        return touches

    # A treebank that records no spacing would teach that "rain." is one word. Every other
    # sentence gets the usual spacing of punctuation; the rest stay as its own raw text has them.
    forms = sentences.words["form"].cast(pa.string()).take(firsts)
    opening, closing = (
        pc.match_substring_regex(forms, pattern).to_numpy(zero_copy_only=False)
        for pattern in (r"^[\p{Ps}\p{Pi}¿¡]$", r"^[\p{Pe}\p{Pf}.,;:!?…،؛؟।]+$")
    )
    guessed: Flags = (opening | np.roll(closing, -1)) & ~last & (sentence % 2 == 0)
    return guessed
