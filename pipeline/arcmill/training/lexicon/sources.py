"""Reads what a recipe's `[lexicon]` names."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from arcmill.errors import ArcmillError
from arcmill.training.recipe import LexiconRecipe
from arcmill.trees.files import read_text, split_lines

_WORDNET_PARTS = {"noun": "NOUN", "verb": "VERB", "adj": "ADJ", "adv": "ADV"}


@dataclass
class Knowledge:
    """All in lower case."""

    # Real words, inflected or not.
    words: set[str] = field(default_factory=set)
    # By part of speech.
    lemmas: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    # By form and part of speech: its lemmas, which no rule need lead to.
    listed: dict[tuple[str, str], list[str]] = field(default_factory=lambda: defaultdict(list))


def read_sources(recipe: LexiconRecipe) -> Knowledge:
    known = Knowledge()
    for path in recipe.words:
        # Possessives and phrases are never one word of a tree.
        lines = (line.lower() for _, line in _lines(path))
        known.words.update(line for line in lines if "'" not in line and len(line.split()) == 1)
    for path in recipe.inflections:
        for number, line in _lines(path):
            fields = [cell.strip() for cell in line.split("\t")]
            if len(fields) not in (2, 3) or not all(fields):
                raise ArcmillError(
                    f"{path}, line {number}: expected a form, a lemma and perhaps a UPOS tag, "
                    "with tabs between them"
                )
            for tag in fields[2:] or recipe.upos:
                known.listed[fields[0].lower(), tag].append(fields[1].lower())
                known.lemmas[tag].add(fields[1].lower())
    if recipe.wordnet:
        for part, tag in _WORDNET_PARTS.items():
            for _, line in _lines(f"{recipe.wordnet}/index.{part}"):
                # Unlike a line of the licence, an entry names its part of speech.
                if line.split()[1:2] == [part.replace("adv", "r")[0]]:
                    known.lemmas[tag].add(line.split()[0])
            for _, line in _lines(f"{recipe.wordnet}/{part}.exc"):
                form, *lemmas = line.split()
                if "_" not in line:
                    known.listed[form, tag] += lemmas
    return known


def _lines(path: str) -> Iterator[tuple[int, str]]:
    lines = [line.strip() for line in split_lines(read_text(path))]
    if not any(lines):
        raise ArcmillError(f"{path} holds no words")
    return ((number, line) for number, line in enumerate(lines, 1) if line)
