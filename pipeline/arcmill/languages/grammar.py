"""A language's word lists, and the habits of its treebanks, from its one file in `data/`."""

import tomllib
from functools import cache
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, BeforeValidator

# A file gives a list of words as one string, with white space between them.
Words = Annotated[frozenset[str], BeforeValidator(str.split)]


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


class Grammar(BaseModel, frozen=True, extra="forbid"):
    graphs: Conventions = Conventions()
    facts: dict[str, Words] = {}
    names: dict[str, Words] = {}


@cache
def grammar_of(language: str | None) -> Grammar:
    """By a code such as `en`. A language that has no file gets the defaults."""
    files = {file.stem: file for file in Path(__file__).with_name("data").glob("*.toml")}
    if language not in files:
        return Grammar()
    return Grammar.model_validate(tomllib.loads(files[language].read_text("utf-8")))
