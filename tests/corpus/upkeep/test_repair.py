import shutil

import pytest

from arcmill import open_corpus
from arcmill.errors import ArcmillError
from benchmarks.faults import read_rows
from tests.corpus.support import FORMAT_1, assert_same_rows, records
from tests.support import run_arcmill


@pytest.fixture
def rows(space):
    for name in "ab":
        space.write(f"{name}.jsonl", *records(f"{name}1", f"{name}2", year=2001), "{broken\n")
        space.parse(keep="year:int")
    return space.rows()


def truncate(file):
    file.write_bytes(file.read_bytes()[:-20])


def spoil(file):
    content = bytearray(file.read_bytes())
    content[len(content) // 4] ^= 0xFF
    file.write_bytes(content)


def mended(space, *options):
    with pytest.raises(ArcmillError, match="--repair"):
        space.command("verify")
    space.command("verify", "--repair", *options)
    return space.rows()


@pytest.mark.parametrize("damage", [truncate, spoil, lambda file: file.unlink()])
@pytest.mark.parametrize("table", ["arcs", "sentences", "documents", "rejects"])
def test_a_damaged_part_is_made_again(space, rows, table, damage):
    damage(min(space.out.glob(f"{table}/*")))
    assert_same_rows(mended(space), rows)
    assert space.parse(keep="year:int").figures()["files"] == 0


def test_parsing_and_querying_name_the_damage(space, rows):
    truncate(part := min(space.out.glob("arcs/*")))
    for command in (
        ["parse", space.inbox, "--out", space.out, "--model", space.model, "--keep=year:int"],
        ["sql", space.out, "triples"],
    ):
        message = run_arcmill(*command, status=1).stderr
        assert part.name in message and "verify --repair" in message


def test_arcs_come_back_from_the_stored_text_with_another_model_if_need_be(space, other_model):
    space.model = str(shutil.copytree(space.model, space.folder / "model"))
    space.write("a.jsonl", *records("a1", "a2"))
    space.parse()
    expected, other = space.rows(), space.fresh_rows(model=other_model)
    shutil.rmtree(space.inbox)
    truncate(min(space.out.glob("arcs/*")))
    assert_same_rows(mended(space), expected)

    shutil.rmtree(space.model)
    truncate(min(space.out.glob("arcs/*")))
    with pytest.raises(ArcmillError, match="not sound"):
        space.command("verify", "--repair")
    assert_same_rows(mended(space, "--model", other_model), other)


def test_rows_that_cannot_be_restored_go_only_when_asked(space, rows):
    truncate(min(space.out.glob("documents/*")))
    (space.inbox / "a.jsonl").rename(kept := space.folder / "a.jsonl")
    assert "--drop" in run_arcmill("verify", space.out, "--repair", status=1).stderr
    assert len(list(space.out.glob("sentences/*"))) == 2

    with pytest.raises(ArcmillError, match=r"a\.jsonl lost 3 records"):
        space.command("verify", "--repair", "--drop")
    assert open_corpus(space.out).to_arrow("documents").count_rows() == 2
    kept.rename(space.inbox / "a.jsonl")
    space.parse(keep="year:int")
    assert_same_rows(space.rows(), rows)


@pytest.mark.parametrize(
    "pattern",
    ["corpus.json", "ledger/*", "spare/*", "ledger/manifest*", "*/sources*", "runs.jsonl.gz"],
)
def test_lost_bookkeeping_is_made_again_and_no_key_is_reused(space, rows, pattern):
    for file in space.out.glob(f"_arcmill/{pattern}"):
        truncate(file) if file.suffix == ".gz" else file.unlink()
    assert_same_rows(mended(space), rows)
    keys = space.ids()
    space.write("0.jsonl", *records("new"))
    space.parse(keep="year:int")
    assert space.ids() == {**keys, "new": 3 * 10**10 + 1}
    space.rows()


@pytest.mark.parametrize("lost", ["_arcmill/sources.json", "arcs/*"])
def test_a_damaged_corpus_of_format_1(space, lost):
    shutil.copytree(FORMAT_1 / "corpus", space.out)
    before = read_rows(str(space.out))
    min(space.out.glob(lost)).unlink()
    space.write("new.jsonl", *records("new"))
    with pytest.raises(ArcmillError, match="verify --repair"):
        space.parse(keep="year:int", on_model_change="keep")
    after = mended(space, "--model", FORMAT_1 / "model")
    old_columns = before["sentences"][0].keys()
    assert [{k: row[k] for k in old_columns} for row in after["sentences"]] == before["sentences"]
    space.parse(keep="year:int", on_model_change="keep")
    assert space.ids() == {"a": 10**10 + 1, "b": 10**10 + 3, "new": 2 * 10**10 + 1}
