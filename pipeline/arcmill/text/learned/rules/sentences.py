"""Whether a stop ends a sentence."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from arcmill.arrays import Offsets, Scores, kernel
from arcmill.compiling import jitable
from arcmill.languages.grammar import SegmentRules
from arcmill.text.documents.characters import Codes
from arcmill.text.learned.rules.lookups import (
    AFTER_ORDINAL,
    BEFORE_LETTER,
    BEFORE_NUMBER,
    BEFORE_ORDINAL,
    CAPITAL,
    CLOSING,
    CONTINUING,
    DASH,
    DIGIT,
    ENDS_SPEECH,
    INVERTED,
    LETTER,
    LONGEST_WORD,
    MAYBE_LAST,
    NEVER_LAST,
    OPENER,
    OPENING,
    PARTICLE,
    QUOTE,
    ROMAN,
    SMALL,
    STOP,
    SURNAME,
    UNIT,
    WIDE_STOP,
    Lookups,
    Text,
    kind_at,
    lists_of,
)

# The verdicts on a stop. With the last two, a period leaves its token or joins the one before.
_UNSURE, _ENDS, _GOES_ON, _ENDS_APART, _ORDINAL = range(5)
# As log-odds: more than a line break adds.
_SURE = 20.0
_PERIOD = ord(".")
# Where the Latin letters end, and the range of Japanese and Chinese ones.
_GREEK, _KANA, _HAN_END = 0x370, 0x3040, 0xA000
_LONGEST_ENDING, _MOST_MARKS = 3, 4


class SentenceRules:
    def __init__(self, rules: SegmentRules, lookups: Lookups) -> None:
        self._whole_ordinals, self._lookups = rules.whole_ordinals, lookups

    def __call__(
        self, codes: Codes, starts: Offsets, ends: Offsets, paragraphs: Offsets, odds: Scores
    ) -> tuple[Offsets, Offsets]:
        """Correct each token's log-odds of starting a sentence, in place.

        Returns the tokens that must lose their final period, and the periods of ordinals.
        """
        verdicts = np.zeros(len(starts), np.uint8)
        _judge(self._lookups.text(codes), starts, ends, paragraphs, odds, verdicts)
        ordinals = verdicts == _ORDINAL if self._whole_ordinals else verdicts[:0]
        return np.flatnonzero(verdicts == _ENDS_APART), np.flatnonzero(ordinals)


@jitable(_nrt=False)
def _stem_lists(text: Text, start: int, end: int) -> Any:
    """Those that hold the word, or the word without an ending."""
    found = 0
    for size in range(max(end - start - _LONGEST_ENDING, 1), end - start + 1):
        found |= lists_of(text, start, start + size)
    return found


@jitable(_nrt=False)
def _first_of_word(text: Text, starts: Offsets, ends: Offsets, token: int) -> int:
    """The first of the tokens that touch, after any brackets and quotation marks."""
    for _ in range(LONGEST_WORD):
        if not token or ends[token - 1] != starts[token]:
            break
        if kind_at(text, ends[token - 1] - 1) & (OPENING | QUOTE | INVERTED):
            break
        token -= 1
    return token


@kernel
def _judge(
    text: Text,
    starts: Offsets,
    ends: Offsets,
    paragraphs: Offsets,
    odds: Scores,
    verdicts: NDArray[np.uint8],
) -> None:
    codes, characters, count = text[0], text[1], len(starts)
    # Of the brackets that are open in this sentence.
    depth = 0
    for token in range(count - 1):
        if odds[token] > 0 or (token and paragraphs[token - 1] != paragraphs[token]):
            depth = 0
        kind = characters[codes[ends[token] - 1]]
        if not kind & (STOP | WIDE_STOP | OPENING | CLOSING):
            continue
        paragraph = paragraphs[token]
        if kind & CLOSING:
            depth = max(depth - 1, 0)
            continue
        if paragraphs[token + 1] != paragraph:
            continue
        if kind & OPENING:
            depth += 1
            # A cut after a quotation mark that opens belongs before it, or nowhere.
            if odds[token + 1] > 0 and kind & QUOTE and ends[token] - starts[token] == 1:
                last = ends[max(token - 1, 0)] - 1
                if kind_at(text, last) & STOP or codes[last] == ord(":"):
                    odds[token] = odds[token + 1]
                odds[token + 1] = -_SURE
            continue

        if (
            codes[ends[token] - 1] == ord("?")
            and _KANA <= codes[max(ends[token] - 2, 0)] < _HAN_END
        ):
            kind = WIDE_STOP

        # Closing marks stay with their stop, and a cut among them moves behind them.
        after, moved = token + 1, False
        while after < count and paragraphs[after] == paragraph and after - token <= _MOST_MARKS:
            mark, touches = kind_at(text, starts[after]), starts[after] == ends[after - 1]
            closes = mark & CLOSING or (mark & QUOTE and touches and not kind & WIDE_STOP)
            if not closes or kind_at(text, ends[after] - 1) & (LETTER | DIGIT):
                break
            moved |= odds[after] > 0
            odds[after] = -_SURE
            after += 1
        if after == count or paragraphs[after] != paragraph:
            continue
        closed, verdict = after > token + 1, _UNSURE

        if kind & WIDE_STOP:
            following = kind_at(text, starts[after])
            before = codes[max(ends[token] - 2, 0)]
            if lists_of(text, starts[after], ends[after]) & CONTINUING:
                verdict = _GOES_ON if closed else _UNSURE
            elif not following & (LETTER | DIGIT | OPENING):
                verdict = _UNSURE
            elif closed:
                speech = (
                    kind_at(text, starts[after - 1]) & ENDS_SPEECH and depth <= after - token - 1
                )
                verdict = _ENDS if speech or moved else _UNSURE
            elif not depth:
                # Not the point of a number or of an abbreviation, nor the mark of a brand.
                latin = characters[before] & (CAPITAL | DIGIT) or before < _GREEK
                latin = latin or ord("ａ") <= before <= ord("ｚ")
                stop = codes[ends[token] - 1]
                verdict = _ENDS if not latin or stop == ord("？") or stop == ord("。") else _UNSURE
        elif starts[after] > ends[after - 1]:
            verdict = _after_stop(text, starts, ends, paragraphs, odds, (token, after, depth))
            if moved and verdict == _UNSURE:
                verdict = _GOES_ON if kind_at(text, starts[after]) & SMALL else _ENDS
        elif moved and kind_at(text, starts[after]) & (LETTER | OPENING):
            verdict = _ENDS

        if verdict != _UNSURE:
            odds[after] = _SURE if verdict in (_ENDS, _ENDS_APART) else -_SURE
            alone = ends[token] - starts[token] == 1
            verdicts[token] = verdict * (alone == (verdict == _ORDINAL))


@jitable(_nrt=False)
def _after_stop(
    text: Text,
    starts: Offsets,
    ends: Offsets,
    paragraphs: Offsets,
    odds: Scores,
    site: tuple[int, int, int],
) -> int:
    """The verdict on `token`, which ends in a stop. `after` is the first token after the space."""
    (token, after, depth), codes = site, text[0]
    stop, closed = ends[token] - 1, after > token + 1

    # The next word, behind any marks that open.
    place, inverted = starts[after], False
    for _ in range(_MOST_MARKS):
        mark = kind_at(text, place)
        inverted |= mark & INVERTED != 0
        if not mark & (OPENING | QUOTE | INVERTED | DASH):
            break
        spaced = place + 1 < len(codes) and codes[place + 1] == ord(" ")
        if spaced and not mark & (OPENING | DASH):
            return _UNSURE
        place += 1 + spaced
    end, following = place, kind_at(text, place)
    while kind_at(text, end) & LETTER and end - place < LONGEST_WORD:
        end += 1
    is_word = end > place and not (end < len(codes) and codes[end] in (_PERIOD, ord("-")))
    capital = following & CAPITAL != 0
    next_lists = lists_of(text, place, end) if is_word else 0
    opener = capital and (inverted or next_lists & OPENER != 0)

    first = _first_of_word(text, starts, ends, token)
    start = starts[first]
    if codes[stop] != _PERIOD:
        # A name may hold the mark, and so may a quotation or an aside inside a sentence.
        if codes[stop] == ord("…") or depth > after - token - 1:
            return _UNSURE
        if closed:
            plain = capital and kind_at(text, ends[after - 1] - 1) & QUOTE != 0
        else:
            plain = capital and not kind_at(text, start) & CAPITAL and start < stop
        aside = closed and start == stop and token and kind_at(text, ends[token - 1] - 1) & OPENING
        return _ENDS if (opener or plain) and not aside else _UNSURE
    if start == stop or codes[stop - 1] == _PERIOD:
        return _UNSURE

    # The word before, and whether this one may number an item of a list.
    own, earlier_lists, stem_lists, earlier = lists_of(text, start, stop), 0, 0, 0
    if first and paragraphs[first - 1] == paragraphs[token]:
        before = starts[_first_of_word(text, starts, ends, first - 1)]
        earlier = kind_at(text, ends[first - 1] - 1)
        earlier_lists = lists_of(text, before, ends[first - 1])
        stem_lists = _stem_lists(text, before, ends[first - 1])
        if stop - start == 1 and kind_at(text, start) & CAPITAL and not earlier & DIGIT:
            own = 0
        if codes[ends[first - 1] - 1] == _PERIOD:
            own |= lists_of(text, before, stop)
    heads_item = odds[first] > 0 or not earlier & (LETTER | DIGIT)
    shared, periods, digits = -1, 0, 0
    for each in range(start, min(stop, start + LONGEST_WORD)):
        shared &= kind_at(text, each)
        periods += codes[each] == _PERIOD
        digits += kind_at(text, each) & DIGIT != 0
    if digits and not shared & DIGIT:
        # A unit may touch its number.
        unit = stop
        while unit > start and not kind_at(text, unit - 1) & DIGIT and stop - unit < _MOST_MARKS:
            unit -= 1
        own, earlier = lists_of(text, unit, stop) & UNIT, DIGIT

    if own & UNIT and earlier & DIGIT and capital:
        return _ENDS
    if own & NEVER_LAST and not (own & MAYBE_LAST and earlier & DIGIT):
        return _UNSURE if opener or closed else _GOES_ON
    between_numbers = own & MAYBE_LAST and own & UNIT and earlier & DIGIT
    if following & DIGIT and not closed and (own & BEFORE_NUMBER or between_numbers):
        return _GOES_ON
    if own & MAYBE_LAST:
        return _ENDS if opener else _GOES_ON if following & SMALL else _UNSURE
    if shared & (DIGIT | ROMAN) and stop - start <= 3 + (shared & ROMAN != 0):
        if not (opener or closed) and place == starts[after]:
            counted = _stem_lists(text, place, end) & AFTER_ORDINAL
            if counted or earlier_lists & BEFORE_ORDINAL:
                return _ORDINAL
        if shared & DIGIT or stop - start > 1:
            return _ENDS_APART if opener and not heads_item else _UNSURE
    if stop - start == 1 and shared & LETTER:
        if heads_item or not capital:
            return _UNSURE
        if opener and not next_lists & PARTICLE:
            return _ENDS_APART
        surname = 0
        for size in range(2, min(end - place - 1, 7)):
            surname |= lists_of(text, end - size, end) & SURNAME
        other_script = (codes[start] < _GREEK) != (codes[place] < _GREEK)
        named = stem_lists & BEFORE_LETTER or other_script
        return _ENDS_APART if named and is_word and not surname else _UNSURE
    if periods or (next_lists & PARTICLE and kind_at(text, start) & CAPITAL and stop - start < 5):
        return _ENDS if opener and not next_lists & PARTICLE else _UNSURE
    return _ENDS_APART if opener else _ENDS if closed and capital else _UNSURE
