import gzip
import shutil

import pyarrow.parquet as pq
import pytest

from arcmill.corpus import run
from arcmill.errors import UsageError
from tests.corpus.support import FORMAT_1, records
from tests.support import run_arcmill

SECRET = {"id": "zanzibar-1", "text": "Zanzibar keeps a secret.", "year": 1999}


@pytest.fixture
def corpus(space):
    space.write("a.jsonl", *records("one", year=2001), SECRET, *records("three", year=2003))
    space.parse(keep="year:int")
    return space


def traces(folder):
    def content(file):
        if file.read_bytes().startswith(b"PAR1"):
            return str(pq.read_table(file).to_pydict())
        return str(
            gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
        )

    files = (file for file in folder.rglob("*") if file.is_file())
    return [file for file in files if "zanzibar" in content(file).lower()]


def test_a_dry_run_changes_nothing(corpus):
    before = {file: file.stat().st_mtime_ns for file in corpus.out.rglob("*")}
    result = run_arcmill("delete", corpus.out, "--where", "year < 2000", "--dry-run")
    assert result.stdout.startswith("Would delete 1 document, ") and "zanzibar-1" in result.stdout
    assert {file: file.stat().st_mtime_ns for file in corpus.out.rglob("*")} == before


def test_the_text_leaves_every_file_even_those_of_an_unfinished_run(corpus):
    with (corpus.inbox / "a.jsonl").open("a") as file:
        file.write('{"id": "four", "text": "More came."}\n')
    options = corpus.options(keep="year:int", lease=0.001)
    run.plan_stage([str(corpus.inbox)], str(corpus.out), "left", options)
    run.later_stage("segment", str(corpus.out), "left", options, None)
    assert any("work" in file.parts for file in traces(corpus.out))
    mentions = "doc_key IN (SELECT doc_key FROM sentences WHERE text LIKE '%secret%')"
    assert corpus.command("delete", "--where", mentions)["documents"] == 1
    assert traces(corpus.out) == []
    corpus.parse(keep="year:int")
    assert corpus.ids().keys() == {"one", "three", "four"} and traces(corpus.out) == []


@pytest.mark.parametrize("change", ["touch", "edit", "move", "another file", "reparse"])
def test_it_stays_out_and_the_counts_add_up(corpus, other_model, change):
    keys, options = corpus.ids(), {"keep": "year:int"}
    corpus.command("delete", "--where", "doc_id = 'zanzibar-1'")
    source = corpus.inbox / "a.jsonl"
    if change == "touch":
        source.touch()
    elif change == "edit":
        source.write_text("\n".join(reversed(source.read_text().splitlines())))
    elif change == "move":
        source.rename(corpus.inbox / "b.jsonl")
    elif change == "another file":
        corpus.write("b.jsonl", SECRET)
    else:
        options |= {"model": other_model, "on_model_change": "reparse"}
    corpus.parse(**options)
    assert corpus.ids() == {name: keys[name] for name in ("one", "three")}
    assert corpus.command("verify")["deleted"] == 1 + (change == "another file")


def test_ids_come_from_a_file_as_people_save_it(corpus):
    (ids := corpus.folder / "ids.txt").write_text("\ufeffone \r\n\r\nthree\r\nx' OR 1=1 --\r\none")
    figures = corpus.command("delete", "--ids", ids)
    assert (figures["documents"], figures["unknown_ids"]) == (2, ["x' OR 1=1 --"])
    assert list(corpus.ids()) == ["zanzibar-1"]


def test_the_last_document_leaves_tables_that_can_be_read(corpus):
    corpus.command("delete", "--where", "true")
    assert not any(corpus.rows().values()) and corpus.query("documents", "year") == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "either --ids or --where"),
        (["--where", "yaer = 1"], "yaer"),
        (["--where", " "], "empty"),
    ],
)
def test_a_wrong_request_deletes_nothing(corpus, arguments, message):
    with pytest.raises(UsageError, match=message):
        corpus.command("delete", *arguments)
    assert len(corpus.rows()["documents"]) == 3


def test_a_document_of_format_1_stays_out_too(space):
    shutil.copytree(FORMAT_1 / "corpus", space.out)
    assert space.command("delete", "--where", "doc_id = 'b'")["documents"] == 1
    space.write("again.jsonl", {"id": "b", "text": "Bees  hum.\n"})
    summary = space.parse(keep="year:int", on_model_change="keep")
    assert summary.figures()["deleted"] == 1 and list(space.ids()) == ["a"]
