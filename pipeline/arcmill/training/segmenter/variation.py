"""Varies a treebank's text for each epoch, towards what real text has and treebanks lack."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from arcmill.arrays import Flags, Offsets
from arcmill.training.segmenter.gold import IGNORED, GoldTokens, plain_labels

_DASH = r"\p{Pd}{1,3}"
_PUNCTUATION = r"\p{P}+"
_DASHES = ["--", "—"]
_SYMBOLS = [chr(code) for code in (*range(0x2600, 0x2700), *range(0x1F600, 0x1F650))]
_WORD = r"[\p{L}\p{M}]{3,}"


def vary_sentences(tokens: GoldTokens, random: np.random.Generator, drop: float) -> GoldTokens:
    """New neighbours for sentences, longer paragraphs, and a share `drop` without final marks."""
    ends = tokens.ends_sentence
    sentence: Offsets = np.cumsum(ends) - ends
    shuffled = random.random(tokens.document[-1] + 1) < 0.5
    place = random.random(sentence[-1] + 1)[sentence] * shuffled[tokens.document]
    tokens = tokens.take(np.lexsort((place, tokens.document)))

    marked = tokens.ends_sentence & _matches(tokens.form, _PUNCTUATION)
    chance = random.random(len(marked))
    # Paragraphs run together with a space between, unless the script does without.
    merged = marked & tokens.ends_paragraph & (chance > 0.5)
    dropped = marked & (chance < drop) & ~np.roll(tokens.ends_sentence, 1)
    before = np.roll(dropped, -1)
    tokens = replace(
        tokens,
        touches=np.where(before, np.roll(tokens.touches, -1), tokens.touches),
        ends_sentence=tokens.ends_sentence | before,
        ends_paragraph=(tokens.ends_paragraph & ~merged)
        | before & np.roll(tokens.ends_paragraph, -1),
    )
    return tokens.take(~dropped)


def vary_marks(tokens: GoldTokens, random: np.random.Generator) -> GoldTokens:
    """Closed-up dashes and emoji, which real text has and most treebanks lack."""
    form, labels, touches = tokens.form.copy(), tokens.labels.copy(), tokens.touches.copy()
    inner = ~tokens.ends_sentence & ~np.roll(tokens.ends_sentence, 1)
    chance = random.random(len(form))
    loose = _matches(form, _DASH) & ~touches & ~np.roll(touches, 1)
    commas = form == ","
    dashes = np.flatnonzero(inner & (loose & (chance < 0.5) | commas & (chance < 0.02)))
    form[dashes] = random.choice(_DASHES, len(dashes)).tolist()
    touches[dashes] = touches[dashes - 1] = True

    symbols = np.flatnonzero(inner & (chance > 0.998))
    form[symbols] = random.choice(_SYMBOLS, len(symbols)).tolist()
    for side in (symbols, symbols - 1):
        touches[side] = random.random(len(symbols)) < 0.5
    for row in (*dashes, *symbols):
        labels[row] = plain_labels(form[row])
    return replace(tokens, form=form, labels=labels, touches=touches)


def swap_words(tokens: GoldTokens, random: np.random.Generator) -> GoldTokens:
    """Other words beside punctuation, so that few endings are taken for abbreviations."""
    words, marks = _matches(tokens.form, _WORD), _matches(tokens.form, _PUNCTUATION)
    beside = tokens.touches & np.roll(marks, -1) | np.roll(tokens.touches & marks, 1)
    rows = np.flatnonzero(words & beside & (random.random(len(words)) < 0.4))
    # Every distinct word is as likely, since the words that come later are mostly rare ones.
    candidates = np.flatnonzero(words)
    distinct = list(dict(zip(tokens.form[candidates], candidates.tolist(), strict=True)).values())
    others = random.choice(distinct, len(rows)).astype(np.int64)
    form, labels = tokens.form.copy(), tokens.labels.copy()
    form[rows], labels[rows] = form[others], labels[others]
    return replace(tokens, form=form, labels=labels)


def add_citations(tokens: GoldTokens, random: np.random.Generator) -> GoldTokens:
    """References such as [12], which belong to the sentence before them."""
    share = np.where(tokens.ends_sentence, 0.01, 0.0005)
    cited = (random.random(len(share)) < share) & (~tokens.touches | tokens.ends_sentence)
    sizes = 1 + 3 * cited
    rows = (np.cumsum(sizes) - sizes)[cited]
    tokens = tokens.take(np.repeat(np.arange(len(sizes)), sizes))
    for step, forms in enumerate((["["], [str(number) for number in range(1, 100)], ["]"])):
        added = random.choice(forms, len(rows)).tolist()
        tokens.form[rows + step + 1] = added
        tokens.labels[rows + step + 1] = np.array([plain_labels(form) for form in added], object)
        tokens.tag[rows + step + 1] = IGNORED
        tokens.ends_sentence[rows + step] = tokens.ends_paragraph[rows + step] = False
        tokens.touches[rows + step] = step > 0 or random.random(len(rows)) < 0.5
    return tokens


def _matches(forms: NDArray[Any], pattern: str) -> Flags:
    encoded = pa.array(forms, pa.string()).dictionary_encode()
    found = pc.match_substring_regex(encoded.dictionary, f"^{pattern}$")
    return np.array(found.take(encoded.indices), np.bool_)
