"""The named speakers of direct quotations against LitBank's, with the shipped `en`.

    python -m benchmarks.speakers LITBANK

`LITBANK` is a checkout of github.com/dbamman/litbank. Its words are joined into running text again.
A name is right if a proper mention of the gold speaker has it in its text.
"""

import argparse
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from arcmill.facts.rows import extract
from arcmill.models.loaded import LoadedModel
from arcmill.models.options import ParserOptions

_CLOSING = {*".,;:!?)”’", "n't", "n’t"}
_CLITICS = {mark + ending for mark in "'’" for ending in ("s", "d", "m", "ll", "re", "ve")}


class Book(NamedTuple):
    text: str
    # Each quotation's offsets, and the proper mentions of its speaker.
    quotations: list[tuple[int, int, list[str]]]


def read_book(quotations: Path, coreference: Path) -> Book:
    text, starts, glued, inside = "", {}, True, False
    for line, sentence in enumerate(quotations.with_suffix(".txt").read_text("utf-8").split("\n")):
        for place, word in enumerate(sentence.split(" ")):
            inside ^= word == '"'
            closes = word in _CLOSING or word in _CLITICS or (word == '"' and not inside)
            text += "" if glued or closes else " "
            starts[line, place] = len(text)
            text += word
            glued = word in ("“", "‘", "(") or (word == '"' and inside)

    def rows(file: Path, kind: str) -> list[list[str]]:
        cells = (line.split("\t") for line in file.read_text("utf-8").splitlines())
        return [row[1:] for row in cells if row[0] == kind]

    proper = {row[0]: row[5] for row in rows(coreference, "MENTION") if row[7] == "PROP"}
    mentions = defaultdict(list)
    for mention, chain in rows(coreference, "COREF"):
        mentions[chain].append(_letters(proper.get(mention, "")))
    speakers = {quotation: mentions[chain] for quotation, chain in rows(quotations, "ATTRIB")}
    spans = [
        (starts[int(a), int(b)], starts[int(c), int(d)], speakers[name])
        for name, a, b, c, d, *_ in rows(quotations, "QUOTE")
        if name in speakers
    ]
    return Book(text, spans)


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, text.lower()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("litbank", type=Path)
    folder = parser.parse_args().litbank
    files = sorted(folder.glob("quotations/tsv/*.ann"))
    books = [read_book(file, folder / "coref" / "tsv" / file.name) for file in files]
    texts = pa.array([book.text for book in books], pa.large_string())
    trees = LoadedModel(ParserOptions(model="en")).parse(texts)
    found = extract(trees, "en").quotations
    found["book"] = trees.info["document"].take(found["sentence_index"])

    made, right = Counter[str](), Counter[str]()
    for row in pa.table(found).to_pylist():
        if not row["direct"]:
            continue
        own = books[row["book"]].quotations
        gold = next(
            (q[2] for q in own if q[0] < row["end_char"] and row["start_char"] < q[1]), None
        )
        if gold is None:
            continue
        made["found"] += 1
        if row["speaker_entity"]:
            kind = "a resolved pronoun" if row["speaker_resolved"] else "a name in the text"
            made[kind] += 1
            right[kind] += any(_letters(row["speaker_name"]) in mention for mention in gold)
    total = sum(len(book.quotations) for book in books)
    print(f"{len(books)} books have {total} quotations; {made.pop('found')} rows overlap one")
    print("| The speaker is | Rows | Right |\n|---|--:|--:|")
    for kind, count in sorted(made.items()):
        print(f"| {kind} | {count} | {right[kind] / count:.1%} |")


if __name__ == "__main__":
    main()
