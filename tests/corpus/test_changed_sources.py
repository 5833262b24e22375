"""Sources that are overwritten, rotated, compressed or moved: nothing is lost or doubled."""

import bz2
import gzip
import os
import shutil

import pytest

from arcmill.corpus.format.hashes import raw_hash
from arcmill.corpus.format.opening import changing
from tests.corpus.support import records

IDS = [f"d{number:02}" for number in range(30)]
STORY = "The ferry left the harbour at noon, and the crew mended their nets until it got dark.\n"


@pytest.fixture
def source(space):
    file = space.write("app.jsonl", *records(*IDS))
    space.parse()
    return file


def compress(file, codec=gzip, suffix=".gz", keep=False):
    packed = file.with_name(file.name + suffix)
    packed.write_bytes(codec.compress(file.read_bytes()))
    if not keep:
        file.unlink()
    return packed


OVERWRITES = {
    "one record": lambda content: records("new"),
    "half a copy": lambda content: [content[: len(content) // 2]],
    "nothing": lambda content: [],
    "an error page": lambda content: ["<html><h1>503 Service Unavailable</h1></html>\n"],
    "its ids for other texts": lambda content: [content.replace(b"Boat", b"Ship")],
}


@pytest.mark.parametrize("overwrite", OVERWRITES)
def test_a_file_that_lost_many_documents_keeps_its_rows_until_it_is_restored(
    space, source, overwrite
):
    content, before = source.read_bytes(), space.rows()
    space.write("app.jsonl", *OVERWRITES[overwrite](content))
    space.write("other.jsonl", *records("other"))
    for _ in range(2):
        [fault] = space.parse().faults()
        assert "app.jsonl no longer has" in fault and "--on-overwrite" in fault
    assert space.rows()["documents"][:-1] == before["documents"] and "other" in space.ids()
    space.write("app.jsonl", content)
    summary = space.parse()
    assert (summary.faults(), summary.faulty_inputs, summary.run.files) == ([], (), 0)


def test_an_acknowledged_overwrite_fails_no_later_run(space, source):
    space.write("app.jsonl")
    assert space.parse().faults()
    space.command("acknowledge", "--all")
    assert not space.parse().faults() and space.doc_ids() == IDS


def test_a_tenth_may_go_and_is_counted(space, source):
    space.write("app.jsonl", *records(*IDS[4:]), {"id": IDS[3], "text": "It was edited."})
    summary = space.parse()
    assert (summary.faults(), summary.figures()["removed"], space.doc_ids()) == ([], 4, IDS[3:])
    assert space.command("status")["removed"] == 4


def test_replacing_is_counted_and_is_not_remembered(space, source):
    space.write("app.jsonl", *records("new"))
    summary = space.parse(on_overwrite="replace")
    assert (summary.faults(), summary.figures()["removed"], space.doc_ids()) == ([], 30, ["new"])
    space.write("app.jsonl")
    assert space.rerun().faults() and space.doc_ids() == ["new"]


def test_a_reused_file_keeps_every_version_s_documents_once(space, source):
    space.write("app.jsonl", *records(*IDS[-2:], "e1"))
    assert space.parse(on_overwrite="keep-both").figures()["duplicates"] == 2
    space.write("app.jsonl", *records("e1", "e2"))
    space.rerun()
    space.append("app.jsonl", *records("e3"))
    assert not space.rerun().faults()
    assert space.doc_ids() == [*IDS, "e1", "e2", "e3"]


def test_records_that_went_to_another_file_are_not_lost(space, source):
    space.write("app.jsonl", *records(*IDS[:10]))
    space.write("rest.jsonl", *records(*IDS[10:]))
    assert not space.parse().faults() and space.doc_ids() == IDS


@pytest.mark.parametrize(
    ("text", "replaced"),
    [
        (STORY + "It rained.", True),
        (STORY.replace("noon", "dawn"), True),
        (STORY[:30], False),
        ("", False),
    ],
)
def test_a_text_file_is_the_same_document_while_it_keeps_its_words(space, text, replaced):
    space.write("story.txt", STORY)
    space.parse()
    space.write("story.txt", text)
    assert bool(space.parse().faults()) != replaced
    stored = " ".join(row["text"] for row in space.rows()["sentences"])
    assert "".join(stored.split()) == "".join((text if replaced else STORY).split())


def test_a_file_that_another_was_copied_over_keeps_its_rows(space, source):
    other = space.write("other.jsonl", *records("other"))
    space.parse()
    shutil.copy(other, source)
    [fault] = space.parse().faults()
    assert "app.jsonl holds another source" in fault and space.doc_ids() == [*IDS, "other"]


@pytest.mark.parametrize("keep", [False, True])
def test_a_compressed_source_is_not_parsed_again(space, source, keep):
    before = space.rows()
    packed = compress(source, keep=keep)
    assert space.parse().run.files == 0
    source.write_bytes(gzip.decompress(packed.read_bytes()))
    packed.unlink()
    compress(source, bz2, ".bz2")
    assert (space.parse().run.files, space.rows()) == (0, before)


def test_a_file_and_its_compressed_twin_that_arrive_together_are_one(space):
    packed = compress(space.write("app.jsonl", *records(*IDS)), keep=True)
    packed.rename(space.inbox / "backup.jsonl.gz")
    assert space.parse().figures()["copies"] == 1 and space.doc_ids() == IDS


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("successor", [None, [], ["next"]])
def test_a_source_that_grew_and_was_rotated_stands_once(space, source, packed, successor):
    before = space.ids()
    rotated = space.append("app.jsonl", *records("late")).rename(space.inbox / "app.1.jsonl")
    if packed:
        compress(rotated)
    if successor is not None:
        space.write("app.jsonl", *records(*successor))
    assert not space.parse().faults()
    assert space.doc_ids() == [*IDS, "late", *(successor or [])]
    assert before.items() < space.ids().items()


def test_the_oldest_log_keeps_its_rows_when_it_is_rotated_away(space, source):
    for turn in "xyz":
        space.append("app.jsonl", *records(f"{turn}1")).rename(space.inbox / "app.1.jsonl")
        space.write("app.jsonl", *records(f"{turn}2"))
        assert not space.parse().faults()
    assert space.doc_ids() == [*IDS, "x1", "x2", "y1", "y2", "z1", "z2"]


@pytest.mark.parametrize("change", ["append", "edit"])
def test_a_source_whose_folder_moved_before_it_changed_stands_once(space, source, change):
    space.inbox = space.inbox.rename(space.folder / "moved")
    space.write("app.jsonl", *records(*IDS[: None if change == "append" else -1], "late"))
    assert not space.parse().faults()
    assert space.doc_ids() == [*IDS[: None if change == "append" else -1], "late"]


@pytest.mark.parametrize("same", [True, False])
def test_a_moved_source_is_known_by_its_records_when_its_start_was_edited(space, source, same):
    space.inbox = space.inbox.rename(space.folder / "moved")
    space.write("app.jsonl", *records("early", *IDS[: None if same else 2]))
    assert not space.parse().faults()
    assert space.doc_ids() == sorted([*IDS, "early", *IDS[: 0 if same else 2]])


def test_a_backup_stays_a_copy_when_its_original_grows(space, source):
    shutil.copy(source, space.inbox / "backup.jsonl")
    space.parse()
    for late in ("x", "y"):
        space.append("app.jsonl", *records(late))
        space.parse()
    space.inbox = space.inbox.rename(space.folder / "moved")
    assert space.parse().run.files == 0 and space.doc_ids() == [*IDS, "x", "y"]


def test_a_rewrite_that_keeps_size_and_time_is_noticed(space, source):
    status = source.stat()
    source.write_bytes(source.read_bytes().replace(b"d07", b"e07"))
    os.utime(source, ns=(status.st_atime_ns, status.st_mtime_ns))
    space.parse()
    assert space.doc_ids() == sorted({*IDS, "e07"} - {"d07"})


@pytest.mark.parametrize("change", ["none", "compress", "rotate", "move a compressed one"])
def test_sources_that_format_2_noted_are_known_too(space, change):
    source = space.write("app.jsonl", *records(*IDS))
    source = compress(source) if change.startswith("move") else source
    space.parse()
    with changing(str(space.out), "old", 60) as ledger:
        origin = ledger.register[1]
        old = {"digest": raw_hash(origin.source), "stamp": origin.stamp.split()[0]}
        ledger.register.put(origin._replace(**old, length=0, head=""))
        ledger.commit()
    if change == "compress":
        compress(source)
    elif change == "rotate":
        space.append("app.jsonl", *records("late")).rename(space.inbox / "log-1.jsonl")
        space.write("app.jsonl")
    elif change != "none":
        source.rename(space.inbox / "other.jsonl.gz")
    summary = space.parse()
    assert not summary.faults() and bool(summary.run.files) == (change == "rotate")
    assert space.doc_ids() == IDS + ["late"] * (change == "rotate")


def test_dedup_that_is_added_later_takes_the_duplicates_out(space):
    space.write("a.jsonl", {"id": "a", "text": "Bees hum."}, {"id": "b", "text": "Bees hum."})
    space.write("b.jsonl", {"id": "c", "text": "Bees hum."}, {"id": "d", "text": "Owls hunt."})
    space.parse()
    assert space.parse(dedup=True, workers=1).figures()["duplicates"] == 2
    assert space.doc_ids() == ["a", "d"] and space.command("verify")["duplicates"] == 2
    space.write("a.jsonl")
    space.rerun(on_overwrite="replace")
    assert space.doc_ids() == ["c", "d"]
