"""Tokens that a pattern finds, and verbs with joined pronouns."""

from functools import lru_cache
from itertools import product

import numpy as np
import pyarrow as pa
import regex

from arcmill.arrays import Flags, Offsets, kernel, offsets_of, ranges
from arcmill.encodings.word_list import WordList
from arcmill.languages.grammar import SegmentRules
from arcmill.string_table import EMPTY, extended, slot_of
from arcmill.text.documents.characters import distinct_runs, to_text
from arcmill.text.documents.cleaning import PARAGRAPH_BREAK, CleanText
from arcmill.text.learned.cutter import CutText
from arcmill.text.learned.rules.lookups import (
    ARTICLE,
    LONGEST_WORD,
    LOWER_SHIFT,
    Lookups,
    Text,
    lists_of,
    table_of,
)

_SHORT_STEM = 2
_REMEMBERED = 1 << 13


class TokenRules:
    """`listed` is the model's word list, which tells a verb with pronouns from another word."""

    def __init__(self, rules: SegmentRules, lookups: Lookups, listed: WordList | None) -> None:
        self._rules, self._lookups, self._listed = rules, lookups, listed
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
        self._endings = table_of(parts | {each[::-1]: 2 for each in self._joined})
        self._words_of = lru_cache(_REMEMBERED)(self._verb_and_pronouns)

    def __call__(self, text: CleanText, cut: CutText) -> CutText:
        if self._rules.signs:
            cut = self._by_pattern(text, cut)
        return self._with_pronouns(text, cut) if self._joined else cut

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
        found, known = np.zeros(len(cut.starts), np.bool_), self._lookups.text(text.codes)
        if self._rules.articles:
            # It is a noun, unless the word list shows below that it is a verb.
            nouns = np.zeros(len(cut.multiword), np.bool_)
            _after_article(known, cut[:2], cut.multiword, nouns)
            cut = cut._replace(multiword=cut.multiword[~nouns], words=cut.words.filter(~nouns))
        _with_ending((*known[:2], *self._endings), cut.starts, cut.ends, found)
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


@kernel
def _with_ending(text: Text, starts: Offsets, ends: Offsets, found: Flags) -> None:
    codes, characters, keys, values = text
    for token in range(len(starts)):
        key = EMPTY
        for place in range(ends[token] - 1, starts[token] - 1, -1):
            key = extended(key, characters[codes[place]] >> LOWER_SHIFT)
            value = values[slot_of(key, keys)]
            if value != 1:
                found[token] = value == 2 and ends[token] - starts[token] <= LONGEST_WORD
                break


@kernel
def _after_article(text: Text, edges: tuple[Offsets, ...], tokens: Offsets, found: Flags) -> None:
    starts, ends = edges
    for row, token in enumerate(tokens):
        if (
            token
            and starts[token] - ends[token - 1] <= 1
            and text[0][starts[token] - 1] != PARAGRAPH_BREAK
        ):
            found[row] = lists_of(text, starts[token - 1], ends[token - 1]) & ARTICLE != 0
