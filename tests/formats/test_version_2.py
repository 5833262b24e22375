"""What was stored in format version 2 opens whole. The files beside this one must never change."""

import json
import shutil
from pathlib import Path

import pytest

import arcmill
from tests.support import run_arcmill

STORED = Path(__file__).parent / "version_2"
TEXTS = {
    "a": "The crew can't mend the nets. They left at noon.",
    "b": "Bees hum.",
    "e": "The baker opened the shop and sold the bread.",
    "f": "The rain stopped.",
}
OPTIONS = ["--model", STORED / "model", "--keep=year:int", "--enhanced", "--precision=float32"]
ORDER = {"arcs": "word", "entities": "first_word", "edges": "word, head"}


def rows(corpus, table):
    query = f"SELECT * EXCLUDE (doc_key) FROM {table} ORDER BY doc_id, sentence, {ORDER[table]}"
    return arcmill.open_corpus(corpus).sql(query).to_pylist()


def write_dump(path, texts):
    path.write_text("".join(json.dumps({"id": k, "text": v}) + "\n" for k, v in texts.items()))
    return path


def test_the_corpus_is_sound_and_keeps_its_books_as_it_grows(tmp_path):
    corpus = shutil.copytree(STORED / "corpus", tmp_path / "corpus")
    opened = arcmill.open_corpus(corpus)
    assert " ".join(sentence.text for sentence in opened.sentences()) == " ".join(TEXTS.values())

    more = {"c": "The ferry sank.", "g": TEXTS["b"], "h": "Owls hunt."}
    dump = write_dump(tmp_path / "more.jsonl", more)
    run_arcmill("parse", dump, "--out", corpus, "--dedup", *OPTIONS)
    kept = opened.sql("SELECT doc_key, doc_id, year FROM documents ORDER BY 1").to_pylist()
    assert [tuple(row.values()) for row in kept] == [
        (10**10 + 1, "a", 2020),
        (10**10 + 3, "b", None),
        (2 * 10**10 + 2, "e", 2023),
        (3 * 10**10 + 1, "f", 2024),
        (4 * 10**10 + 3, "h", None),
    ]
    counts = json.loads(run_arcmill("verify", corpus, "--json").stdout)
    assert [counts[name] for name in ("records", "duplicates", "deleted")] == [10, 2, 2]
    assert counts["reasons"] == {"invalid_json": 1}
    assert len(json.loads(run_arcmill("status", corpus, "--json").stdout)["runs"]) == 4


def test_the_model_keeps_its_id_and_gives_the_rows_that_it_gave(tmp_path):
    again = tmp_path / "corpus"
    run_arcmill("parse", write_dump(tmp_path / "dump.jsonl", TEXTS), "--out", again, *OPTIONS)
    made = arcmill.open_corpus(again).sql("SELECT DISTINCT model FROM documents")
    assert made["model"].to_pylist() == ["sample-d7d1b7f9ac21"]
    for table, count in {"arcs": 30, "entities": 7, "edges": 31}.items():
        stored = rows(STORED / "corpus", table)
        assert len(stored) == count
        for row, expected in zip(rows(again, table), stored, strict=True):
            assert {name: row[name] for name in expected} == pytest.approx(expected, abs=1e-4)
