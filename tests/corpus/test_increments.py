"""A run parses only what is new in a source, and ends with the rows of a fresh parse."""

import gzip
import json
import random
import shutil
import threading
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from itertools import count

import pytest

from arcmill import open_corpus
from arcmill.corpus.plan import index, partitions, sharding
from arcmill.corpus.worker import stages
from arcmill.errors import ArcmillError
from arcmill.inputs.records import Interpreter
from benchmarks.faults import by_position
from tests.corpus.readers.dumps import warc
from tests.corpus.support import assert_same_rows, fail_on_call, records

A, B, C = (json.dumps({"text": f"Boat {name} left."}) for name in "abc")
# A file's name, its start, what is appended, options, and the records and documents of that run.
GROWTHS = {
    "lines": ("a.jsonl", f"{A}\n{{broken\n", f"{B}\n{{broken\n{C}\n", {}, (3, 2)),
    "no last break": ("a.jsonl", A, f"\n{B}", {}, (1, 1)),
    "half a line": ("a.jsonl", f"{{\n{A}\n{B[:9]}", f"{B[9:]}\n{C}\n", {}, (2, 2)),
    "more of that line": ("a.jsonl.gz", f"{A}\n{B[:9]}", B[9:12], {}, (1, 0)),
    "half a CRLF": ("a.jsonl", f"{A}\r", f"\n{B}\r\n", {}, (1, 1)),
    "a gzip member": ("a.jsonl.gz", f"{A}\n", f"{B}\n{C}\n", {}, (2, 2)),
    "cut": ("a.jsonl", f"{A}\n" * 5, f"{B}\n{C}\n" * 3, {"shard_mb": 0.00005}, (6, 6)),
    "cut gzip": ("a.jsonl.gz", f"{A}\n" * 5, f"{B}\n{C}\n" * 3, {"shard_mb": 0.00005}, (6, 6)),
    "a header": ("a.csv", "id;text\na;Bees hum.\n", "b;Owls hunt.\n", {}, (1, 1)),
    "two headers": ("a.csv", "id,text\na,Hi.\ntext,id\nHo.,b\n", "Ha.,c\n", {}, (1, 1)),
    "an open quote": ("a.csv", 'id,text\na,Hi.\nb,"Bees\n', 'hum."\n', {}, (1, 1)),
    "a paragraph": ("a.txt", "Hi.\n\nBees\n", "hum.\n\nHo.\n", {"documents": "paragraph"}, (3, 2)),
    "a duplicate": ("a.jsonl", f"{A}\n", f"{B}\n{A}\n{B}\n", {"dedup": True}, (3, 1)),
    "WET": ("a.wet", warc(b"Bees hum."), warc(b"Owls hunt."), {}, (1, 1)),
}


@pytest.mark.parametrize("growth", GROWTHS)
def test_a_source_that_grew(space, growth):
    name, *parts, options, expected = GROWTHS[growth]
    parts = [gzip.compress(part.encode()) if name.endswith("gz") else part for part in parts]
    space.write(name, parts[0])
    space.parse(**options)
    space.append(name, parts[1])
    figures = space.parse(**options).figures()
    assert (figures["records"], figures["documents"]) == expected
    assert_same_rows(by_position(space.rows()), by_position(space.fresh_rows(**options)))
    assert space.parse(**options).run.files == 0


def test_earlier_records_are_not_interpreted_and_their_parts_stay(space, monkeypatch):
    space.write("a.jsonl", *records(*"abcdef"))
    space.parse()
    space.command("delete", "--where", "doc_id = 'b'")
    parts, texts, text_of = set(space.out.glob("arcs/*")), set(), Interpreter._text
    monkeypatch.setattr("arcmill.corpus.run.planner.preview", lambda *_: [])
    monkeypatch.setattr(
        Interpreter, "_text", lambda *given: texts.add(given[1]["id"]) or text_of(*given)
    )
    space.append("a.jsonl", *records("g", "b"))
    assert space.parse().figures()["deleted"] == 1
    assert texts == {"g", "b"} and parts < set(space.out.glob("arcs/*"))
    assert space.doc_ids() == [*"acdefg"]


def test_an_interrupted_growth_publishes_nothing_and_goes_on(space, monkeypatch):
    space.write("a.jsonl", *records(*"ab"))
    space.parse()
    space.append("a.jsonl", *records(*"cdef"))
    fail_on_call(monkeypatch, stages, "predict", 3)
    with pytest.raises(OSError):
        space.parse(shard_mb=0.00005)
    assert space.ids().keys() == {*"ab"}
    space.parse(shard_mb=0.00005)
    assert_same_rows(space.rows(), space.fresh_rows())


