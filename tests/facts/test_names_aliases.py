"""A user's aliases, through the command and the Python API."""

import json

import pytest

import arcmill
from arcmill.errors import ArcmillError
from tests.support import call_arcmill, made_once

TEXTS = [
    "Donald Trump signed the order. Trump thanked the staff.",
    "Trump praised the deal.",
    "Melania Trump opened the school.",
    '"We won the case," Trump said.',
]
NAMES = "SELECT DISTINCT name FROM entities ORDER BY name"


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    def make(folder):
        folder.mkdir(exist_ok=True)
        lines = (json.dumps({"text": text}) for text in TEXTS)
        (folder / "in.jsonl").write_text("\n".join(lines))
        call_arcmill("parse", folder / "in.jsonl", "--model", "en", "--out", folder / "corpus")

    return made_once(tmp_path_factory, "aliased", make) / "corpus"


def names(corpus, tmp_path, data, query=NAMES, **parameters):
    (tmp_path / "aliases.csv").write_bytes(data.encode() if isinstance(data, str) else data)
    rows = arcmill.open_corpus(corpus).sql(query, aliases=tmp_path / "aliases.csv", **parameters)
    return rows.column(0).to_pylist()


@pytest.mark.parametrize(
    "data",
    [
        "alias,name\nTrump,Donald Trump\n",
        "\ufeffName;Alias;Note\r\nDonald Trump;trump;a, b\r\n;;\r\n",
        'sep=,\r"alias", "name"\r\r "Trump ", "Donald\u00a0Trump"\rTrump,Donald Trump',
        "alias\tname\nTrump\tD. Trump\nD. Trump\tDonald Trump\nDonald Trump\tDonald Trump\n",
    ],
)
def test_a_file_as_people_save_it_joins_whole_names(corpus, tmp_path, data):
    assert names(corpus, tmp_path, data) == ["Donald Trump", "Melania Trump"]


def test_without_aliases_each_document_keeps_its_own_names(corpus, tmp_path):
    stored = ["Donald Trump", "Melania Trump", "Trump"]
    assert arcmill.open_corpus(corpus).sql(NAMES)["name"].to_pylist() == stored
    assert names(corpus, tmp_path, "alias,name\n") == stored


def test_a_query_may_have_its_own_parameter_called_aliases(corpus):
    rows = arcmill.open_corpus(corpus).sql("SELECT $aliases AS own", aliases="Trump")
    assert rows.to_pylist() == [{"own": "Trump"}]


def test_a_name_stays_text(corpus, tmp_path):
    name = "x'); DROP VIEW arcs; --"
    assert name in names(corpus, tmp_path, f"alias,name\nTrump,{name}\n")


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("Trump,Donald Trump\n", "no line names the columns 'alias' and 'name'"),
        ("alias,name\nTrump,A\ntrump,B\n", "line 3: 'trump' stands for both 'A' and 'B'"),
        ("alias,name\nA,B\nB,A\n", "an alias of its own alias"),
        ("alias,name\nTrump\n", "line 2: the alias 'Trump' has no name"),
        ("alias,name\nAcme,Acme, Inc.\n", "line 2: too many cells"),
        ('alias,name\nA,"B\nTrump,Donald Trump\n', "line 2: a quote is not closed"),
        ("alias,name\nMüller,M\n".encode("cp1252"), "line 2: not UTF-8"),
    ],
)
def test_a_file_that_could_mean_two_things_is_refused(corpus, tmp_path, data, message):
    with pytest.raises(ArcmillError, match=message):
        names(corpus, tmp_path, data)


@pytest.mark.parametrize("subject", ["Donald Trump", "Trump"])
def test_the_ready_query_finds_all_under_either_name(corpus, tmp_path, subject):
    (file := tmp_path / "aliases.csv").write_text("alias,name\nTrump,Donald Trump\n")
    options = "-p", f"subject={subject}", "--json", "--aliases", file
    predicates = {
        r["predicate"] for r in json.loads(call_arcmill("sql", corpus, "facts", *options).stdout)
    }
    assert {"signed", "thanked", "praised"} <= predicates
    assert "opened" not in predicates


def test_speakers_and_the_views_above_follow(corpus, tmp_path):
    (file := tmp_path / "aliases.csv").write_text("alias,name\nTrump,Donald Trump\n")
    connection = arcmill.open_corpus(corpus).to_duckdb(aliases=file)
    assert connection.sql("SELECT speaker_name FROM quotations").fetchall() == [("Donald Trump",)]
    assert not connection.sql("FROM entities WHERE main_name(name) <> name").fetchall()


def test_documents_and_stored_sentences_have_the_entities_of_the_table(corpus):
    opened = arcmill.open_corpus(corpus)
    rows = opened.sql(
        "SELECT * EXCLUDE (doc_key, doc_id, sentence) FROM entities ORDER BY doc_key, start_char"
    )
    stored = [entity for sentence in opened.sentences() for entity in sentence.entities]
    parsed = [entity for document in arcmill.load("en")(TEXTS) for entity in document.entities]
    assert [entity._asdict() for entity in stored] == rows.to_pylist()
    assert parsed == stored
    assert (parsed[1].text, parsed[1].name) == ("Trump", "Donald Trump")
