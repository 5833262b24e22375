import shutil
from pathlib import Path

import pyarrow as pa
import pytest

from arcmill.corpus.format.hashes import loose_hashes
from arcmill.corpus.format.opening import changing
from arcmill.corpus.format.rewriting import with_documents
from arcmill.corpus.run import commands as run
from arcmill.corpus.worker import stages
from arcmill.models.folder import ModelConfig
from benchmarks.faults import read_rows
from tests.corpus.support import FORMAT_1, LINES, assert_same_rows, fail_on_call, records
from tests.support import SAMPLE_TREEBANK, run_arcmill

ODD = [
    {"id": "blanks", "text": "\u3000 Bees hum.\u00a0\u2003Owls hunt\r\n\r\n\tat  night. \u200b\n"},
    {"id": "empty", "text": ""},
    {"id": "blank", "text": " \n "},
    {"id": "wide", "text": "Cafe\u0301s \U0001f41d open.\nThey close."},
]


def models(space):
    return dict(space.query("documents", "doc_id, split_part(model, '-', 1)"))


@pytest.mark.parametrize(
    "options", [{}, {"newlines": "line", "max_sentence_words": 5, "shard_mb": 0.001}]
)
def test_the_stored_text_gives_the_rows_of_the_source(space, other_model, options):
    space.write("a.jsonl", *LINES, "{broken\n", *ODD)
    space.write("wiki_00", '<doc id="7" url="u" title="Bees">\nBees\nThey hum\nand fly\n</doc>\n')
    space.write("words.conllu", SAMPLE_TREEBANK.read_bytes())
    space.parse(keep="topic", **options)
    space.command("compact")
    expected = space.fresh_rows(model=other_model, keep="topic", **options)
    before = read_rows(str(space.out), provenance=True)["documents"]
    shutil.rmtree(space.inbox)

    figures = space.command("reparse", "--model", other_model, "--shard-mb=0.002", "--run-id=again")
    assert figures["documents"] == len(before) and figures["shards"] > 3
    assert_same_rows(space.rows(), expected)
    after = read_rows(str(space.out), provenance=True)["documents"]
    assert [row["ingested_at"] for row in after] == [row["ingested_at"] for row in before]
    assert {row["parse_run"] for row in after} == {"again"}


def test_only_the_chosen_rows_of_other_models_are_touched(space, other_model):
    space.write("a.jsonl", *records("a1", "a2"))
    space.parse()
    [untouched] = space.out.glob("arcs/*")
    space.write("b.jsonl", *records("b1", "b2"))
    space.parse(model=other_model, on_model_change="keep")
    run.import_trees([str(SAMPLE_TREEBANK)], str(space.out), space.options())
    gold = {name: model for name, model in models(space).items() if model == "imported"}

    assert (
        space.command("reparse", "--model", space.model, "--where=position = 2")["documents"] == 1
    )
    assert models(space) == {"a1": "tiny", "a2": "tiny", "b1": "other", "b2": "tiny", **gold}
    assert space.command("reparse", "--model", space.model)["documents"] == 1
    assert space.command("reparse", "--model", space.model)["documents"] == 0
    assert gold and gold.items() < models(space).items() and untouched.exists()
    assert space.parse().figures()["files"] == 0
    space.rows()


def test_a_reparse_that_fails_goes_on_where_it_was(space, other_model, monkeypatch):
    space.write("a.jsonl", *LINES)
    space.parse(shard_mb=0.0003)
    with monkeypatch.context() as patch, pytest.raises(OSError):
        patch.setattr("arcmill.corpus.run.driver.FAULT_WAITS", ())
        fail_on_call(patch, stages, "predict", 3)
        space.command("reparse", "--model", other_model)
    assert 0 < space.command("reparse", "--model", other_model)["documents"] < len(LINES)
    assert_same_rows(space.rows(), space.fresh_rows(model=other_model))


