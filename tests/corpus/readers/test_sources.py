import os
import re

import fsspec
import pytest

from arcmill.errors import ArcmillError, UsageError
from arcmill.inputs.listing import list_sources
from arcmill.inputs.sources import SourceError, open_source


def listed(folder, *inputs, format_name=None):
    locations = [str(folder / name) for name in inputs]
    listing = list_sources(locations, format_name, str(folder / "out"), allow_empty=False)
    return [path.removeprefix(f"{folder}/") for path in listing.sources], listing


def test_a_folder_is_read_in_order_without_hidden_files_or_the_output(dumps):
    names = ["b.CSV", "a/wiki_00", ".a.csv", "_tmp/c.csv", "out/arcs/empty.parquet", "notes.org"]
    for name in names:
        dumps.write(name, "")
    (dumps.folder / "a" / "loop").symlink_to(dumps.folder)
    paths, listing = listed(dumps.folder, "b.CSV", ".")
    assert paths == ["b.CSV", "a/wiki_00"]
    assert listing.unknown == [f"{dumps.folder}/notes.org"]


def test_a_path_that_exists_is_no_glob(dumps):
    for name in ["a[1].txt", "a1.txt", "deep/er/a2.txt"]:
        dumps.write(name, "")
    assert listed(dumps.folder, "a[1].txt")[0] == ["a[1].txt"]
    assert listed(dumps.folder, "**/a[12].txt")[0] == ["a1.txt", "deep/er/a2.txt"]


def test_a_name_without_a_format_needs_the_option(dumps):
    dumps.write("dump.gz", "")
    with pytest.raises(UsageError, match="pass --format"):
        listed(dumps.folder, "dump.gz")
    (source,) = listed(dumps.folder, "dump.gz", format_name="tsv")[1].sources.values()
    assert (source.format, source.compression) == ("tsv", ".gz")


@pytest.mark.parametrize(
    ("name", "cause"),
    [("absent.txt", "no such file"), ("*.csv", "no file in a known"), ("pipe.txt", "regular file")],
)
def test_an_input_that_cannot_be_read(tmp_path, name, cause):
    os.mkfifo(tmp_path / "pipe.txt")
    with pytest.raises(ArcmillError, match=cause):
        listed(tmp_path, name)


def test_a_change_while_a_file_is_read_is_noticed(dumps):
    path = dumps.write("a.txt", "Bees")
    (source,) = listed(dumps.folder, "a.txt")[1].sources.values()
    with pytest.raises(SourceError, match="changed"), open_source(source):
        path.write_text("Bees hum")
    path.unlink()
    with pytest.raises(SourceError, match="vanished"), open_source(source):
        pass


def test_inputs_on_another_file_system(tmp_path):
    root = f"memory://{tmp_path.name}"
    fsspec.filesystem("memory").pipe({f"{root}/a/b.txt": b"Bees", f"{root}/_SUCCESS": b""})
    for location in (root, f"{root}/*/*.txt", f"{root}/a/b.txt"):
        (source,) = list_sources([location], None, "", allow_empty=False).sources.values()
        with open_source(source) as stream:
            assert stream.read() == b"Bees"


def test_what_hugging_face_saves_beside_a_table_is_no_input(dumps):
    saved = ["data-00000-of-00001.arrow", "dataset_info.json", "state.json"]
    for name in [*saved, "cache-0123456789abcdef.arrow"]:
        dumps.write(f"set/train/{name}", "")
    for name in ["set/dataset_dict.json", "state.json"]:
        dumps.write(name, "")
    paths, listing = listed(dumps.folder, ".")
    assert paths == ["set/train/data-00000-of-00001.arrow", "state.json"]
    assert listing.notes() == []


@pytest.mark.parametrize("pattern", ["documents", "documents/**/*.*", "documents/*"])
def test_another_corpus_among_the_inputs_is_skipped_with_a_note(dumps, pattern):
    tables = ["_arcmill/corpus.json", "sentences/empty.parquet", "documents/empty.parquet"]
    for name in [*(f"old/{name}" for name in tables), "old/own.txt", "sentences/a.txt"]:
        dumps.write(f"documents/{name}", "")
    paths, listing = listed(dumps.folder, pattern)
    assert paths == ["documents/old/own.txt", "documents/sentences/a.txt"]
    (note,) = listing.notes()
    assert (note.kind, note.paths, note.loss) == (
        "corpus",
        (f"{dumps.folder}/documents/old",),
        False,
    )


