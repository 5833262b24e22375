"""How often facts and quotations are right on short texts that hedge, deny or quote.

    python -m benchmarks.wordings [FILE] [--failures]

A line of the file has a language, a kind, a text, and the words that the kind's check needs. The
texts and their labels were written by a language model.
"""

import argparse
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import arcmill

WORDINGS = Path(__file__).with_suffix(".tsv")


class Wording(NamedTuple):
    language: str
    kind: str
    text: str
    # The predicate as written, and a word of its subject. For a quotation: its last word, and a
    # word of its speaker. For `lemma`: the predicate, and its lemma. For `passive`: its object.
    word: str
    other: str


def read_wordings(file: Path) -> Iterator[Wording]:
    for line in file.read_text("utf-8").splitlines():
        if line and not line.startswith("#"):
            yield Wording(*line.split("\t"))


def is_right(wording: Wording, document: arcmill.Document) -> bool:
    _, kind, _, word, other = wording
    if kind in ("quoted", "unsaid"):
        found = [q for q in document.quotations if other in (q.speaker or "")]
        if len(found) != 1 or any(_stated(f) for f in document.facts if _inside(f, found[0])):
            return False
        whole = found[0].quotation.rstrip("?!").endswith(word) and found[0].start_char <= 2
        return bool(found[0].negated if kind == "unsaid" else whole and not found[0].negated)
    facts = [fact for fact in document.facts if word in fact.predicate.split()]
    return bool(facts) and all(_has_kind(fact, kind, other) for fact in facts)


def _has_kind(fact: Any, kind: str, other: str) -> bool:
    if kind == "lemma":
        return bool(fact.predicate_lemma == other)
    if kind == "passive":
        return fact.subject is None and other in (fact.object or "")
    # Where the subject is only understood, none is no mistake, unless the kind is about it.
    if other not in (fact.subject or ("" if kind in ("prevented", "asserted") else other)):
        return False
    if kind in ("asserted", "almost"):
        return _stated(fact) == (kind == "asserted")
    return bool(fact.negated if kind == "negated" else fact.modality in kind.split("|"))


def _stated(fact: Any) -> bool:
    return fact.modality == "asserted" and not fact.negated


def _inside(fact: Any, quotation: Any) -> bool:
    return bool(quotation.start_char <= fact.predicate_start < quotation.end_char)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", type=Path, default=WORDINGS)
    parser.add_argument("--failures", action="store_true", help="print each with its rows")
    given = parser.parse_args()
    wordings, counts = list(read_wordings(given.file)), Counter[tuple[str, str]]()
    for language in dict.fromkeys(wording.language for wording in wordings):
        own = [wording for wording in wordings if wording.language == language]
        for wording, document in zip(own, arcmill.load(language)(w.text for w in own), strict=True):
            right = is_right(wording, document)
            stated = any(_stated(f) and wording.word in f.predicate.split() for f in document.facts)
            false = stated and not right and wording.kind not in ("asserted", "lemma", "passive")
            counts.update([(language, "right")] * right + [(language, "false")] * false)
            if given.failures and not right:
                print(wording.kind, wording.text, sep="\t")
                for f in document.facts:
                    print(
                        "   ",
                        f.subject,
                        f.predicate_lemma,
                        f.object,
                        f.negated,
                        f.modality,
                        sep=" | ",
                    )
                for q in document.quotations:
                    print("   ", q.speaker, q.verb, q.quotation, q.negated, sep=" | ")
        right_ones, false_ones = counts[language, "right"], counts[language, "false"]
        print(f"{language}: {right_ones} of {len(own)} right; {false_ones} wrongly asserted")


if __name__ == "__main__":
    main()
