import os

import fsspec
import pytest

from arcmill.corpus.inputs.sources import SourceError, list_sources, open_source
from arcmill.errors import ArcmillError, UsageError


def listed(folder, *inputs, format_name=None):
    locations = [str(folder / name) for name in inputs]
    listing = list_sources(locations, format_name, str(folder / "out"), allow_empty=False)
    return [path.removeprefix(f"{folder}/") for path in listing.sources], listing


def test_a_folder_is_read_in_order_without_hidden_files_or_the_output(dumps):
    names = ["b.CSV", "a/wiki_00", ".a.csv", "_tmp/c.csv", "out/arcs/p.parquet", "notes.md"]
    for name in names:
        dumps.write(name, "")
    (dumps.folder / "a" / "loop").symlink_to(dumps.folder)
    paths, listing = listed(dumps.folder, "b.CSV", ".")
    assert paths == ["b.CSV", "a/wiki_00"]
    assert listing.unknown == [f"{dumps.folder}/notes.md"]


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