@pytest.mark.parametrize("id_field", ["id", ""])
def test_an_edited_source_has_only_its_changed_records_parsed(space, id_field):
    options, lines = {"keep": "year:int", "id_field": id_field}, records(*"abcdefgh", year=1999)
    space.write("a.jsonl", *lines, "{broken\n")
    space.write("b.jsonl", *records("other"))
    space.parse(**options, shard_mb=0.0002)
    space.command("compact")
    lines[1]["text"], lines[2]["year"] = "It was edited.", 2000
    space.write("a.jsonl", "{broken\n", *records("new"), *lines[:4], *lines[:4:-1])
    figures = space.parse(**options, shard_mb=0.0002, on_overwrite="replace").figures()
    assert [figures[name] for name in ("documents", "unchanged", "removed")] == [3, 5, 2]
    assert_same_rows(by_position(space.rows()), by_position(space.fresh_rows(**options)))


def test_decisions_are_those_of_plain_python_in_many_partitions(space, monkeypatch):
    monkeypatch.setattr(partitions, "PARTITION_ROWS", 16)
    monkeypatch.setattr(partitions, "BLOCK_ROWS", 3)
    chance, holders, barred = random.Random(0), {}, {"3-1", "4-2"}
    for day in range(6):
        texts = {f"{day}-{n}": f"Boat {chance.randrange(60)} left." for n in range(14)}
        space.write(f"{day}.jsonl", *({"id": name, "text": text} for name, text in texts.items()))
        space.parse(dedup=True)
        for name in (name for name in texts if name not in barred):
            holders.setdefault(texts[name], name)
        if day == 1:
            barred |= set(list(holders.values())[:3])
            (space.folder / "ids").write_text("\n".join(barred))
            space.command("delete", "--ids", space.folder / "ids")
        if day == 3:
            space.command("compact")
    assert space.doc_ids() == sorted(set(holders.values()) - barred)


@pytest.mark.parametrize("fault", [None, "lost", "damaged"])
def test_the_index_spares_reading_the_corpus_and_may_be_lost(space, monkeypatch, fault):
    space.write("a.jsonl", *records("a", "b"))
    space.parse(dedup=True)
    space.write("b.jsonl", *records("b", id="again"))
    if fault == "lost":
        shutil.rmtree(space.out / index.INDEX)
    elif fault:
        [file] = (space.out / index.INDEX).rglob("*.sorted")
        file.write_bytes(file.read_bytes()[::-1])
        with pytest.raises(ArcmillError, match="run the command again"):
            space.rerun()
    else:
        monkeypatch.setattr(index, "read_batches", None)
    assert space.rerun().figures()["duplicates"] == 1


class ThreadPool:
    """Two workers. Their tasks may wait for each other."""

    room = 2

    def __init__(self, *_):
        self.threads, self.running = ThreadPoolExecutor(3), {}

    def submit(self, key, task):
        self.running[self.threads.submit(task.function, *task.arguments)] = key

    def wait(self, _):
        done = wait(self.running, 0.01, FIRST_COMPLETED).done
        return [(self.running.pop(future), future.result()) for future in done]

    def close(self):
        self.threads.shutdown()


@pytest.mark.parametrize("changes", [False, True])
def test_a_compressed_file_is_parsed_while_it_is_still_being_cut(space, monkeypatch, changes):
    content = "".join(json.dumps(record) + "\n" for record in records(*"abcd")).encode()
    file = space.write("a.jsonl.gz", gzip.compress(content))
    expected, parsed = space.fresh_rows(), threading.Event()
    predict, take_records, cuts = stages.predict, sharding.take_records, count()

    def waiting(*arguments):
        if next(cuts) == 1:
            assert parsed.wait(60)
            file.touch() if changes else None
        return take_records(*arguments)

    monkeypatch.setattr("arcmill.corpus.run.driver.open_pool", ThreadPool)
    monkeypatch.setattr(stages, "predict", lambda *given: parsed.set() or predict(*given))
    monkeypatch.setattr(sharding, "take_records", waiting)
    summary = space.parse(shard_mb=0.00001)
    if changes:
        assert "changed during the run" in summary.faults()[0] and summary.faulty_inputs
        summary = space.parse()
    else:
        assert summary.run.planned_shards == 4
        assert summary.run.planned_weight == summary.run.done_weight
    assert not summary.faulty_inputs
    assert_same_rows(space.rows(), expected)


def test_records_are_compared_through_a_store_that_is_no_disk(space, monkeypatch):
    monkeypatch.setattr(partitions, "PARTITION_ROWS", 4)
    monkeypatch.setattr(partitions, "BLOCK_ROWS", 2)
    out = f"memory://{space.folder.name}"
    for names, expected in (("abcabd", 4), ("dxcabyx", 2)):
        space.write(f"{names}.jsonl", *records(*names))
        assert space.parse(out, dedup=True).figures()["documents"] == expected
    assert open_corpus(out).changes().rows().read_all()["doc_id"].to_pylist() == ["x", "y"]
