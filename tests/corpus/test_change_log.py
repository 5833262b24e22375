"""A job that takes only each change ends with the corpus's own rows."""

import pyarrow.parquet as pq
import pytest

from arcmill import open_corpus
from arcmill.corpus.format import ledger
from arcmill.corpus.worker import stages
from arcmill.errors import ArcmillError, UsageError
from tests.corpus.support import fail_on_call, records

TABLES = ("documents", "arcs")


class Follower:
    def __init__(self, space):
        self.space, self.seen, self.rows = space, 0, {table: [] for table in TABLES}

    def follow(self):
        out = self.space.folder / "taken"
        figures = self.space.command("changes", "--since", self.seen, "--out", out)
        removed = pq.read_table(out / "removed.parquet")["doc_key"].to_pylist()
        for table, rows in self.rows.items():
            rows[:] = (row for row in rows if row["doc_key"] not in removed)
            rows += pq.read_table(out / f"{table}.parquet").to_pylist()
            whole = open_corpus(self.space.out).to_arrow(table).to_table().to_pylist()
            assert sorted(map(repr, rows)) == sorted(map(repr, whole))
        self.seen = figures["latest"]
        return figures["added"], figures["removed"]


def test_every_kind_of_change_can_be_followed(space, other_model, monkeypatch):
    follower = Follower(space)
    space.write("a.jsonl", *records("a", "b", "c"))
    assert space.parse().figures()["change"] == 1 and follower.follow() == (3, 0)
    assert space.parse().figures()["change"] is None and follower.follow() == (0, 0)

    space.append("a.jsonl", *records("d"))
    space.parse()
    space.command("compact")
    [folder] = open_corpus(space.out).changes().folders
    assert pq.read_table(folder).to_pylist() == [{"doc_key": space.ids()["d"], "change": "added"}]
    assert follower.follow() == (1, 0)

    # One goes, one stays, and two have another position.
    space.write("a.jsonl", *records("a", "c", "d"))
    space.parse(on_overwrite="replace")
    assert follower.follow() == (2, 3)
    space.command("delete", "--where", "doc_id = 'a'")
    space.command("reparse", "--model", other_model, "--where", "doc_id = 'c'")
    assert follower.follow() == (1, 2)

    space.write("b.jsonl", *records("c", id="again"), *records("e", "f"))
    with monkeypatch.context() as patch, pytest.raises(OSError):
        fail_on_call(patch, stages, "predict", 3)
        space.parse(shard_mb=0.00001)
    assert "e" in space.ids() and open_corpus(space.out).changes().latest == follower.seen
    space.parse(dedup=True)
    assert follower.follow() == (2, 1)


def test_a_change_that_is_gone_or_has_not_come_is_refused(space, monkeypatch):
    monkeypatch.setattr(ledger, "KEPT_CHANGES", 1)
    for name in "ab":
        space.write(f"{name}.jsonl", *records(name))
        space.parse()
    corpus = open_corpus(space.out)
    assert corpus.changes(1).rows().read_all()["doc_id"].to_pylist() == ["b"]
    with pytest.raises(ArcmillError, match="no longer has its change 1"):
        corpus.changes(0)
    with pytest.raises(UsageError, match="its latest is 2"):
        corpus.changes(3)
