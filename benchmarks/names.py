"""Names and resolved pronouns against GUM's coreference, from raw text with the shipped `en`.

    python -m benchmarks.names GUM dev test

`GUM` is a checkout of github.com/amir-zeldes/gum. Its reddit genre, which has no text, is left out.
A name is right for a word if an entity of the same text heads a mention in the word's gold chain.
Relative pronouns are not mentions in GUM, so the gold tree gives their antecedent.
"""

import argparse
import re
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import conllu
import numpy as np
import pyarrow as pa

from arcmill.facts.names import find_names
from arcmill.models.loaded import LoadedModel
from arcmill.models.options import ParserOptions
from arcmill.trees.sentences import Sentences, word_edges

_BRACKET = re.compile(r"\((\d+)-(\w+)[^()]*(\))?|(\d+)\)")
_HE_OR_SHE = {"he", "him", "his", "himself", "she", "her", "hers", "herself"}


@dataclass
class Gold:
    """A document. Its words are known by the offset at which they start."""

    text: str = ""
    # The chain of the mention that a word heads, or whose head it is a part of the name of.
    chains: dict[int, str] = field(default_factory=dict)
    # The third-person pronouns that stand for a person who has a name.
    wanted: set[int] = field(default_factory=set)


def read_gold(file: Path) -> Gold:
    gold, people, named, pronouns = Gold(), set(), set(), []
    for sentence in conllu.parse(file.read_text("utf-8")):
        if gold.text:
            new = "newpar" in sentence.metadata or "newpar_block" in sentence.metadata
            gold.text += "\n\n" if new else " "
        text, at, starts = sentence.metadata["text"], 0, {}
        words = {word["id"]: word for word in sentence if isinstance(word["id"], int)}
        opened, spans = defaultdict[str, list[int]](list), []
        for number, word in words.items():
            if (found := text.find(word["form"], at)) >= 0:
                starts[number], at = len(gold.text) + found, found + len(word["form"])
            entity = (word["misc"] or {}).get("Entity", "")
            for chain, kind, closed, closing in _BRACKET.findall(entity):
                if chain:
                    opened[chain].append(number)
                    people |= {chain} if kind == "person" else set()
                if (closed or closing) and opened[chain or closing]:
                    spans.append((opened[chain or closing].pop(), number, chain or closing))
        gold.text += text

        chains = {}
        # The shortest mention of a head comes last, and wins: `Ann`, not `Ann and Bob`.
        for first, last, chain in sorted(spans, key=lambda span: span[0] - span[1]):
            inside = range(first, last + 1)
            head = next(n for n in inside if words[n]["head"] not in inside)
            chains[head] = chain
        named |= {chain for head, chain in chains.items() if words[head]["upos"] == "PROPN"}
        for number, word in words.items():
            features, above = word["feats"] or {}, word
            if features.get("Person") == "3" and word["upos"] == "PRON" and number in starts:
                pronouns.append(starts[number])
            if features.get("PronType") == "Rel":
                while above["head"] and above["deprel"] != "acl:relcl":
                    above = words[above["head"]]
            elif number in chains or word["deprel"] not in ("flat", "appos"):
                continue
            if above["head"] in chains:
                chains[number] = chains[above["head"]]
        gold.chains |= {starts[n]: chain for n, chain in chains.items() if n in starts}
    gold.wanted = {at for at in pronouns if gold.chains.get(at) in people & named}
    return gold


def documents(folder: Path, splits: list[str]) -> list[Gold]:
    sections = (part.split() for part in (folder / "splits.md").read_text("utf-8").split("##"))
    listed = [name for words in sections if words[0] in splits for name in words]
    names = [name for name in listed if name.startswith("GUM_") and "reddit" not in name]
    return [read_gold(folder / "dep" / f"{name}.conllu") for name in names]


def judged(trees: Sentences, golds: list[Gold]) -> Iterator[tuple[str, bool, Gold, int, str]]:
    """Each decision: its kind, whether it is right, its document, its offset and the name."""
    names = find_names(trees, "en")
    edges = (trees.words[edge].to_numpy() for edge in ("start_char", "end_char"))
    starts = word_edges(trees, *edges)[0].tolist()
    document = trees.info["document"].to_numpy()[trees.sentence_of_word].tolist()
    given, forms = names.name.to_pylist(), trees.strings("form").to_pylist()
    feats = trees.strings("feats").to_pylist()

    chains, shortened = defaultdict[tuple[int, str], set[str]](set), []
    for entity in names.entities.to_pylist():
        before = trees.offsets[entity["sentence_index"]] - 1
        rows = range(before + entity["first_word"], before + entity["last_word"] + 1)
        number, name = document[rows[0]], entity["name"]
        own = (
            golds[number].chains.get(starts[row]) for row in [before + entity["head_word"], *rows]
        )
        chain = next(filter(None, own), None)
        if _letters(name) not in _letters(entity["text"]):
            shortened.append((rows[0], chain))
        elif chain:
            chains[number, name].add(chain)
    # A name that was not tagged as an entity is known by its words.
    for row, name in enumerate(given):
        gold = golds[document[row]]
        if name and gold.text.startswith(name, starts[row]) and not chains[document[row], name]:
            chains[document[row], name].add(gold.chains.get(starts[row], ""))

    decisions = [("short forms", row, chain) for row, chain in shortened if chain]
    for row in np.flatnonzero(names.resolved).tolist():
        kind = "he, she" if forms[row].lower() in _HE_OR_SHE else "it, they"
        kind = "relative" if "Rel" in feats[row] else kind
        decisions.append((kind, row, golds[document[row]].chains.get(starts[row], "none")))
    for kind, row, chain in decisions:
        right = chain in chains[document[row], given[row]]
        yield kind, right, golds[document[row]], starts[row], given[row]


def _letters(text: str) -> str:
    return re.sub(r"\W", "", text.lower())


def report(trees: Sentences, golds: list[Gold]) -> None:
    made, right = Counter[str](), Counter[str]()
    for kind, is_right, gold, start, _ in judged(trees, golds):
        pronoun = ["all pronouns"] * (kind != "short forms")
        for key in (kind, *pronoun, *["wanted"] * (start in gold.wanted)):
            made[key] += 1
            right[key] += is_right
    print("| Led to a name | Count | Right |\n|---|--:|--:|")
    for kind in ("short forms", "he, she", "it, they", "relative", "all pronouns"):
        print(f"| {kind} | {made[kind]} | {right[kind] / max(made[kind], 1):.1%} |")
    wanted = sum(len(gold.wanted) for gold in golds)
    print(
        f"Of {wanted} third-person pronouns that stand for a named person, "
        f"{made['wanted'] / wanted:.1%} are resolved, and {right['wanted'] / wanted:.1%} rightly."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gum", type=Path)
    parser.add_argument("splits", nargs="+", choices=["train", "dev", "test"])
    arguments = parser.parse_args()
    golds = documents(arguments.gum, arguments.splits)
    model = LoadedModel(ParserOptions(model="en"))
    # Compiling and loading are not timed.
    find_names(model.parse(pa.array(["Ann Lee said that she met Lee's son in Paris."])), "en")
    began = time.process_time()
    trees = model.parse(pa.array([gold.text for gold in golds], pa.large_string()))
    parsed = time.process_time()
    find_names(trees, "en")
    share = (time.process_time() - parsed) / (parsed - began)
    print(f"{len(golds)} documents, {trees.word_count} words; names cost {share:.1%} of the parse")
    report(trees, golds)


if __name__ == "__main__":
    main()
