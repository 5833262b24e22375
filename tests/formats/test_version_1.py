"""What was stored in format version 1 opens whole. The files beside this one must never change."""

import json
import shutil
from pathlib import Path

import pytest

import arcmill
from arcmill.errors import ArcmillError
from tests.support import run_arcmill

STORED = Path(__file__).parent / "version_1"
TEXTS = ["The crew can't mend the nets. They left at noon.", "Bees hum."]


def test_the_corpus_is_sound_and_grows(tmp_path):
    corpus = shutil.copytree(STORED / "corpus", tmp_path / "corpus")
    opened = arcmill.open_corpus(corpus)
    assert " ".join(sentence.text for sentence in opened.sentences()) == " ".join(TEXTS)
    kept = opened.sql("SELECT doc_key, doc_id, year FROM documents ORDER BY 1").to_pylist()
    assert [tuple(row.values()) for row in kept] == [
        (10**10 + 1, "a", 2020),
        (10**10 + 3, "b", None),
    ]

    (tmp_path / "more.txt").write_text("Owls hunt.")
    options = ["--model", STORED / "model", "--keep=year:int"]
    run_arcmill("parse", tmp_path / "more.txt", "--out", corpus, *options)
    counts = json.loads(run_arcmill("verify", corpus, "--json").stdout)
    assert (counts["documents"], counts["reasons"]) == (3, {"invalid_json": 1})
    assert opened.sql("SELECT max(doc_key) AS k FROM documents")["k"][0].as_py() == 2 * 10**10 + 1


def test_the_model_keeps_its_id_and_gives_the_rows_that_it_gave():
    parser, corpus = (
        arcmill.load(STORED / "model", device="cpu", precision="float32"),
        arcmill.open_corpus(STORED / "corpus"),
    )
    assert corpus.sql("SELECT DISTINCT model FROM documents")["model"].to_pylist() == [parser.model]
    stored = corpus.to_arrow().to_table().drop_columns(["doc_key", "doc_id"]).to_pylist()
    found = [row for document in parser(TEXTS) for row in document.to_arrow().to_pylist()]
    for row, expected in zip(found, stored, strict=True):
        assert {name: row[name] for name in expected} == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("name", "file", "load"),
    [
        ("model", "config.json", arcmill.load),
        ("corpus", "_arcmill/corpus.json", arcmill.open_corpus),
    ],
)
def test_a_later_format_asks_for_an_upgrade(tmp_path, name, file, load):
    folder = shutil.copytree(STORED / name, tmp_path / name)
    stored = json.loads((folder / file).read_text())
    (folder / file).write_text(json.dumps({**stored, "format_version": 99}))
    with pytest.raises(ArcmillError, match=r"format version 99.*upgrade Arcmill"):
        load(folder)
