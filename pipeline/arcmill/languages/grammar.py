"""A language's word lists, and the habits of its treebanks, from its one file in `data/`."""

import tomllib
from functools import cache
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator

# A file gives a list of words as one string, with white space between them.
Words = Annotated[frozenset[str], BeforeValidator(str.split)]
Ordered = Annotated[tuple[str, ...], BeforeValidator(str.split)]


class Conventions(BaseModel, frozen=True, extra="forbid"):
    """For enhanced graphs. The defaults are what UD's guidelines ask of every language."""

    # The relations that name their preposition, subordinator or conjunction: `obl:in`.
    marked: Words = frozenset({"obl", "nmod", "advcl", "acl"})
    # The markers that each of them may name. None allows any.
    markers: dict[str, Words] | None = None
    spellings: dict[str, str] = {}
    # Adverbs that mark a clause as a subordinator does.
    marking_adverbs: Words = frozenset()
    # Of two subordinators the first is named: `om te` gives `advcl:om`.
    first_mark: bool = False
    # `obl` and `nmod` end in the word's morphological case: `obl:na:acc`.
    case_feature: bool = False
    # A later conjunct of the root is a root too.
    shared_root: bool = False
    # The subject of a controlled verb is `nsubj:xsubj`, not `nsubj`.
    xsubj: bool = True
    # An antecedent takes the place of its relative pronoun.
    relatives: bool = True
    # Verbs whose subject, not their object, does what their complement says.
    subject_control: Words = frozenset()
    # Where a relative clause may lack its pronoun, the nouns that are then no object of it.
    circumstances: Words | None = None


Modality = Literal[
    "asserted", "unknown", "reported", "denied", "prevented", "almost", "possible", "necessary",
    "future", "conditional", "wanted", "intended", "attempted", "requested", "asked",
]  # fmt: skip


class FactWords(BaseModel, frozen=True, extra="forbid"):
    """For facts and quotations. An entry is a lemma or a form in lower case, or `two_words`."""

    # The modality that a word gives to a clause. `governors` are the auxiliaries, and the verbs,
    # adjectives and nouns that take a clause. `markers` are prepositions and conjunctions.
    governors: dict[Modality, Words] = {}
    adverbs: dict[Modality, Words] = {}
    markers: dict[Modality, Words] = {}
    # What the present subjunctive means outside any other clause.
    subjunctive: Modality = "unknown"
    # Only these words pass a clause on as true: auxiliaries of tense and voice, governors of an
    # infinitive ("manage") and of a finite clause ("regret"), and conjunctions ("because").
    plain_auxiliaries: Words = frozenset()
    implicatives: Words = frozenset()
    factives: Words = frozenset()
    entailing_markers: Words = frozenset()
    # Markers that say nothing of a main clause, such as Japanese "て".
    plain_markers: Words = frozenset()
    # Governors that pass a clause on as true, or as false when they are negated: "true".
    affirming: Words = frozenset()
    # Governors that pass a clause on as false: "fail", "untrue".
    negating: Words = frozenset()
    saying: Words = frozenset()
    # Words that name the source of a sentence: "according to".
    sources: Words = frozenset()
    # Adverbs, determiners, pronouns and conjunctions, beside those that features mark.
    negation: Words = frozenset()
    # Words that hold no negation or modality, though they seem to: "not only".
    neutral: Words = frozenset()
    # A negation that the second list cancels: French "ne" before "que".
    weak_negation: Words = frozenset()
    restrictives: Words = frozenset()
    # A prefix that negates a verb, and the verbs that merely begin so.
    negative_prefix: str = ""
    not_prefixed: Words = frozenset()
    # Conjunctions: "or", "but", and the "that" which is no part of a quotation.
    alternatives: Words = frozenset()
    contrasts: Words = frozenset()
    complementizers: Words = frozenset()
    # Beside those that features mark.
    relatives: Words = frozenset()
    definite: Words = frozenset()
    passive_auxiliaries: Words = frozenset()
    # The marker of a passive's agent, and nouns that are no agent after it: "by rail".
    agent_markers: Words = frozenset()
    means: Words = frozenset()
    # The "it" of "it was said that", and the "of" of "Bank of England".
    placeholders: Words = frozenset()
    name_links: Words = frozenset()
    # A reflexive clitic makes a verb passive if its subject follows and it is not `pronominal`,
    # or if it is `transitive`.
    reflexives: Words = frozenset()
    pronominal: Words = frozenset()
    transitive: Words = frozenset()
    # A particle is written before its verb, as one word: "angeben".
    joins_particles: bool = False
    # A clause that begins with its verb is a condition: "Kauft sie, so zahlt er".
    inverts_conditions: bool = False
    # Every relative clause has a comma, so the comma does not make it an aside.
    comma_before_clauses: bool = False
    # For the role of an argument.
    times: Words = frozenset()
    time_markers: Words = frozenset()
    places: Words = frozenset()
    place_markers: Words = frozenset()
    units: Words = frozenset()
    recipient_markers: Words = frozenset()
    giving: Words = frozenset()
    opening_marks: Words = frozenset({'"', "“", "„", "«", "``", "「"})
    closing_marks: Words = frozenset({'"', "”", "“", "»", "''", "」"})


