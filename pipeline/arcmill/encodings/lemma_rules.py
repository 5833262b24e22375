"""Mends lemmas that are invented or still inflected, by a language's endings and the word list."""

from collections.abc import Sequence
from itertools import chain, product
from os.path import commonprefix

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arcmill.arrays import Ids
from arcmill.encodings.labels import Labels
from arcmill.encodings.word_list import INFLECTED, WordList
from arcmill.languages.grammar import LemmaRule

_SHORTEST_STEM, _LONGEST_PREFIX = 2, 4


class LemmaRules:
    def __init__(self, rules: Sequence[LemmaRule], listed: WordList) -> None:
        self._rules, self._listed = rules, listed
        self._endings = list(map(_endings, rules))
        self._last_letters = [{ending[-2:] for ending in each} for each in self._endings]
        self._longest = [max(map(len, each), default=0) for each in self._endings]
        self._features, self._fits = pa.array([], pa.string()), np.zeros((1, len(rules)), np.bool_)

    def numbers(self, upos: pa.Array, feats: pa.Array) -> Ids:
        """The rule of each word, from 1. A word with none has 0."""
        tags, feats = Labels.from_arrow(upos), feats.dictionary_encode()
        if not feats.dictionary.equals(self._features):
            self._features, values = feats.dictionary, feats.dictionary.cast(pa.string())
            fits = [pc.match_substring_regex(values, rule.features) for rule in self._rules]
            self._fits = np.stack([np.append(each, False) for each in fits], axis=1)
        table = np.zeros((len(self._fits), len(tags.names)), np.int32)
        for number, rule in reversed(list(enumerate(self._rules))):
            if rule.upos in tags.names:
                table[self._fits[:, number], tags.names.index(rule.upos)] = number + 1
        rows = feats.indices.fill_null(len(table) - 1).to_numpy().astype(np.int64)
        found: Ids = table.take(rows * len(tags.names) + tags.ids)
        return found

    def __call__(self, form: str, lemma: str, number: int, *, is_listed: bool) -> str:
        word, found, listed = form.lower(), lemma.lower(), self._listed
        rule, start = self._rules[number - 1], 0
        # Most words: the list has given a lemma, and it ends as one does.
        if is_listed and found != word and found[-2:] not in self._last_letters[number - 1]:
            return lemma
        if len(word) != len(form) or not word[-1:].isalpha():
            return lemma
        if (
            rule.compounds
            and not is_listed
            and (found == word or not listed.lemmas(found, rule.upos))
        ):
            start = 0 if self._replaced(word, number - 1) else listed.last_part(word)
        part, guess = word[start:], found[start:] if found[:start] == word[:start] else ""
        if start:
            lemmas = listed.lemmas(part, rule.upos + INFLECTED) or [part]
            # The list knows no better if it takes the part for a lemma, as it does the guess.
            if guess not in lemmas and not (lemmas == [part] and listed.lemmas(guess, rule.upos)):
                guess = lemmas[0]
        mended = word[:start] + self._mended(part, guess, number - 1)
        if mended == found or lemma == found:
            return lemma if mended == found else mended
        kept = len(commonprefix([found, mended]))  # noqa: RUF071
        return lemma[:kept] + mended[kept:] if kept else mended.capitalize()

    def _mended(self, word: str, lemma: str, number: int) -> str:
        listed, rule = self._listed, self._rules[number]
        lemmas, is_verb = listed.lemmas(lemma, rule.upos), rule.upos == "VERB"
        if rule.adjective_ending and lemma == word and lemma in lemmas:
            other, *_ = listed.lemmas(word, "ADJ") or [word]
            if other != word and not listed.lemmas(other + rule.adjective_ending, "ADJ"):
                return other
        # The list knows the lemma as a form of another word. For a verb, that is its other aspect.
        if lemmas and not is_verb and lemma.casefold() not in map(str.casefold, lemmas):
            lemma = lemmas[0]
        inflected = self._replaced(lemma, number)
        if lemmas and not inflected:
            return lemma
        guesses = self._replaced(word, number) or inflected
        for guess in chain(*guesses):
            if guess in listed.lemmas(guess, rule.upos):
                return guess
        if not guesses or (lemmas and not is_verb):
            return lemma
        # A verb may be a listed one with a prefix.
        known = (each for each in guesses[0] if 0 < listed.last_part(each) <= _LONGEST_PREFIX)
        return next(known, guesses[0][0])

    def _replaced(self, word: str, number: int) -> list[list[str]]:
        """The lemmas that each ending of the word allows, from the longest."""
        endings = self._endings[number]
        for letter, spelled in self._rules[number].spellings.items():
            word = word.replace(letter, spelled)
        first = max(len(word) - self._longest[number], _SHORTEST_STEM)
        return [
            [word[:size] + added for added in endings[word[size:]]]
            for size in range(first, len(word))
            if word[size:] in endings
        ]


def _endings(rule: LemmaRule) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for ending, tail in product(rule.endings, rule.tails):
        (cut, _, added), (cut_too, _, added_too) = ending.partition(">"), tail.partition(">")
        cut_too = cut_too.strip("-")
        found.setdefault(cut + cut_too, []).extend(each + added_too for each in added.split(","))
    return found
