"""Memory that a huge record or a crowd of tiny files must not take."""

import tracemalloc

import pyarrow as pa

from arcmill.corpus.format.sources import REGISTER, Register
from arcmill.corpus.worker import stages
from arcmill.inputs.sources import Source
from tests.corpus.support import assert_same_rows

SENTENCE = "We can't stay, and the ferry left at noon.\u00a0 "


def test_a_huge_record_is_parsed_in_parts_with_the_rows_of_the_whole(space, monkeypatch):
    space.write("a.jsonl", {"text": "Bees hum."}, {"text": SENTENCE * 8000}, {"text": "Owls hunt."})
    expected, sizes, slices = space.fresh_rows(), [], stages.slices
    monkeypatch.setattr(stages, "_SLICE_WORDS", 1000)
    count = lambda batch: sizes.append(sum(map(len, batch.values()))) or slices(batch)  # noqa: E731
    monkeypatch.setattr(stages, "slices", count)
    space.parse()
    assert max(sizes) < 0.9 * sum(sizes)
    assert_same_rows(space.rows(), expected)


def test_the_register_holds_its_files_in_arrow_and_a_change_copies_few_of_them():
    register, count = Register(pa.Table.from_batches([], REGISTER)), 30_000
    tracemalloc.start()
    try:
        for number in range(count):
            register.add(Source(f"/inbox/{number}.txt", "text", 30, str(number)))
        before = register.rows
        assert tracemalloc.get_traced_memory()[0] < 30 * count
    finally:
        tracemalloc.stop()

    allocated = pa.total_allocated_bytes()
    for number in (1, count):
        register.put(register[number]._replace(documents=number))
    assert register.totals()["documents"] == count + 1
    assert pa.total_allocated_bytes() - allocated < before.nbytes / 4
    assert register.rows["number"].to_pylist() == list(range(1, count + 1))
    assert [register[n].path for n in (4096, 4097)] == ["/inbox/4095.txt", "/inbox/4096.txt"]