class SegmentRules(BaseModel, frozen=True, extra="forbid"):
    """Corrections of a segmenter. Words are in lower case, without spaces or a final period."""

    # Marks that only open or only close. A stop before one of `speech_ends` ends a sentence in a
    # script without capitals, unless one of `continuing` follows.
    opening_marks: str = "(["
    closing_marks: str = ")]"
    speech_ends: str = ""
    continuing: Words = frozenset()
    # Words that have a capital only at the start of a sentence, and those that may also start a
    # surname.
    openers: Words = frozenset()
    name_particles: Words = frozenset()
    # Abbreviations that end no sentence, that end none before a number, and that may end one.
    never_last: Words = frozenset()
    before_numbers: Words = frozenset()
    maybe_last: Words = frozenset()
    # After a number and before a capital, these end a sentence.
    units: Words = frozenset()
    # A letter after one of these stems is no initial, unless the next word ends as a surname does.
    before_letters: Words = frozenset()
    surname_endings: Words = frozenset()
    # A number and its period are an ordinal after one of the first, or before one of these stems.
    before_ordinals: Words = frozenset()
    after_ordinals: Words = frozenset()
    # An ordinal's period is part of its token.
    whole_ordinals: bool = False
    # A pattern whose every match is a token. It reads only words with one of `signs` inside.
    token: str = ""
    signs: str = ""
    # How a verb ends before joined pronouns, and how it may end as a word on its own.
    hosts: dict[str, Ordered] = {}
    # The pronouns that come first and those that come second. Some never come alone.
    pronouns: tuple[Words, ...] = ()
    never_alone: Words = frozenset()
    # After these, a token is one word unless it is known to be a verb with pronouns.
    articles: Words = frozenset()
    # For each ending of an infinitive, endings of other forms by which the word list knows a verb.
    verb_forms: dict[str, Ordered] = {}
    # What an infinitive drops before a pronoun, and the pronoun that a dictionary may leave on it.
    infinitive_ending: str = ""
    reflexive: str = ""


class LemmaRule(BaseModel, frozen=True, extra="forbid"):
    """For the words with this tag whose features match a pattern. The first such rule counts."""

    upos: str
    features: str
    # A word that the list lacks is inflected as its longest listed last part is.
    compounds: bool = False
    # The list's dictionaries have no tags, and give some nouns' lemmas to adjectives. A lemma that
    # is not listed with this ending is no adjective, and serves the noun.
    adjective_ending: str = ""
    # `ending>one,other`: no lemma ends so, and these may replace it, the likeliest first.
    endings: Ordered = ()
    # What may follow each ending, and what then follows its replacement. `-` is nothing.
    tails: Ordered = ("-",)
    # Letters that the endings spell otherwise.
    spellings: dict[str, str] = {}


class Grammar(BaseModel, frozen=True, extra="forbid"):
    segments: SegmentRules | None = None
    lemmas: tuple[LemmaRule, ...] = ()
    graphs: Conventions = Conventions()
    facts: FactWords = FactWords()
    names: dict[str, Words] = {}
    prose: dict[str, Words] = {}


@cache
def grammar_of(language: str | None) -> Grammar:
    """By a code such as `en`. A language that has no file gets the defaults."""
    files = {file.stem: file for file in Path(__file__).with_name("data").glob("*.toml")}
    if language not in files:
        return Grammar()
    return Grammar.model_validate(tomllib.loads(files[language].read_text("utf-8")))
