import gzip
import io
import random
import tarfile

import pytest

from arcmill.inputs import archives
from arcmill.inputs.sources import SourceError, open_source
from benchmarks.fuzz_inputs import as_tar, as_zip
from tests.corpus.readers.dumps import COMPRESS, jsonl, parquet, records_of, sources_at

FILES = {
    "./a [1].txt": b"Bees hum.",
    "./b/c.jsonl.gz": gzip.compress(jsonl({"text": "Owls hunt."})),
    "./b/Tide::Table.md": b"Tides *turn*.",
    "./d.parquet": parquet({"text": ["Gulls cry."]}),
    "./e.zip": as_zip({"f.tgz": gzip.compress(as_tar({"g.html": b"<p>Crabs hide."}))}),
    "./__MACOSX/._a.txt": b"junk",
    "./logo.png": b"junk",
}
TEXTS = ["Bees hum.", "Crabs hide.", "Gulls cry.", "Owls hunt.", "Tides turn."]


def texts_at(path):
    records = (record for source in sources_at(str(path)) for record in records_of(source))
    return sorted(f"[{record.reason}]" if record.reason else record.text for record in records)


@pytest.mark.parametrize("name", ["a[0].ZIP", "a.tar", "a.tgz", *(f"a.tar{c}" for c in COMPRESS)])
def test_an_archive_is_read_as_the_folder_that_it_holds(dumps, name):
    compress = COMPRESS.get(name.removeprefix("a.tar").replace("a.tgz", ".gz"), bytes)
    path = dumps.write(name, as_zip(FILES) if "ZIP" in name else compress(as_tar(FILES)))
    assert texts_at(path) == texts_at(dumps.folder) == TEXTS
    assert list(dumps.folder.iterdir()) == [path]


def test_a_link_in_a_tar_file_leads_only_to_a_member(dumps):
    with tarfile.open(dumps.folder / "a.tar", "w") as archive:
        archive.add(dumps.write("blob", "Bees hum."), "blob")
        for name, target in {"in/a.txt": "../blob", "b.txt": dumps.write("own", "No.")}.items():
            link = tarfile.TarInfo(name)
            link.type, link.linkname = tarfile.SYMTYPE, str(target)
            archive.addfile(link)
    assert texts_at(dumps.folder / "a.tar") == ["Bees hum."]


def test_what_is_lost_of_a_damaged_archive_is_a_reject(dumps):
    whole = as_tar({"a.txt": b"Bees hum.", "b.txt": random.Random(0).randbytes(9000)})
    bad_header = whole[:1024] + b"x" * 512 + whole[1536:]
    for content in (whole[:1024], whole[:3000], gzip.compress(whole)[:3000], bad_header):
        assert texts_at(dumps.write("a.tgz", content)) == ["Bees hum.", "[damaged_file]"]
    assert texts_at(dumps.write("a.zip", as_zip(FILES)[:-30])) == ["[damaged_file]"]


def test_an_archive_past_a_limit_is_one_reject(dumps):
    nested = as_zip({"a.zip": as_zip({"b.zip": as_zip({"c.zip": as_zip(FILES)})})})
    assert texts_at(dumps.write("a.zip", nested)) == ["[too_deep]"]
    header = tarfile.TarInfo("a.txt")
    header.size = 1 << 30
    assert texts_at(dumps.write("a.tgz", gzip.compress(header.tobuf()))) == ["[too_large]"]


def test_a_member_is_changed_when_its_tar_file_is_even_with_its_own_size_and_time(dumps):
    (before,) = sources_at(str(dumps.write("a.tar", as_tar({"a.txt": b"Bees hum."}))))
    dumps.write("a.tar", as_tar({"a.txt": b"Bees fly.", "b.png": bytes(20000)}))
    with pytest.raises(SourceError, match="changed"), open_source(before):
        pass
    assert texts_at(dumps.folder) == ["Bees fly."]


@pytest.mark.parametrize(("suffix", "order"), [(".gz", -1), (".zst", 1)])
def test_the_members_of_a_tar_file_are_not_each_decompressed_from_its_start(
    dumps, monkeypatch, suffix, order
):
    draw, blocks = random.Random(0), []
    files = {f"{draw.random()}.txt": draw.randbytes(1500) for _ in range(300)}
    read = archives.read_at_most
    monkeypatch.setattr(archives, "read_at_most", lambda *a: blocks.append(1) or read(*a))
    monkeypatch.setattr(archives, "_BLOCK", 2048)
    monkeypatch.setattr(archives, "_HELD_BLOCKS", 4)
    for source in sources_at(str(dumps.write("a.tar" + suffix, COMPRESS[suffix](as_tar(files)))))[
        ::order
    ]:
        with open_source(source) as stream:
            assert io.BufferedReader(stream).read() == files[source.path[6:].partition("::")[0]]
    assert len(blocks) < 6 * len(files)
