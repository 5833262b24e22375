"""Paragraphs in other languages than their document's, and `prose`, from the text to the tables."""

import conllu
import pyarrow as pa
import pytest

import arcmill
from arcmill.api.routing import UnsupportedLanguage
from arcmill.corpus.options import STAGES, RunOptions
from arcmill.corpus.run import commands as run
from arcmill.corpus.worker import stages
from arcmill.models import passages
from tests.corpus.support import assert_same_rows
from tests.corpus.test_routing import TEXTS, model_id
from tests.support import call_arcmill

EN, HU = TEXTS["en"], TEXTS["hu"]
DE = "Die Fähre fuhr am Mittag zum Hafen hinaus. Die Möwen folgten ihr bis auf die offene See."
LONG = "Anna Berg watched it from the pier in Oslo, and she did not go home until it was dark."
PARAGRAPHS = [
    [("hu", HU), ("en", f"{EN} {LONG}"), ("de", DE), ("en", LONG)],
    [("en", EN)],
    [("de", DE), ("en", EN), ("de", DE)],
    [("en", f"{LONG} {EN}"), ("hu", HU), ("hu", HU), ("en", f"{EN} {LONG}")],
]
DOCUMENTS = ["\n\n".join(text for _, text in own) for own in PARAGRAPHS]


@pytest.fixture
def mixed(space):
    space.write("a.jsonl", *({"id": str(n), "text": text} for n, text in enumerate(DOCUMENTS)))
    space.model, space.hungarian = "auto", (f"hu={space.model}",)
    return space


def test_each_paragraph_has_the_rows_that_its_model_alone_gives(mixed):
    summary = mixed.parse()
    rows, parsers = mixed.rows(), {code: arcmill.load(code) for code in ("en", "de")}
    sentences, arcs = [], []
    for number, own in enumerate(PARAGRAPHS):
        start, found = 0, []
        for code, text in own:
            if code == "hu":
                found.append((code, start, text, 0))
            for sentence in parsers[code](text) if code in parsers else ():
                found.append((code, start + sentence.start_char, sentence.text, len(sentence)))
                arcs += [(len(found), start + w.start_char, w.form, w.head) for w in sentence]
            start += len(text) + 2
        sentences += [(str(number), n, *each) for n, each in enumerate(found, 1)]
    columns = ("doc_id", "sentence", "language", "start_char", "text", "words")
    assert [tuple(map(row.get, columns)) for row in rows["sentences"]] == sentences
    columns = ("sentence", "start_char", "form", "head")
    assert [tuple(map(row.get, columns)) for row in rows["arcs"]] == arcs
    assert all(row["prose"] for row in rows["sentences"])
    assert mixed.query("documents", "position, text_language, model") == [
        (n, code, model_id(code)) for n, code in enumerate(["en", "en", "de", "en"], 1)
    ]
    assert summary.figures()["unparsed_paragraphs"] == 3
    assert "3 paragraphs are in a language that has no model (hu 3)" in summary.closing_notes()[0]


def test_stages_and_small_batches_give_the_same_rows(mixed, monkeypatch):
    expected = mixed.fresh_rows(enhanced=True)
    monkeypatch.setattr(stages, "_SLICE_WORDS", 15)
    monkeypatch.setattr(passages, "_MOST_CHARS", 300)
    run.plan_stage([str(mixed.inbox)], str(mixed.out), "one", mixed.options(enhanced=True))
    for stage in STAGES:
        run.later_stage(stage, str(mixed.out), "one", RunOptions(), None)
    assert_same_rows(mixed.rows(), expected)
    mixed.command("compact")
    assert_same_rows(mixed.rows(), expected)


def test_every_reader_copes_with_a_sentence_of_no_words(mixed):
    mixed.parse()
    exported = conllu.parse(call_arcmill("export", mixed.out).stdout)
    worded = [row for row in mixed.rows()["sentences"] if row["words"]]
    assert [len(each.filter(id=lambda n: isinstance(n, int))) for each in exported] == [
        row["words"] for row in worded
    ]
    opened = [each.metadata.get("newdoc id") for each in exported]
    assert list(filter(None, opened)) == ["0", "1", "2", "3"] and opened[0] == "0"
    corpus = arcmill.open_corpus(mixed.out)
    first = next(corpus.sentences())
    assert (first.text, len(first), len(first.to_conllu())) == (HU, 0, 0)
    assert (first.language, first.prose) == ("hu", True)
    assert first.to_svg().startswith("<svg")
    assert corpus.count("pattern { X [form=gulls] }") == 5
    for kind in ("text", "svg", "html"):
        assert "komp" in call_arcmill("show", "--corpus", mixed.out, "--format", kind).stdout
    call_arcmill("report", mixed.out, "--out", mixed.folder / "report.html")
    assert corpus.count("without { X [upos=VERB] }") == 0


def test_a_reparse_follows_the_passages(mixed):
    mixed.parse(model="en")
    english = mixed.rows()
    assert {row["language"] for row in english["sentences"]} == {"en"}
    assert mixed.command("reparse", "--model=auto")["documents"] == 3
    assert_same_rows(mixed.rows(), mixed.fresh_rows())
    assert mixed.command("reparse", "--model=auto")["documents"] == 0
    mixed.command("reparse", f"--model-for={mixed.hungarian[0]}")
    mixed.parse(mixed.folder / "hungarian", model_for=mixed.hungarian)
    assert_same_rows(mixed.rows(), mixed.rows(mixed.folder / "hungarian"))
    assert mixed.command("reparse", "--model=en")["documents"] == 3
    assert_same_rows(mixed.rows(), english)


@pytest.mark.parametrize("table", ["arcs", "sentences"])
def test_a_repair_gives_each_passage_its_model_again(mixed, table):
    mixed.parse()
    before = mixed.rows()
    next((mixed.out / table).glob("0*.parquet")).write_bytes(b"torn")
    mixed.command("verify", "--repair")
    assert_same_rows(mixed.rows(), before, ignore=["doc_key"])


def test_the_api_routes_passages_as_the_command_does(mixed):
    mixed.parse()
    parser = arcmill.load()
    with pytest.warns(UnsupportedLanguage, match="language hu: such paragraphs"):
        documents, found = list(parser(DOCUMENTS)), parser(pa.array(DOCUMENTS))
        tables = {name: getattr(found, name) for name in ("sentences", "arcs", "entities")}
    for name, table in tables.items():
        expected = pa.Table.from_pylist(mixed.rows()[name], table.schema)
        assert table.drop(["doc_key", "doc_id"]) == expected.drop(["doc_key", "doc_id"])
    assert tables["arcs"] == pa.concat_tables(document.to_arrow() for document in documents)
    first = documents[0]
    assert [len(sentence) > 0 for sentence in first] == [False] + [True] * 6
    assert [sentence.language for sentence in first] == ["hu", "en", "en", "en", "de", "de", "en"]
    assert [sentence.prose for sentence in parser("Home | News\n\nIt rained.")] == [False, True]
    assert len(first.to_conllu()) == 6 and first.to_svg() and first.to_spacy().text == DOCUMENTS[0]
