"""Enhanced graphs and facts from a treebank's raw text, against those of its gold graphs.

    python -m benchmarks.graphs GOLD [--model M] [--coverage TRAIN]

The commands are a user's, and ELAS is by UD's own scorer.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, get_args

import arcmill
from arcmill.encodings.config import GraphConfig, GraphEncodingName
from arcmill.encodings.graph_codec import GraphCodec
from arcmill.trees.files import read_text
from arcmill.trees.graphs import read_deps, with_deps
from arcmill.trees.scoring import score_graphs
from arcmill.trees.treebank import read_treebank

# A word is known by its document and its span, since the two sides may cut sentences differently.
_FACTS = """
    SELECT DISTINCT d.position, s.start_char, v.start_char, o.start_char
    FROM facts t JOIN documents d USING (doc_key)
    JOIN word_spans v ON (v.doc_key, v.sentence, v.word) = (t.doc_key, t.sentence, predicate_word)
    LEFT JOIN word_spans s
        ON (s.doc_key, s.sentence, s.word) = (t.doc_key, t.sentence, subject_word)
    LEFT JOIN word_spans o ON (o.doc_key, o.sentence, o.word) = (t.doc_key, t.sentence, object_word)
"""
_OBJECTS = """
    SELECT count(*) AS arcs, count(*) FILTER ((doc_key, sentence, head, word) IN (
        SELECT (doc_key, sentence, predicate_word, object_word) FROM facts
        WHERE subject_word IS NOT NULL AND object_word IS NOT NULL
    )) AS with_a_row
    FROM arcs WHERE deprel = 'obj' AND (doc_key, sentence, head) IN (
        SELECT (doc_key, sentence, head) FROM edges WHERE deprel LIKE 'nsubj%'
    )
"""


def command(*arguments: object) -> str:
    whole = [sys.executable, "-m", "arcmill", *map(str, arguments)]
    return subprocess.run(whole, check=True, stdout=subprocess.PIPE, text=True).stdout


def facts_of(corpus: Path) -> set[tuple[Any, ...]]:
    columns = arcmill.open_corpus(corpus).sql(_FACTS).columns
    return set(zip(*(column.to_pylist() for column in columns), strict=True))


def f1(gold: set[Any], found: set[Any]) -> float:
    return round(200 * len(gold & found) / (len(gold) + len(found)), 2)


def by_udtools(gold: Path, parsed: Path) -> dict[str, Any]:
    from udtools import udeval
    from udtools.validator import Validator

    sides = [udeval.load_conllu_file(str(path)) for path in (gold, parsed)]
    scores = udeval.evaluate(*sides)
    state = Validator(lang="en", level=2, output=sys.stderr).validate_files([str(parsed)])
    return {
        **{name: round(100 * scores[name].f1, 2) for name in ("LAS", "EULAS", "ELAS")},
        "valid": state.passed(),
    }


def coverage(path: str) -> dict[str, Any]:
    """The share of edges that come back, and the number of labels of each part."""
    trees, found = read_treebank(path).sentences, {}
    graphs = with_deps(trees, read_deps(trees, reattach=True))
    for name in get_args(GraphEncodingName):
        codec = GraphCodec(GraphConfig(encoding=name, connected=False))
        labels = codec.encode(graphs)
        score = score_graphs(graphs, codec.decode(graphs.with_words(**labels)))["elas"]
        counts = [len(labels[part].unique()) for part in codec.parts]
        found[name] = {"coverage": round(score.recall, 3), "labels": counts}
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gold", help="CoNLL-U with DEPS")
    parser.add_argument("--model", default="en")
    parser.add_argument("--coverage", metavar="TRAIN", help="also that of each graph encoding")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        dump, gold, parsed = (folder / file for file in ("raw.jsonl", "gold.conllu", "own.conllu"))
        texts = read_treebank(given.gold).documents
        dump.write_text("".join(json.dumps({"text": text}) + "\n" for text in texts), "utf-8")
        gold.write_text(read_text(given.gold), "utf-8")
        command("import", gold, "--out", folder / "gold")
        for out, flags in (("graphs", ["--enhanced"]), ("trees", [])):
            command("parse", dump, "--out", folder / out, "--model", given.model, *flags)
        parsed.write_text(command("export", folder / "graphs"), "utf-8")
        expected = facts_of(folder / "gold")
        figures = {
            **by_udtools(gold, parsed),
            "gold_facts": len(expected),
            "facts_f1": f1(expected, facts_of(folder / "graphs")),
            "facts_f1_without_edges": f1(expected, facts_of(folder / "trees")),
            "objects": arcmill.open_corpus(folder / "gold").sql(_OBJECTS).to_pylist()[0],
        }
    print(json.dumps(figures | (coverage(given.coverage) if given.coverage else {}), indent=2))


if __name__ == "__main__":
    main()
