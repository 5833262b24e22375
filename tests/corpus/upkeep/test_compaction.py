import pyarrow.parquet as pq

from arcmill import open_corpus
from arcmill.api.corpus import connect_for
from arcmill.corpus import compaction
from tests.corpus.support import LINES, assert_same_rows, records


def grow(space, runs, **options):
    for run in runs:
        space.write(f"{run:03}.jsonl", *records(f"a{run}", f"b{run}"), f"{{broken {run}\n")
        space.parse(**options)


def files(space, folder):
    return [file for file in (space.out / folder).rglob("*") if file.is_file()]


def test_many_parts_become_one_in_order_and_the_corpus_grows_on(space):
    grow(space, range(4))
    # Its rows now come after those of later files, and its keys are not in order. With a
    # new kept column, every record is parsed again.
    space.write("001.jsonl", *records("new", "b1", "a1"))
    space.parse(keep="year")
    before = space.rows()
    assert space.command("compact") == {"parts_before": 19, "parts": 5}
    assert space.rows() == before
    for table in ("arcs", "sentences", "facts", "documents"):
        [part] = files(space, table)
        assert pq.read_table(part)["doc_key"].to_pylist() == [r["doc_key"] for r in before[table]]
    assert space.command("compact") == {"parts_before": 5, "parts": 5}

    assert space.parse().figures()["files"] == 0
    space.write("002.jsonl", *records("a2"))
    space.parse(on_overwrite="replace")
    grow(space, [4])
    assert set(space.ids()) == {"new", *(f"{a}{n}" for a in "ab" for n in range(5))} - {"b2"}
    assert len(space.rows()["rejects"]) == 3


def test_a_large_part_is_left_alone(space, monkeypatch):
    monkeypatch.setattr(compaction, "LARGE_ROWS", 500)
    space.write("large.jsonl", *LINES)
    space.parse()
    [large] = files(space, "arcs")
    grow(space, range(3))
    space.command("compact")
    assert len(files(space, "arcs")) == 2 and large.exists()
    assert len(space.rows()["documents"]) == len(LINES) + 6


def test_runs_compact_by_themselves_and_the_bookkeeping_stays_as_it_is(space, monkeypatch):
    monkeypatch.setattr("arcmill.corpus.format.ledger.KEPT_CHANGES", 2)
    grow(space, range(2), compact_above=3)
    books = len(files(space, "_arcmill"))
    grow(space, range(2, 12), compact_above=3)
    assert len(files(space, "arcs")) <= 3
    assert len(files(space, "_arcmill")) == books
    assert_same_rows(space.rows(), space.fresh_rows())
    assert len(space.command("status")["runs"]) == 12


def test_a_query_whose_files_are_merged_under_it_starts_again(space, monkeypatch):
    grow(space, range(3))
    corpus, connections = open_corpus(space.out), []

    def connect_and_compact(*arguments):
        connections.append(connect_for(*arguments))
        space.command("compact")
        return connections[-1]

    monkeypatch.setattr("arcmill.api.corpus.connect_for", connect_and_compact)
    assert corpus.sql("SELECT count(DISTINCT doc_key) AS n FROM arcs")["n"].to_pylist() == [6]
    assert len(connections) == 2