def test_a_document_that_crashes_the_parser_keeps_its_rows(space, other_model, hooked):
    space.write("a.jsonl", *records("one", "exception", "three"))
    space.parse()
    result = run_arcmill("reparse", space.out, "--model", other_model, env=hooked, status=1)
    assert "keeps its earlier rows" in result.stderr
    assert models(space) == {"one": "other", "exception": "tiny", "three": "other"}
    assert space.rows()["rejects"] == []


@pytest.mark.parametrize("source_is_there", [True, False])
def test_blanks_that_were_not_stored_come_from_the_source_or_are_made_up(
    space, other_model, source_is_there
):
    texts = ["  Bees hum.\t \tOwls hunt.\n", "The crew left. It was late."]
    space.write("a.jsonl", *({"text": text} for text in texts))
    space.parse()
    expected = space.fresh_rows(model=other_model)
    # As the upgrade from format 1 leaves them.
    with changing(str(space.out), "older", 60) as ledger:
        [old] = ledger.manifest.bundles
        hashes = {"text_hash": loose_hashes(pa.array(texts)), "spacing": pa.nulls(2)}
        ledger.commit([with_documents(ledger.storage, {}, old, lambda own: own | hashes)], [old])
    if not source_is_there:
        shutil.rmtree(space.inbox)
    space.command("reparse", "--model", other_model)
    rows = space.rows()
    for arc in rows["arcs"]:
        text = texts[arc["doc_key"] % 10 - 1]
        assert text[arc["start_char"] : arc["end_char"]] == arc["form"]
    if source_is_there:
        assert_same_rows(rows, expected, ["text_hash"])
    else:
        assert [document["spacing"] for document in rows["documents"]] == [None, None]


def test_the_released_format_is_reparsed_without_its_source(space):
    shutil.copytree(FORMAT_1 / "corpus", space.out)
    before = space.query("documents", "doc_key, doc_id, source, position, year")
    assert space.command("reparse", "--model", "en")["documents"] == 2
    assert space.query("documents", "doc_key, doc_id, source, position, year") == before
    assert [row["text"] for row in space.rows()["sentences"]] == [
        "The crew can't mend the nets.",
        "They left at noon.",
        "Bees hum.",
    ]


def test_a_kept_column_is_added_without_parsing(space):
    space.write("a.jsonl", *records("a", year=2001, lang="en"))
    space.write("gone.jsonl", *records("gone", year=2002, lang="en"))
    space.parse(keep="lang")
    (space.inbox / "gone.jsonl").unlink()
    space.write("b.jsonl", *records("b", year=2003, lang="en"))
    assert space.parse(keep="lang,year:int").figures()["documents"] == 1
    found = space.query("documents", "doc_id, lang, year")
    assert found == [("a", "en", 2001), ("b", "en", 2003), ("gone", "en", None)]
    space.rows()


def test_a_corpus_grows_across_releases_of_a_shipped_model(
    space, tiny_model, other_model, tmp_path, monkeypatch
):
    def release(folder):
        shipped = shutil.copytree(folder, tmp_path / Path(folder).parent.name / "en")
        ModelConfig.load(shipped).model_copy(update={"name": "en"}).save(shipped)
        monkeypatch.setattr("arcmill.models.locate.SHIPPED", shipped.parent)
        return ModelConfig.load(shipped).id

    space.model, earlier = "en", release(tiny_model)
    space.write("a.jsonl", *records("a"))
    space.parse()
    before, later = space.rows()["arcs"], release(other_model)
    space.write("b.jsonl", *records("b"))
    [note] = space.parse().run.notes
    assert note.endswith(f"run: arcmill reparse {space.out} --model en")
    assert space.query("documents", "doc_id, model") == [("a", earlier), ("b", later)]
    assert space.rows()["arcs"][: len(before)] == before
    space.command("reparse", "--model=en")
    assert space.query("documents", "DISTINCT model") == [(later,)]
