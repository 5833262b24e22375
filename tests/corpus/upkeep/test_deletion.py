import gzip
import json
import shutil

import pyarrow.parquet as pq
import pytest

from arcmill.corpus.run import commands as run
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
    source = corpus.append("a.jsonl", *records("four"))
    # Only a record that has changed is parsed again.
    source.write_text(source.read_text().replace("1999", "2000"))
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


def delete_ids(space, *ids):
    (file := space.folder / "ids.txt").write_text("\n".join(ids))
    return space.command("delete", "--ids", file)


@pytest.mark.parametrize("by", ["ids", "where"])
def test_a_deleted_record_stays_out_when_it_is_edited(corpus, by):
    if by == "ids":
        delete_ids(corpus, "zanzibar-1")
    else:
        corpus.command("delete", "--where", "year = 1999")
    source = corpus.inbox / "a.jsonl"
    for word in ("treasure", "map"):
        source.write_text(source.read_text().replace("keeps a", f"keeps a {word} and a"))
        assert corpus.rerun().figures()["deleted"] == 1
        assert corpus.doc_ids() == ["one", "three"] and traces(corpus.out) == []


def test_an_id_that_was_deleted_before_it_came_stays_out(space):
    space.write("a.jsonl", *records("one"))
    space.parse()
    assert delete_ids(space, "zanzibar-1")["unknown_ids"] == ["zanzibar-1"]
    space.write("zanzibar-1.json", SECRET)
    assert space.parse().figures()["deleted"] == 1
    assert space.doc_ids() == ["one"] and traces(space.out) == []
    assert space.parse().run.files == 0 and traces(space.out) == []


def test_a_deleted_record_stays_out_under_another_id_field(corpus):
    delete_ids(corpus, "zanzibar-1")
    corpus.rerun(id_field="year", on_model_change="reparse")
    corpus.append("a.jsonl", *records("four", year=2004))
    corpus.rerun()
    assert corpus.doc_ids() == ["2001", "2003", "2004"]


@pytest.mark.parametrize("own_ids", [True, False])
def test_the_same_words_of_another_record_are_parsed(space, own_ids):
    def thanks(name):
        return {"id": name, "text": "Thanks!"} if own_ids else {"text": "Thanks!"}

    space.write("a.jsonl", thanks("first"))
    space.parse()
    space.command("delete", "--where", "true")
    space.append("a.jsonl", thanks("second"))
    space.parse()
    figures = space.command("verify")
    assert (figures["deleted"], space.query("documents", "position")) == (1, [(2,)])


def test_a_rejected_copy_leaves_no_trace_now_or_later(space):
    line = json.dumps(SECRET)
    space.write("a.jsonl", *records("one"), SECRET, line[:45] + "\n")
    space.write("b.jsonl", line[12:] + "\n", {"text": [SECRET["text"]]})
    assert space.parse(max_rejects=0).faults() and len(traces(space.out)) > 5
    delete_ids(space, "zanzibar-1")
    assert traces(space.out) == []
    space.append("a.jsonl", *records("two"))
    space.parse(max_rejects=0)
    assert traces(space.out) == [] and space.doc_ids() == ["one", "two"]
    details = [row["detail"] for row in space.rows()["rejects"]]
    assert "line 3: Unterminated string starting at column 30" in details and len(details) == 3


@pytest.mark.parametrize("name", ["zanzibar-1.txt", "zanzibar-1.json", "zanzibar-1.json.gz"])
def test_a_file_that_is_named_after_the_id_leaves_no_trace(space, name):
    content = (SECRET["text"] if name.endswith("txt") else json.dumps(SECRET)).encode()
    space.write("a.jsonl", *records("one"))
    file = space.write(name, gzip.compress(content)[:-20] if name.endswith("gz") else content)
    space.parse()
    delete_ids(space, f"{file}:1" if name.endswith("txt") else "zanzibar-1")
    assert traces(space.out) == []
    assert space.parse().run.files == 0 and traces(space.out) == []
    content = content.replace(b"secret", b"treasure")
    space.write(name, gzip.compress(content) if name.endswith("gz") else content)
    assert space.parse().figures()["deleted"] == 1
    assert space.doc_ids() == ["one"] and traces(space.out) == []
