"""Results are whole, or say what they leave out, and a file holds what its name says."""

import json
import sys

import pytest
from typer.testing import CliRunner

import arcmill as package
from arcmill.cli import app
from arcmill.errors import UsageError
from arcmill.trees.files import read_text
from tests.analytics.support import arcmill, imported, rows, tree

COUNT = 120
OBJECTS = "pattern { V -[obj]-> O }"


@pytest.fixture(scope="module")
def many(tmp_path_factory):
    """So many statements, each with an object of its own."""
    sentences = (
        tree(f"Ana/Ana/PROPN/2/nsubj sold/sell/VERB/0/root old/old/ADJ/4/amod n{n}/n{n}/NOUN/2/obj")
        for n in range(COUNT)
    )
    return imported(tmp_path_factory.mktemp("many"), "".join(sentences))


@pytest.mark.parametrize(
    "query",
    [
        ["facts"],
        ["triples"],
        ["phrases"],
        ["subtrees", "-p", "relation=obj"],
        ["lemmas", "-p", "upos=NOUN"],
        ["collocates", "-p", "lemma=sell", "-p", "relation=obj"],
    ],
    ids=lambda query: query[0],
)
def test_a_file_and_a_pipe_get_every_row(many, tmp_path, query):
    arcmill("sql", many, *query, "--out", tmp_path / "all.csv")
    assert len((tmp_path / "all.csv").read_text().splitlines()) == 1 + COUNT
    assert len(rows(many, *query)) == COUNT
    assert len(rows(many, *query, "-p", "top=7")) == len(rows(many, *query, "--limit", 7)) == 7


def test_so_do_python_and_a_page_of_matches(many, tmp_path):
    assert len(package.open_corpus(many).sql("facts")) == COUNT
    arcmill("search", many, OBJECTS, "--out", tmp_path / "all.html")
    assert f">n{COUNT - 1}<" in (tmp_path / "all.html").read_text()


@pytest.mark.parametrize(
    ("arguments", "shown", "told"),
    [
        (["sql", "facts"], 50, "Rows left out: 70."),
        (["sql", "FROM arcs a JOIN arcs b ON a = b"], 50, "Rows left out: 430."),
        (["sql", "lemmas", "-p", "upos=NOUN"], 20, "Rows left out: 100."),
        (["sql", "FROM range(50)"], 50, ""),
        (["sql", "DESCRIBE SELECT 1"], 1, ""),
        (["sql", "facts", "-p", "top=60"], 60, ""),
        (["sql", "facts", "--limit", "60"], 60, ""),
        (["search", OBJECTS], 50, "Matches left out: 70."),
        (["search", OBJECTS, "--by", "O.lemma"], 50, "Groups left out: 70."),
        (["search", OBJECTS, "--limit", "60"], 60, ""),
    ],
)
def test_a_terminal_gets_a_page_and_the_number_left_out(many, monkeypatch, arguments, shown, told):
    with CliRunner().isolation():
        stream = type(sys.stdout)
    monkeypatch.setattr(stream, "isatty", lambda _: True, raising=False)
    command, *rest = arguments
    result = CliRunner().invoke(app, [command, str(many), *rest, "--json"], catch_exceptions=False)
    assert len(json.loads(result.stdout)) == shown
    assert result.stderr.partition(" --limit")[0] == told


@pytest.mark.parametrize(
    ("arguments", "name"),
    [
        *((["sql", "DIR", "facts"], name) for name in ("f.xlsx", "f.HTML", "f.tsv", "f.xyz")),
        (["sql", "DIR", "facts"], "f.parquet.gz"),
        (["sql", "DIR", "facts", "--format", "csv"], "f.xlsx"),
        (["sql", "DIR", "facts", "--json"], "f.csv"),
        (["search", "DIR", OBJECTS], "f.xlsx"),
        (["search", "DIR", OBJECTS, "--count"], "f.html"),
        (["search", "DIR", OBJECTS, "--sql"], "f.csv"),
        (["export", "DIR"], "f.csv"),
        (["show", "--corpus", "DIR"], "f.png"),
        (["report", "DIR"], "f.pdf"),
        (["metrics", "DIR"], "f.json"),
        (["metrics", "DIR"], "f.prom.gz"),
        (["encode", "trees.conllu"], "f.xlsx"),
        (["decode", "labels.tsv"], "f.html"),
    ],
)
def test_a_format_that_cannot_be_written_is_refused(many, tmp_path, arguments, name):
    with pytest.raises(UsageError, match=r"^--out: "):
        arcmill(*(many if a == "DIR" else a for a in arguments), "--out", tmp_path / name)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("ending", ["gz", "bz2", "xz", "zst"])
def test_a_file_is_compressed_as_its_name_says(many, tmp_path, ending):
    arcmill("export", many, "--out", file := tmp_path / f"all.conllu.{ending}")
    assert read_text(str(file)) == arcmill("export", many)
    arcmill("sql", many, "facts", "--out", file := tmp_path / f"all.csv.{ending}")
    assert read_text(str(file)) == arcmill("sql", many, "facts", "--format", "csv")


def test_any_other_name_takes_the_format_that_is_given(many, tmp_path):
    arcmill("sql", many, "facts", "--json", "--out", tmp_path / "facts.2031")
    assert len(json.loads((tmp_path / "facts.2031").read_text())) == COUNT
