"""Corrects a network segmenter where a language's file of data is sure of the answer.

A small treebank has too few abbreviations, quotation marks and joined pronouns to learn them from.
Wherever no rule applies, the networks decide.
"""

from collections import defaultdict
from functools import cache, lru_cache
from itertools import product
from typing import Any

import numpy as np
import pyarrow as pa
import regex
from numpy.typing import NDArray

from arcmill.arrays import Flags, Offsets, Scores, kernel, offsets_of, ranges
from arcmill.compiling import jitable
from arcmill.encodings.word_list import WordList
from arcmill.languages.grammar import SegmentRules
from arcmill.string_table import EMPTY, StringTable, code_points, extended, slot_of
from arcmill.text.documents.characters import CharacterTable, Codes, distinct_runs, to_text
from arcmill.text.documents.cleaning import PARAGRAPH_BREAK, CleanText
from arcmill.text.learned.cutter import CutText

# What a character is. A quote may open or close.
_CAPITAL, _SMALL, _DIGIT, _ROMAN, _STOP, _WIDE_STOP, _OPENING, _CLOSING, _QUOTE, _DASH = (
    1 << bit for bit in range(10)
)
_INVERTED, _ENDS_SPEECH = 1 << 10, 1 << 11
_LETTER = _CAPITAL | _SMALL
# A row of the table of characters has those flags, and above them the character in lower case.
_LOWER_SHIFT = 32
# The lists that a word is in.
_LISTS = (
    "openers", "name_particles", "never_last", "before_numbers", "maybe_last", "units",
    "before_letters", "surname_endings", "before_ordinals", "after_ordinals", "continuing",
    "articles",
)  # fmt: skip
_OPENER, _PARTICLE, _NEVER_LAST, _BEFORE_NUMBER, _MAYBE_LAST, _UNIT = (1 << n for n in range(6))
_BEFORE_LETTER, _SURNAME, _BEFORE_ORDINAL, _AFTER_ORDINAL = (1 << n for n in range(6, 10))
_CONTINUING, _ARTICLE = 1 << 10, 1 << 11
# The verdicts on a stop. With the last two, a period leaves its token or joins the one before.
_UNSURE, _ENDS, _GOES_ON, _ENDS_APART, _ORDINAL = range(5)
# As log-odds: more than a line break adds.
_SURE = 20.0
_PERIOD = ord(".")
# Where the Latin letters end, and the range of Japanese and Chinese ones.
_GREEK, _KANA, _HAN_END = 0x370, 0x3040, 0xA000
_LONGEST_WORD, _LONGEST_ENDING, _MOST_MARKS = 40, 3, 4
_SHORT_STEM = 2
_REMEMBERED = 1 << 13


