"""Variants of the teacher's sentences, for names in places where edited text seldom has them."""

import csv
import re
from collections.abc import Iterator
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

from arcmill.trees.sentences import Sentences
from shipping.repositories import Repository

_INDEX = Repository("datasets/s-and-p-500-companies", "56509dd80619e4d8e1410c2260d68ddd3eab6068")
_PLAIN_NAME = re.compile(r"\w+( \w+)*( & \w+( \w+)*)?")
# With one of these words, a sentence shows that the name in it is a company's.
_OF_COMPANIES = re.compile(
    r"\b(its|shares|stock|shareholders|profits?|revenues?|sales|earnings|subsidiary|merger|"
    r"takeover|acquired?|customers|employees|CEO|executive|maker|bankruptcy|plants?|stores)\b"
)
_SENTENCES_A_COMPANY, _INVENTED_COMPANIES, _LONGEST = 7, 1500, 24


class Word(NamedTuple):
    form: str
    lemma: str | None
    upos: str
    xpos: str
    feats: str | None
    head: int
    deprel: str
    entity: str


Tree = list[Word]


class Name(NamedTuple):
    """The words of `tree` from `start` to `end` form one phrase."""

    tree: Tree
    start: int
    end: int


def as_trees(sentences: Sentences) -> list[Tree]:
    columns: Any = zip(*map(sentences.lists, Word._fields), strict=True)
    return [[Word(*values) for values in zip(*each, strict=True)] for each in columns]


def as_sentences(trees: list[Tree]) -> Sentences:
    columns = {name: [[getattr(word, name) for word in t] for t in trees] for name in Word._fields}
    return Sentences.from_lists(**columns)


def companies() -> list[str]:
    """Well-known ones, and those of the S&P 500."""
    known = re.split(r", |\n", Path(__file__).with_name("companies.txt").read_text("utf-8").strip())
    rows = csv.DictReader(_INDEX.read("data/constituents.csv").decode().splitlines())
    listed = (
        re.sub(r",? (Inc\.|Corporation|Company|\(.*\))$", "", row["Security"]) for row in rows
    )
    return sorted({name for name in (*known, *listed) if _PLAIN_NAME.fullmatch(name)})


def with_companies(business: list[Tree], everything: list[Tree], random: Random) -> Iterator[Tree]:
    """Real companies, and others made of surnames, in the place of the business news' own."""
    places = [
        name
        for name in _names(business, "ORG")
        if len(name.tree) <= _LONGEST and _stands_alone(name)
    ]
    for company in companies():
        for place in random.sample(places, _SENTENCES_A_COMPANY):
            yield _replaced(place, _company(company))
    telling = [p for p in places if _OF_COMPANIES.search(" ".join(w.form for w in p.tree))]
    people = (name for name in _names(everything, "PER") if name.end - name.start > 1)
    surnames = sorted({form for n in people if (form := n.tree[n.end - 1].form).isalpha()})
    for _ in range(_INVENTED_COMPANIES):
        name = random.choice(("{}", "{} {}", "{} {}", "{} & {}")).format(
            *random.sample(surnames, 2)
        )
        yield _replaced(random.choice(telling), _company(name))


def side_by_side(trees: list[Tree]) -> Iterator[Tree]:
    """Without the comma after an opening phrase, as in "In Paris Emma found work"."""
    for tree in trees:
        for comma in range(2, len(tree) - 2):
            before, after = tree[comma - 1], tree[comma + 1]
            subject = tree[after.head - 1] if after.deprel == "compound" else after
            if (
                tree[comma].form == ","
                and before.entity != "O"
                and after.entity.startswith("B-")
                and subject.deprel.startswith("nsubj")
                and all(word.head != comma + 1 for word in tree)
            ):
                kept = tree[:comma] + tree[comma + 1 :]
                yield [word._replace(head=word.head - (word.head > comma)) for word in kept]


def _names(trees: list[Tree], label: str) -> Iterator[Name]:
    for tree in trees:
        for start in (place for place, word in enumerate(tree) if word.entity == f"B-{label}"):
            end = start + 1
            while end < len(tree) and tree[end].entity == f"I-{label}":
                end += 1
            if sum(not start < word.head <= end for word in tree[start:end]) == 1:
                yield Name(tree, start, end)


def _stands_alone(name: Name) -> bool:
    """A name after an article is mostly an agency's or a ministry's."""
    tree, start, end = name
    after_article = start and tree[start - 1].upos in ("DET", "ADJ", "PROPN")
    return not after_article and (end == len(tree) or tree[end].upos != "PROPN")


def _company(name: str) -> Tree:
    """Its last word is the head, or the last before an ampersand."""
    forms = name.split()
    head = forms.index("&") if "&" in forms else len(forms)
    words = []
    for number, form in enumerate(forms, 1):
        word = Word(form, form, "PROPN", "NNP", "Number=Sing", head, "compound", "I-ORG")
        if form == "&":
            word = Word(form, form, "CCONJ", "CC", None, len(forms), "cc", "I-ORG")
        elif number == head:
            word = word._replace(head=0)
        elif number == len(forms):
            word = word._replace(deprel="conj")
        elif number > head:
            word = word._replace(head=len(forms))
        words.append(word)
    return [words[0]._replace(entity="B-ORG"), *words[1:]]


def _replaced(name: Name, words: Tree) -> Tree:
    tree, start, end = name
    top = next(word for word in tree[start:end] if not start < word.head <= end)
    new_top = start + 1 + [word.head for word in words].index(0)

    def moved(head: int) -> int:
        return (
            head if head <= start else new_top if head <= end else head + len(words) - end + start
        )

    inner = [
        word._replace(head=start + word.head)
        if word.head
        else word._replace(head=moved(top.head), deprel=top.deprel)
        for word in words
    ]
    outer = [word._replace(head=moved(word.head)) for word in tree]
    return outer[:start] + inner + outer[end:]
