"""Corrects a network segmenter where a language's file of data is sure of the answer.

A small treebank has too few abbreviations, quotation marks and joined pronouns to learn them from.
Wherever no rule applies, the networks decide.
"""

from arcmill.encodings.word_list import WordList
from arcmill.languages.grammar import SegmentRules
from arcmill.text.learned.rules.lookups import Lookups
from arcmill.text.learned.rules.sentences import SentenceRules
from arcmill.text.learned.rules.tokens import TokenRules


class Rules:
    def __init__(self, rules: SegmentRules, listed: WordList | None) -> None:
        lookups = Lookups(rules)
        self.tokens = TokenRules(rules, lookups, listed)
        self.sentences = SentenceRules(rules, lookups)