class Rules:
    """`listed` is the model's word list, which tells a verb with pronouns from another word."""

    def __init__(self, rules: SegmentRules, listed: WordList | None) -> None:
        self._rules, self._listed = rules, listed
        self._characters = _characters(rules)
        lists = defaultdict[str, int](int)
        for bit, name in enumerate(_LISTS):
            for word in getattr(rules, name):
                lists[word] |= 1 << bit
        self._words = _table(lists)
        self._token = regex.compile(rules.token)
        # By how a token ends: how its verb ends, and the pronouns.
        self._joined = {
            host + "".join(pronouns): (host, [each for each in pronouns if each])
            for host in rules.hosts
            for pronouns in product(*[["", *sorted(each)] for each in rules.pronouns])
            if any(pronouns) and "".join(pronouns) not in rules.never_alone
        }
        # Read from the end: 2 for all of an ending, and 1 for a part of one.
        parts = {each[::-1][:size]: 1 for each in self._joined for size in range(1, len(each))}
        self._endings = _table(parts | {each[::-1]: 2 for each in self._joined})
        self._words_of = lru_cache(_REMEMBERED)(self._verb_and_pronouns)

    def tokens(self, text: CleanText, cut: CutText) -> CutText:
        if self._rules.signs:
            cut = self._by_pattern(text, cut)
        return self._with_pronouns(text, cut) if self._joined else cut

    def sentences(
        self, codes: Codes, starts: Offsets, ends: Offsets, paragraphs: Offsets, odds: Scores
    ) -> tuple[Offsets, Offsets]:
        """Correct each token's log-odds of starting a sentence, in place.

        Returns the tokens that must lose their final period, and the periods of ordinals.
        """
        verdicts, characters = np.zeros(len(starts), np.uint8), self._characters.covering(codes)
        text = codes, characters, self._words.keys, self._words.values
        _judge(text, starts, ends, paragraphs, odds, verdicts)
        ordinals = verdicts == _ORDINAL if self._rules.whole_ordinals else verdicts[:0]
        return np.flatnonzero(verdicts == _ENDS_APART), np.flatnonzero(ordinals)

    def _by_pattern(self, text: CleanText, cut: CutText) -> CutText:
        """The pattern reads only the chunks that have a sign inside."""
        codes = text.codes
        signs = np.concatenate([np.flatnonzero(codes[:-1] == ord(c)) for c in self._rules.signs])
        signs = signs[~(text.blank[signs + 1] | text.blank[signs - 1] | text.glued[signs])]
        if not len(signs):
            return cut
        chunks = np.unique(np.searchsorted(text.chunk_ends, signs, "right"))
        firsts = text.chunk_starts[chunks]
        places = ranges(firsts, np.minimum(text.chunk_ends[chunks] + 1, len(codes)) - firsts)
        shown = to_text(codes[places])
        spans = [found.span() for found in self._token.finditer(shown)]
        if not spans:
            return cut
        firsts, lasts = (places[edges] for edges in (np.array(spans) - [0, 1]).T)
        begins, closes = np.zeros((2, len(codes) + 1), np.bool_)
        begins[cut.starts] = closes[cut.ends] = True
        inside = ranges(firsts + 1, lasts - firsts)
        begins[inside] = closes[inside] = False
        edges = np.concatenate([firsts, lasts + 1])
        edges = edges[(edges > 0) & (edges < len(codes))]
        edges = edges[~(text.blank[edges] | text.blank[edges - 1])]
        begins[edges] = closes[edges] = True
        starts, ends = np.flatnonzero(begins), np.flatnonzero(closes)
        rows = np.searchsorted(starts, cut.starts[cut.multiword]).clip(max=len(starts) - 1)
        same = (starts[rows] == cut.starts[cut.multiword]) & (ends[rows] == cut.ends[cut.multiword])
        return CutText(starts, ends, rows[same], cut.words.filter(same))

    def _with_pronouns(self, text: CleanText, cut: CutText) -> CutText:
        found, characters = (
            np.zeros(len(cut.starts), np.bool_),
            self._characters.covering(text.codes),
        )
        if self._rules.articles:
            # It is a noun, unless the word list shows below that it is a verb.
            nouns = np.zeros(len(cut.multiword), np.bool_)
            _after_article((text.codes, characters, *self._words), cut[:2], cut.multiword, nouns)
            cut = cut._replace(multiword=cut.multiword[~nouns], words=cut.words.filter(~nouns))
        _with_ending((text.codes, characters, *self._endings), cut.starts, cut.ends, found)
        if not len(rows := np.flatnonzero(found)):
            return cut
        sizes = cut.ends[rows] - cut.starts[rows]
        tokens, which = distinct_runs(
            text.codes[ranges(cut.starts[rows], sizes)], offsets_of(sizes)
        )
        words = list(map(self._words_of, tokens))
        counts = np.array([len(each) for each in words])[which]
        found[rows[counts == 0]] = False
        kept, several = ~found[cut.multiword], counts > 1
        lists = pa.array(words, pa.list_(pa.string())).take(which[several])
        lists = pa.concat_arrays([cut.words.filter(kept), lists])
        rows = np.concatenate([cut.multiword[kept], rows[several]])
        order = np.argsort(rows)
        return CutText(cut.starts, cut.ends, rows[order], lists.take(order))

    def _verb_and_pronouns(self, utf32: bytes) -> list[str]:
        """The words of a token that ends as a verb with pronouns does, or none if in doubt."""
        token, listed, rules = utf32.decode("utf-32-le"), self._listed, self._rules
        lower = token.lower()
        if not listed or len(lower) != len(token) or not token.isalpha():
            return []
        readings = [
            (n, self._joined[lower[n:]]) for n in range(len(lower)) if lower[n:] in self._joined
        ]
        for size, (ending, pronouns) in readings:
            for spelled in rules.hosts[ending]:
                if self._is_verb(listed, lower[:size], spelled):
                    recase = str.upper if token.isupper() else str
                    verb = (
                        token[:size] + recase(spelled) if size else token[0] + recase(spelled[1:])
                    )
                    return [verb, *map(recase, pronouns)]
        # Another word if the list knows it so, or if it is too short to be a rare verb.
        size, (ending, _) = readings[-1]
        lemmas = listed.lemmas(lower, "VERB")
        if size <= _SHORT_STEM and ending in rules.verb_forms and not lemmas:
            return [token]
        verb = lower[:size] + rules.hosts[ending][0]
        related = {verb + rules.infinitive_ending, verb + rules.reflexive}.intersection(lemmas)
        return [token] if lemmas and not related and ending in rules.verb_forms else []

    def _is_verb(self, listed: WordList, stem: str, ending: str) -> bool:
        """An infinitive is the lemma of its own forms, and a gerund is longer than its lemma."""
        if ending not in self._rules.verb_forms:
            return any(
                len(each) < len(stem + ending) for each in listed.lemmas(stem + ending, "VERB")
            )
        # A dictionary may give it with its reflexive pronoun.
        verb = stem + ending
        infinitives = {
            verb + each for each in (self._rules.infinitive_ending, self._rules.reflexive)
        }
        forms = (stem + other for other in self._rules.verb_forms[ending])
        return any(infinitives.intersection(listed.lemmas(form, "VERB")) for form in forms)


