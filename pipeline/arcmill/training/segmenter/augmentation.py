"""Data augmentation: varies a treebank's case, punctuation and sentence order in each epoch."""

from dataclasses import replace

import numpy as np

from arcmill.arrays import Offsets
from arcmill.training.segmenter.tokens import GoldTokens, matches, plain_labels

_DASH = r"\p{Pd}{1,3}"
_PUNCTUATION = r"\p{P}+"
_DASHES = ["--", "—"]
_SYMBOLS = [chr(code) for code in (*range(0x2600, 0x2700), *range(0x1F600, 0x1F650))]
_WORD = r"[\p{L}\p{M}]{3,}"
_ALONE, _LOOSE_PERIODS = 0.03, 0.1
# Title Case often leaves words this short as they are.
_LONGEST_MINOR_WORD = 3


def vary_sentences(tokens: GoldTokens, random: np.random.Generator, drop: float) -> GoldTokens:
    """New neighbours for sentences, other paragraphs, and a share `drop` without final marks."""
    ends = tokens.ends_sentence
    sentence: Offsets = np.cumsum(ends) - ends
    shuffled = random.random(tokens.document[-1] + 1) < 0.5
    place = random.random(sentence[-1] + 1)[sentence] * shuffled[tokens.document]
    tokens = tokens.take(np.lexsort((place, tokens.document)))

    marked = tokens.ends_sentence & matches(tokens.form, _PUNCTUATION)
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
        | before & np.roll(tokens.ends_paragraph, -1)
        | tokens.ends_sentence & (random.random(len(marked)) < _ALONE),
        sure=tokens.sure | before,
    )
    return tokens.take(~dropped)


def vary_marks(tokens: GoldTokens, random: np.random.Generator) -> GoldTokens:
    """Closed-up dashes and emoji, which real text has and most treebanks lack."""
    form, labels, touches = tokens.form.copy(), tokens.labels.copy(), tokens.touches.copy()
    inner = ~tokens.ends_sentence & ~np.roll(tokens.ends_sentence, 1)
    chance = random.random(len(form))
    loose = matches(form, _DASH) & ~touches & ~np.roll(touches, 1)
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


def swap_words(tokens: GoldTokens, others: GoldTokens, random: np.random.Generator) -> GoldTokens:
    """Other words beside punctuation, so that few endings are taken for abbreviations."""
    if not len(others):
        return tokens
    words, marks = matches(tokens.form, _WORD), matches(tokens.form, _PUNCTUATION)
    beside = tokens.touches & np.roll(marks, -1) | np.roll(tokens.touches & marks, 1)
    rows = np.flatnonzero(words & beside & (random.random(len(words)) < 0.4))
    # Every distinct word is as likely, since the words that come later are mostly rare ones.
    chosen = random.integers(len(others), size=len(rows))
    form, labels = tokens.form.copy(), tokens.labels.copy()
    form[rows], labels[rows] = others.form[chosen], others.labels[chosen]
    return replace(tokens, form=form, labels=labels)


def vary_case(tokens: GoldTokens, random: np.random.Generator, share: float) -> GoldTokens:
    """About this share of the text in capitals or in Title Case: paragraphs, and some sentences."""
    form = tokens.form.copy()
    for ends, own in ((tokens.ends_paragraph, 0.8 * share), (tokens.ends_sentence, 0.2 * share)):
        chance = random.random(ends.sum() + 1)[np.cumsum(ends) - ends]
        for row in np.flatnonzero(chance < own).tolist():
            old, style = form[row], chance[row] / own
            if style < 0.5:
                new = old.upper()
            elif style < 0.75 or len(old) > _LONGEST_MINOR_WORD:
                new = old[0].upper() + old[1:]
            else:
                continue
            # Each character has its label.
            form[row] = new if len(new) == len(old) else old
    return replace(tokens, form=form)


def loosen_periods(tokens: GoldTokens, random: np.random.Generator) -> GoldTokens:
    """Some abbreviations apart from their periods, as the cutter leaves those it does not know."""
    loose = matches(tokens.form, r"\p{L}{2,}\.") & (random.random(len(tokens)) < _LOOSE_PERIODS)
    rows = np.flatnonzero(loose) + np.arange(np.count_nonzero(loose))
    tokens = tokens.take(np.repeat(np.arange(len(loose)), 1 + loose))
    for row in rows.tolist():
        tokens.form[row : row + 2] = tokens.form[row][:-1], "."
        tokens.labels[row : row + 2] = tokens.labels[row][:-1], plain_labels(".")
    tokens.touches[rows] = True
    tokens.ends_sentence[rows] = tokens.ends_paragraph[rows] = False
    return tokens
