"""Facts with their arguments on CaRB's dev split, beside OpenIE 5's published output.

    python -m benchmarks.carb CARB [--model M] [--export FILE]

CARB is a copy of github.com/dair-iitd/CaRB (Bhardwaj, Aggarwal and Mausam, 2019; MIT). The score is
its default one, written anew because its own needs libraries that are long out of date: words are
matched within the relation, the first argument and all the rest.
"""

import argparse
import json
import re
import string
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import arcmill

_BE = {"be", "is", "am", "are", "was", "were", "been", "being"}
_SAYING = ("said", "told", "added", "adds", "says")


class Row(NamedTuple):
    sentence: str
    confidence: float
    relation: str
    arguments: list[str]


def gold_rows(file: Path) -> Iterator[Row]:
    for line in file.read_text("utf-8").splitlines():
        sentence, relation, *arguments = line.strip().split("\t")
        yield Row(sentence, 1, relation, [text for text in arguments if "C: " not in text])


def openie_rows(file: Path) -> Iterator[Row]:
    """Read as CaRB reads them: a context goes before the first argument."""

    def text(field: str) -> str:
        return field[field.index("(") + 1 : field.index(",List(")]

    for line in file.read_text("utf-8").splitlines():
        confidence, context, first, relation, rest, sentence = line.strip().split("\t")[:6]
        if first and relation and rest:
            first, relation = text(first), text(relation)
            if context and not f"{first} {relation}".startswith(text(context)):
                first = f"{text(context)} {first}"
            arguments = [first, *map(text, rest.strip().split(");"))]
            yield Row(sentence, float(confidence), relation, arguments)


def own_rows(sentences: list[str], model: str) -> Iterator[Row]:
    """A passive goes back to the order of the text. As for OpenIE, a row needs two arguments."""
    words = [sentence.split() for sentence in sentences]
    for sentence, document in zip(sentences, arcmill.load(model)(words), strict=True):
        for fact in document.facts:
            sides = [fact.subject, fact.object]
            if fact.voice == "passive":
                sides = [fact.object, fact.subject and f"by {fact.subject}"]
            further = [" ".join(filter(None, (row.marker, row.text))) for row in fact.arguments]
            arguments = [*filter(None, sides), *further]
            if sides[0] and len(arguments) > 1:
                yield Row(sentence, fact.confidence, _relation(fact, document), arguments)


def _relation(fact: Any, document: arcmill.Document) -> str:
    """With the auxiliaries and the negation that `modality` and `negated` stand for."""
    sentence = document[fact.sentence - 1]
    verb = sentence[fact.predicate_word - 1]
    head = sentence[verb.head - 1] if fact.voice == "copular" else verb
    helpers = [
        word.form
        for word in head.children
        if word.deprel.startswith("aux") or (word.lemma in ("not", "never") and fact.negated)
    ]
    return " ".join([*helpers, fact.predicate])


def _overlap(gold: Row, relation: str, arguments: list[str]) -> tuple[float, float]:
    wanted = [gold.relation, *_two(gold.arguments)]
    if len(arguments) < len(wanted) - 1:
        return 0, 0
    pairs = [
        (Counter(one.split()), Counter(two.split()))
        for one, two in zip(wanted, [relation, *arguments], strict=False)
    ]
    shared = [(one & two).total() for one, two in pairs]
    shared[0] += "be" in pairs[0][1] - pairs[0][0] and bool(_BE & pairs[0][0].keys())
    if not shared[0]:
        return 0, 0
    found, right = (sum(pair[side].total() for pair in pairs) for side in (1, 0))
    return sum(shared) / found, sum(shared) / right


def _two(arguments: list[str]) -> list[str]:
    return [arguments[0], " ".join(arguments[1:])] if len(arguments) > 1 else arguments


def _match(gold: Row, row: Row) -> tuple[float, float]:
    """Precision and recall. A speaker and the speech may come in either order."""
    arguments = _two(row.arguments)
    orders = [arguments, arguments[::-1]][: 1 + any(verb in gold.relation for verb in _SAYING)]
    return max(_overlap(gold, row.relation, order) for order in orders)


def _by_sentence(rows: list[Row]) -> dict[str, list[Row]]:
    found = defaultdict(list)
    for row in rows:
        plain = re.sub(r"-[LR][RSC]B-", "", row.sentence)
        found[re.sub(f"[ {re.escape(string.punctuation)}]", "", plain)].append(row)
    return found


def score(gold: list[Row], rows: list[Row]) -> dict[str, float]:
    """Of all rows, and at the confidence that gives the best F1, which is what CaRB reports."""
    wanted, found = _by_sentence(gold), _by_sentence(rows)
    steps = []
    for key, own in wanted.items():
        ranked = sorted(found.get(key, []), key=lambda row: -row.confidence)
        scores, before = np.array([[_match(g, row) for row in ranked] for g in own]), np.zeros(3)
        for count, row in enumerate(ranked, 1):
            # Recall takes each gold row's best match. Precision matches one to one, greedily.
            precisions, matched = scores[:, :count, 0].copy(), 0.0
            for _ in range(min(precisions.shape)):
                at = np.unravel_index(precisions.argmax(), precisions.shape)
                matched += precisions[at]
                precisions[at[0], :] = precisions[:, at[1]] = -1
            now = np.array([matched, count, scores[:, :count, 1].max(axis=1).sum()])
            steps.append([row.confidence, *(now - before)])
            before = now
    table = np.array(sorted(steps, key=lambda step: -step[0]))
    sums = np.cumsum(table[:, 1:], axis=0)[np.append(np.diff(table[:, 0]) != 0, True)]
    precision, recall = sums[:, 0] / sums[:, 1], sums[:, 2] / len(gold)
    f1 = 2 * precision * recall / np.maximum(precision + recall, 1e-9)
    area = np.trapezoid([1, *precision], [0, *recall])
    figures = {"precision": precision[-1], "recall": recall[-1], "f1": f1[-1]}
    figures |= {"best_f1": f1.max(), "auc": area}
    return {name: round(100 * float(value), 1) for name, value in figures.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("carb", type=Path)
    parser.add_argument("--model", default="en")
    parser.add_argument("--export", type=Path, help="also write the rows for `carb.py --tabbed`")
    given = parser.parse_args()
    gold = list(gold_rows(given.carb / "data/gold/dev.tsv"))
    own = list(own_rows(list(dict.fromkeys(row.sentence for row in gold)), given.model))
    theirs = list(openie_rows(given.carb / "system_outputs/dev/openie5_output.txt"))
    if given.export:
        lines = ("\t".join([s, str(c), relation, *rest]) + "\n" for s, c, relation, rest in own)
        given.export.write_text("".join(lines), "utf-8")
    print(json.dumps({"arcmill": score(gold, own), "openie5": score(gold, theirs)}, indent=2))


if __name__ == "__main__":
    main()