def _table(values: dict[str, int]) -> StringTable:
    values = values or {" ": 0}
    return StringTable.of(*code_points(list(values)), list(values.values()), default=0)


def _characters(rules: SegmentRules) -> CharacterTable:
    return _characters_with(rules.opening_marks, rules.closing_marks, rules.speech_ends)


@cache
def _characters_with(opening: str, closing: str, speech_ends: str) -> CharacterTable:
    members = {
        _ROMAN: "IVXL",
        _STOP: ".?!…",
        _WIDE_STOP: "。．？！",
        _OPENING: opening,
        _CLOSING: closing,
        _QUOTE: "\"'«»‹›„“”‚‘’",
        _DASH: "-–—",
        _INVERTED: "¿¡",
        _ENDS_SPEECH: speech_ends,
    }

    def describe(char: str) -> int:
        flags = sum(flag for flag, chars in members.items() if char in chars)
        flags |= _CAPITAL if char.isupper() else _SMALL * char.isalpha() | _DIGIT * char.isdecimal()
        return ord(char.lower()[0]) << _LOWER_SHIFT | flags

    return CharacterTable(describe, np.int64)


# The characters, the table of characters, and the two arrays of a `StringTable`.
_Text = tuple[Codes, NDArray[np.int64], Any, Any]


@kernel
def _with_ending(text: _Text, starts: Offsets, ends: Offsets, found: Flags) -> None:
    codes, characters, keys, values = text
    for token in range(len(starts)):
        key = EMPTY
        for place in range(ends[token] - 1, starts[token] - 1, -1):
            key = extended(key, characters[codes[place]] >> _LOWER_SHIFT)
            value = values[slot_of(key, keys)]
            if value != 1:
                found[token] = value == 2 and ends[token] - starts[token] <= _LONGEST_WORD
                break


@kernel
def _after_article(text: _Text, edges: tuple[Offsets, ...], tokens: Offsets, found: Flags) -> None:
    starts, ends = edges
    for row, token in enumerate(tokens):
        if (
            token
            and starts[token] - ends[token - 1] <= 1
            and text[0][starts[token] - 1] != PARAGRAPH_BREAK
        ):
            found[row] = _lists(text, starts[token - 1], ends[token - 1]) & _ARTICLE != 0


@jitable(_nrt=False)
def _kind(text: _Text, place: int) -> Any:
    return text[1][text[0][place]] if place < len(text[0]) else 0


@jitable(_nrt=False)
def _lists(text: _Text, start: int, end: int) -> Any:
    """Those that hold these characters, in lower case and without spaces."""
    codes, characters, keys, values = text
    key = EMPTY
    for place in range(start, min(end, start + _LONGEST_WORD)):
        if codes[place] > ord(" "):
            key = extended(key, characters[codes[place]] >> _LOWER_SHIFT)
    return values[slot_of(key, keys)]


