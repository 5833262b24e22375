"""What a whole run makes of inputs that are easily misread, and what it tells the user."""

import gzip
import json

import pytest

from benchmarks.fuzz_inputs import as_response, as_tar, as_zip
from tests.corpus.support import LINES, records
from tests.support import call_arcmill

MENU = [
    "Home",
    "About us",
    "Our boats",
    "Prices",
    "Contact",
    "Jobs",
    "News",
    "Help",
    "Map",
    "Login",
]


def parse(space, *options, status=0):
    command = ["parse", space.inbox, *options, "--out", space.out, "--model", space.model]
    result = call_arcmill(*command, "--json", status=status)
    return json.loads(result.stdout or "{}"), result.stderr


@pytest.mark.parametrize("name", ["a.wet", "wiki_00"])
def test_a_line_break_ends_a_sentence_in_wet_and_wikiextractors_text(space, name):
    text = "\n".join(MENU)
    head = "WARC/1.0\r\nWARC-Type: conversion\r\nWARC-Record-ID: <urn:1>\r\n"
    wet = f"{head}Content-Length: {len(text)}\r\n\r\n{text}\r\n\r\n"
    space.write(
        name, wet if name == "a.wet" else f'<doc id="1" url="u" title="t">\n{text}\n</doc>\n'
    )
    space.write("plain.jsonl", {"id": "plain", "text": text})
    space.parse(model="en")
    rows = space.rows()["sentences"]
    assert [row["text"] for row in rows if row["doc_id"] != "plain"] == MENU
    assert [row["text"] for row in rows if row["doc_id"] == "plain"] == MENU
    assert all(
        "\n" in r["text"] for r in space.fresh_rows(model="en", newlines="space")["sentences"][:1]
    )


def test_offsets_point_into_the_unescaped_text(space):
    space.write("wiki_00", {"id": "1", "url": "u", "title": "t", "text": "AT&amp;T sells phones."})
    space.parse(model="en")
    assert space.query("sentences", "text") == [("AT&T sells phones.",)]
    assert (5, 10, "sells") in space.query("arcs", "start_char, end_char, form")


def test_where_and_sample_filter_and_are_counted(space):
    space.write("a.jsonl", *(records(str(year), year=year)[0] for year in range(1900, 2100)))
    figures, _ = parse(space, "--where=year>=2000", "--sample=0.5")
    assert 30 < figures["documents"] < 70 and min(space.ids()) >= "2000"
    assert figures["filtered"] == 200 - figures["documents"]


def test_a_kept_field_that_no_record_has_is_a_warning(space):
    space.write("a.jsonl", *LINES)
    figures, messages = parse(space, "--keep=topik")
    assert "topic" in messages and any("'topic'" in note for note in figures["notes"])


def test_a_mistyped_field_in_where_is_refused_and_nothing_enters(space):
    space.write("a.jsonl", *LINES)
    _, messages = parse(space, "--where=topik!=none", status=2)
    assert "the nearest name is 'topic'" in messages
    assert list(space.out.glob("documents/*")) == []


def test_15_rejects_of_16_fail_the_run(space):
    space.write("a.jsonl", LINES[0], *["{broken\n"] * 15)
    figures, messages = parse(space, status=1)
    assert "15 of 16 records were rejected" in messages and "a.jsonl" in figures["faults"][0]


def test_a_glob_that_matches_nothing_fails_unless_that_is_allowed(space):
    space.write("a.jsonl", LINES[0])
    pattern = f"{space.folder}/2031-*.jsonl"
    assert pattern in parse(space, pattern, status=1)[1]
    figures, messages = parse(space, pattern, "--allow-empty")
    assert pattern in messages and pattern in figures["notes"][0]


def test_an_emptied_file_fails_the_run_and_stays_listed(space):
    space.write("a.jsonl", *LINES)
    space.parse()
    space.write("a.jsonl")
    figures, messages = parse(space, status=1)
    assert "a.jsonl no longer has 8 of its 8 documents, so its rows stay" in messages
    assert [fault["kind"] for fault in figures["faulty_inputs"]] == ["overwritten"]
    assert "a.jsonl no longer has" in call_arcmill("status", space.out).stdout
    space.command("acknowledge", "--all")
    assert space.command("status")["faulty_inputs"] == []


def test_a_skipped_archive_fails_the_run_and_another_corpus_is_only_noted(space):
    space.write("a.jsonl", LINES[0])
    space.parse(space.inbox / "earlier")
    space.write("more.7z", b"7z")
    figures, messages = parse(space, status=1)
    assert figures["documents"] == 1 and "more.7z" in messages and "more.7z" in figures["faults"][0]
    assert "earlier, which is an Arcmill corpus" in messages


def lines(*ids):
    return "".join(json.dumps(record) + "\n" for record in records(*ids)).encode()


@pytest.mark.parametrize("name", ["a.zip", "a.tar.gz"])
def test_an_archive_is_read_once_as_it_grows_and_a_deleted_record_stays_out(space, name):
    def write(files):
        return space.write(name, as_zip(files) if "zip" in name else gzip.compress(as_tar(files)))

    first = {"in/1.jsonl": lines("a", "b")}
    space.write(name, write(first).read_bytes()[:20])
    space.parse(max_rejects=1)
    assert space.query("rejects", "reason") == [("damaged_file",)]
    write(first)
    space.parse()
    assert space.command("status")["faulty_inputs"] == []
    assert space.parse().run.files == 0
    (ids := space.folder / "ids.txt").write_text("a\n")
    space.command("delete", "--ids", ids)
    write({"in/0.jsonl": lines("c"), "in/1.jsonl": lines("a", "b", "d")})
    space.parse()
    assert space.doc_ids() == ["b", "c", "d"]


def test_an_archive_that_was_unpacked_beside_itself_is_not_read_twice(space):
    space.write("1.jsonl", lines("a", "b"))
    space.parse()
    space.write("a.zip", as_zip({"1.jsonl": lines("a", "b"), "2.jsonl": lines("c")}))
    space.parse()
    assert space.doc_ids() == ["a", "b", "c"]


def test_large_crawls_and_arrays_are_cut_into_shards(space):
    pages = [f"<h1>Boat {n}</h1><p>It left".encode() for n in range(20)]
    space.write("a.warc", *(as_response("http://example.org/", page) for page in pages))
    space.write("b.json", "[\n", ",\n".join(map(json.dumps, records(*"abcdefghij"))), "\n]")
    assert space.parse(shard_mb=0.0002).run.planned_shards > 3
    assert len(space.doc_ids()) == 30
    assert space.query("sentences", "text").count(("It left",)) == 20