def test_a_table_that_the_user_names_is_read(dumps):
    for name in ["old/_arcmill/corpus.json", "old/sentences/empty.parquet"]:
        dumps.write(name, "")
    for named in ["old/sentences", "old/sentences/*.parquet", "old/sentences/empty.parquet"]:
        assert listed(dumps.folder, named)[0] == ["old/sentences/empty.parquet"]
    with pytest.raises(ArcmillError, match="old, which is an Arcmill corpus"):
        listed(dumps.folder, "old")


@pytest.mark.parametrize("format_name", [None, "jsonl"])
def test_a_skipped_archive_is_a_loss_and_says_how_to_read_it(dumps, format_name):
    for name in ["a.jsonl", "b.RAR", "c.tar.lz4", "d.7z", "e.jsonl.lz4"]:
        dumps.write(name, "")
    paths, listing = listed(dumps.folder, ".", format_name=format_name)
    (note,) = listing.notes()
    assert (paths, note.kind, len(note.paths), note.loss) == (["a.jsonl"], "archive", 4, True)
    assert "b.RAR: unpack it" in note.message
    with pytest.raises(UsageError, match="unpack it"):
        listed(dumps.folder, "c.tar.lz4", format_name=format_name)


def test_an_input_that_matches_nothing_is_noted_where_that_is_allowed(tmp_path):
    (note,) = list_sources([f"{tmp_path}/*.csv"], None, "", allow_empty=True).notes()
    assert (note.kind, note.paths) == ("no_match", (f"{tmp_path}/*.csv",))


@pytest.mark.parametrize("pattern", ["in", "in/*", "in/*/*.txt", "in/**/*.txt"])
def test_a_subfolder_that_cannot_be_listed_is_named(dumps, monkeypatch, pattern):
    def listdir(path, real=os.listdir):
        # File modes do not stop root.
        if os.path.realpath(path).endswith("shut"):
            raise PermissionError(13, "Permission denied")
        return real(path)

    for name in ["in/open/a.txt", "in/shut/b.txt"]:
        dumps.write(name, "")
    monkeypatch.setattr(os, "listdir", listdir)
    with pytest.raises(ArcmillError, match="in/shut cannot be listed: Permission denied"):
        listed(dumps.folder, pattern)
    assert listed(dumps.folder, "in/op*/*.txt")[0] == ["in/open/a.txt"]


@pytest.mark.parametrize("pattern", ["in", "in/*/*.txt", "in/**/*.txt"])
def test_a_linked_folder_is_read_and_one_that_is_gone_is_named(dumps, pattern):
    disk = dumps.write("disk/b.txt", "").parent
    dumps.write("in/open/a.txt", "")
    (dumps.folder / "in/linked").symlink_to(disk)
    (dumps.folder / "in/open/loop").symlink_to(dumps.folder / "in")
    assert listed(dumps.folder, pattern)[0] == ["disk/b.txt", "in/open/a.txt"]
    disk.rename(dumps.folder / "unmounted")
    with pytest.raises(
        ArcmillError, match=re.escape(f"in/linked cannot be listed: it links to {disk}")
    ):
        listed(dumps.folder, pattern)


@pytest.mark.parametrize("pattern", ["in", "in/*", "in/**/*"])
def test_what_spark_leaves_is_never_data(dumps, pattern):
    for name in ["part-0", "_SUCCESS", "_temporary/0/part-1", ".part-0.crc", "_committed_12"]:
        dumps.write(f"in/{name}", "")
    paths, listing = listed(dumps.folder, pattern, format_name="jsonl")
    assert (paths, listing.notes()) == (["in/part-0"], [])


def test_a_hidden_name_is_left_out_with_a_note_unless_it_is_an_input(dumps):
    for name in ["in/a.txt", "in/_drafts/b.txt", "in/.c.txt"]:
        dumps.write(name, "")
    paths, listing = listed(dumps.folder, "in")
    (note,) = listing.notes()
    assert paths == ["in/a.txt"]
    assert f"left out {dumps.folder}/in/.c.txt, {dumps.folder}/in/_drafts: " in note.message
    paths, listing = listed(dumps.folder, "in", "in/_drafts", "in/.c.txt")
    assert (len(paths), listing.notes()) == (3, [])