@jitable(_nrt=False)
def _stem_lists(text: _Text, start: int, end: int) -> Any:
    """Those that hold the word, or the word without an ending."""
    found = 0
    for size in range(max(end - start - _LONGEST_ENDING, 1), end - start + 1):
        found |= _lists(text, start, start + size)
    return found


@jitable(_nrt=False)
def _first_of_word(text: _Text, starts: Offsets, ends: Offsets, token: int) -> int:
    """The first of the tokens that touch, after any brackets and quotation marks."""
    for _ in range(_LONGEST_WORD):
        if not token or ends[token - 1] != starts[token]:
            break
        if _kind(text, ends[token - 1] - 1) & (_OPENING | _QUOTE | _INVERTED):
            break
        token -= 1
    return token


@kernel
def _judge(
    text: _Text,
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
        if not kind & (_STOP | _WIDE_STOP | _OPENING | _CLOSING):
            continue
        paragraph = paragraphs[token]
        if kind & _CLOSING:
            depth = max(depth - 1, 0)
            continue
        if paragraphs[token + 1] != paragraph:
            continue
        if kind & _OPENING:
            depth += 1
            # A cut after a quotation mark that opens belongs before it, or nowhere.
            if odds[token + 1] > 0 and kind & _QUOTE and ends[token] - starts[token] == 1:
                last = ends[max(token - 1, 0)] - 1
                if _kind(text, last) & _STOP or codes[last] == ord(":"):
                    odds[token] = odds[token + 1]
                odds[token + 1] = -_SURE
            continue

        if (
            codes[ends[token] - 1] == ord("?")
            and _KANA <= codes[max(ends[token] - 2, 0)] < _HAN_END
        ):
            kind = _WIDE_STOP

        # Closing marks stay with their stop, and a cut among them moves behind them.
        after, moved = token + 1, False
        while after < count and paragraphs[after] == paragraph and after - token <= _MOST_MARKS:
            mark, touches = _kind(text, starts[after]), starts[after] == ends[after - 1]
            closes = mark & _CLOSING or (mark & _QUOTE and touches and not kind & _WIDE_STOP)
            if not closes or _kind(text, ends[after] - 1) & (_LETTER | _DIGIT):
                break
            moved |= odds[after] > 0
            odds[after] = -_SURE
            after += 1
        if after == count or paragraphs[after] != paragraph:
            continue
        closed, verdict = after > token + 1, _UNSURE

        if kind & _WIDE_STOP:
            following = _kind(text, starts[after])
            before = codes[max(ends[token] - 2, 0)]
            if _lists(text, starts[after], ends[after]) & _CONTINUING:
                verdict = _GOES_ON if closed else _UNSURE
            elif not following & (_LETTER | _DIGIT | _OPENING):
                verdict = _UNSURE
            elif closed:
                speech = (
                    _kind(text, starts[after - 1]) & _ENDS_SPEECH and depth <= after - token - 1
                )
                verdict = _ENDS if speech or moved else _UNSURE
            elif not depth:
                # Not the point of a number or of an abbreviation, nor the mark of a brand.
                latin = characters[before] & (_CAPITAL | _DIGIT) or before < _GREEK
                latin = latin or ord("ａ") <= before <= ord("ｚ")
                stop = codes[ends[token] - 1]
                verdict = _ENDS if not latin or stop == ord("？") or stop == ord("。") else _UNSURE
        elif starts[after] > ends[after - 1]:
            verdict = _after_stop(text, starts, ends, paragraphs, odds, (token, after, depth))
            if moved and verdict == _UNSURE:
                verdict = _GOES_ON if _kind(text, starts[after]) & _SMALL else _ENDS
        elif moved and _kind(text, starts[after]) & (_LETTER | _OPENING):
            verdict = _ENDS

        if verdict != _UNSURE:
            odds[after] = _SURE if verdict in (_ENDS, _ENDS_APART) else -_SURE
            alone = ends[token] - starts[token] == 1
            verdicts[token] = verdict * (alone == (verdict == _ORDINAL))


@jitable(_nrt=False)
def _after_stop(
    text: _Text,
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
        mark = _kind(text, place)
        inverted |= mark & _INVERTED != 0
        if not mark & (_OPENING | _QUOTE | _INVERTED | _DASH):
            break
        spaced = place + 1 < len(codes) and codes[place + 1] == ord(" ")
        if spaced and not mark & (_OPENING | _DASH):
            return _UNSURE
        place += 1 + spaced
    end, following = place, _kind(text, place)
    while _kind(text, end) & _LETTER and end - place < _LONGEST_WORD:
        end += 1
    is_word = end > place and not (end < len(codes) and codes[end] in (_PERIOD, ord("-")))
    capital = following & _CAPITAL != 0
    next_lists = _lists(text, place, end) if is_word else 0
    opener = capital and (inverted or next_lists & _OPENER != 0)

    first = _first_of_word(text, starts, ends, token)
    start = starts[first]
    if codes[stop] != _PERIOD:
        # A name may hold the mark, and so may a quotation or an aside inside a sentence.
        if codes[stop] == ord("…") or depth > after - token - 1:
            return _UNSURE
        if closed:
            plain = capital and _kind(text, ends[after - 1] - 1) & _QUOTE != 0
        else:
            plain = capital and not _kind(text, start) & _CAPITAL and start < stop
        aside = closed and start == stop and token and _kind(text, ends[token - 1] - 1) & _OPENING
        return _ENDS if (opener or plain) and not aside else _UNSURE
    if start == stop or codes[stop - 1] == _PERIOD:
        return _UNSURE

    # The word before, and whether this one may number an item of a list.
    own, earlier_lists, stem_lists, earlier = _lists(text, start, stop), 0, 0, 0
    if first and paragraphs[first - 1] == paragraphs[token]:
        before = starts[_first_of_word(text, starts, ends, first - 1)]
        earlier = _kind(text, ends[first - 1] - 1)
        earlier_lists = _lists(text, before, ends[first - 1])
        stem_lists = _stem_lists(text, before, ends[first - 1])
        if stop - start == 1 and _kind(text, start) & _CAPITAL and not earlier & _DIGIT:
            own = 0
        if codes[ends[first - 1] - 1] == _PERIOD:
            own |= _lists(text, before, stop)
    heads_item = odds[first] > 0 or not earlier & (_LETTER | _DIGIT)
    shared, periods, digits = -1, 0, 0
    for each in range(start, min(stop, start + _LONGEST_WORD)):
        shared &= _kind(text, each)
        periods += codes[each] == _PERIOD
        digits += _kind(text, each) & _DIGIT != 0
    if digits and not shared & _DIGIT:
        # A unit may touch its number.
        unit = stop
        while unit > start and not _kind(text, unit - 1) & _DIGIT and stop - unit < _MOST_MARKS:
            unit -= 1
        own, earlier = _lists(text, unit, stop) & _UNIT, _DIGIT

    if own & _UNIT and earlier & _DIGIT and capital:
        return _ENDS
    if own & _NEVER_LAST and not (own & _MAYBE_LAST and earlier & _DIGIT):
        return _UNSURE if opener or closed else _GOES_ON
    between_numbers = own & _MAYBE_LAST and own & _UNIT and earlier & _DIGIT
    if following & _DIGIT and not closed and (own & _BEFORE_NUMBER or between_numbers):
        return _GOES_ON
    if own & _MAYBE_LAST:
        return _ENDS if opener else _GOES_ON if following & _SMALL else _UNSURE
    if shared & (_DIGIT | _ROMAN) and stop - start <= 3 + (shared & _ROMAN != 0):
        if not (opener or closed) and place == starts[after]:
            counted = _stem_lists(text, place, end) & _AFTER_ORDINAL
            if counted or earlier_lists & _BEFORE_ORDINAL:
                return _ORDINAL
        if shared & _DIGIT or stop - start > 1:
            return _ENDS_APART if opener and not heads_item else _UNSURE
    if stop - start == 1 and shared & _LETTER:
        if heads_item or not capital:
            return _UNSURE
        if opener and not next_lists & _PARTICLE:
            return _ENDS_APART
        surname = 0
        for size in range(2, min(end - place - 1, 7)):
            surname |= _lists(text, end - size, end) & _SURNAME
        other_script = (codes[start] < _GREEK) != (codes[place] < _GREEK)
        named = stem_lists & _BEFORE_LETTER or other_script
        return _ENDS_APART if named and is_word and not surname else _UNSURE
    if periods or (next_lists & _PARTICLE and _kind(text, start) & _CAPITAL and stop - start < 5):
        return _ENDS if opener and not next_lists & _PARTICLE else _UNSURE
    return _ENDS_APART if opener else _ENDS if closed and capital else _UNSURE
