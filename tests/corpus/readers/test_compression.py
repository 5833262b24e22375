import hashlib

import pytest

from tests.corpus.readers.dumps import COMPRESS, jsonl, parquet

pytestmark = pytest.mark.parametrize("suffix", COMPRESS)


def test_members_in_a_row_are_read_whole(dumps, suffix):
    content = jsonl({"text": "Bees"}, {"text": "Owls"})
    members = [COMPRESS[suffix](part) for part in (content[:20], b"", content[20:])]
    name = f"a.jsonl{suffix.upper()}"
    assert dumps.texts(name, b"".join(members) + bytes(512)) == ["Bees", "Owls"]


def test_a_file_cut_halfway_keeps_what_was_read(dumps, suffix):
    # Several of the 100 kB and 128 kB blocks that bzip2 and zstd can only decode whole.
    texts = [hashlib.sha512(b"%d" % n).hexdigest() for n in range(3500)]
    content = jsonl(*({"text": text} for text in texts))
    packed = COMPRESS[suffix](content, 1) if suffix == ".bz2" else COMPRESS[suffix](content)
    *kept, damage = dumps.read(f"a.jsonl{suffix}", packed[: len(packed) // 2])
    assert len(kept) > 800
    assert [record.text for record in kept] == texts[: len(kept)]
    assert (damage.reason, damage.detail) == ("damaged_file", "the compressed file is cut off")


@pytest.mark.parametrize(
    ("name", "start", "kept"),
    [
        ("a.txt", "Bees\ncafé".encode()[:-1], ["Bees\ncaf"]),
        ("a.csv", b"id,text\n1,Bees\n2,Ow", ["Bees"]),
        ("a.csv", b'id,text\n1,Bees\n2,"Owls\nhunt, too\n', ["Bees", "[invalid_row]"]),
        ("wiki_00", b'<doc id="1">\nBees\n</doc>\n<doc id="2">\nOwls\n', ["Bees"]),
    ],
)
def test_the_record_at_a_cut_is_not_misread(dumps, suffix, name, start, kept):
    content = COMPRESS[suffix](start) + COMPRESS[suffix](b"more")[:8]
    assert dumps.texts(name + suffix, content) == [*kept, "[damaged_file]"]


def test_a_corrupt_later_member_is_not_taken_for_the_end(dumps, suffix):
    member = COMPRESS[suffix](jsonl({"text": "Bees"}))
    assert dumps.texts(f"a.jsonl{suffix}", member + b"?" + member[1:]) == ["Bees", "[damaged_file]"]


@pytest.mark.parametrize("content", [bytes(4096), jsonl({"text": "Not compressed."})], ids=len)
def test_a_file_that_is_not_what_its_name_says(dumps, suffix, content):
    assert dumps.texts(f"a.jsonl{suffix}", content) == ["[damaged_file]"]


def test_compressed_parquet(dumps, suffix):
    content = COMPRESS[suffix](parquet({"text": ["Bees"]}))
    assert dumps.texts(f"a.parquet{suffix}", content) == ["Bees"]


@pytest.mark.parametrize("name", ["a.jsonl", "a.txt", "a.csv", "a.wet", "a.parquet", "a.arrow"])
def test_no_bytes_at_all_are_damage(dumps, suffix, name):
    (record,) = dumps.read(name + suffix, b"")
    assert (record.reason, record.detail) == ("damaged_file", "the compressed file is empty")


def test_compressed_emptiness_is_no_damage(dumps, suffix):
    assert dumps.read(f"a.jsonl{suffix}", COMPRESS[suffix](b"")) == []
