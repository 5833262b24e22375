import json
import tracemalloc

import pytest

from arcmill.inputs.options import MIB, ReadOptions
from arcmill.inputs.records import BATCH_CHARS, batches
from benchmarks.reading import BOMBS, records_of, write_bomb
from tests.corpus.readers.dumps import jsonl, parquet, warc

LIMIT = 100
SMALL = {"max_record_mb": LIMIT / MIB}


def filled(template, size):
    """`template` with as many two-byte letters in place of `*` as make it `size` bytes."""
    room = size - len(template) + 1
    return template.replace("*", "é" * (room // 2) + "e" * (room % 2))


@pytest.mark.parametrize(
    ("name", "top", "record", "options"),
    [
        ("a.jsonl", "", '{"text": "*"}', {}),
        ("a.csv", "id,text\n", '1,"Bees\n*\nhum"', {}),
        ("a.tsv", "id\ttext\n", "1\t*", {}),
        ("a.txt", "", "*", {"documents": "line"}),
        ("a.txt", "", "Bees\n*\nhum", {"documents": "paragraph"}),
    ],
)
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_the_limit_is_exact_and_in_bytes(dumps, name, top, record, options, ending):
    content = top + "".join(filled(record, LIMIT + more) + "\n\n" for more in (0, 1, 500, -1))
    records = dumps.read(name, "\ufeff" + content.replace("\n", ending), **SMALL, **options)
    assert [record.reason for record in records] == [None, "too_large", "too_large", None]
    assert "--max-record-mb" in records[1].detail


def test_the_limit_holds_for_whole_files_wet_and_parquet(dumps):
    fits, too_long = "é" * 50, "é" * 50 + "."
    expected = [fits, "[too_large]", "Bees"]
    texts = [fits, too_long, "Bees"]
    assert dumps.texts("a.wet", b"".join(warc(t.encode()) for t in texts), **SMALL) == expected
    assert dumps.texts("a.parquet", parquet({"text": texts}), **SMALL) == expected
    assert dumps.texts("a.txt", "\ufeff" + fits, **SMALL) == [fits]
    assert "--documents" in dumps.read("a.txt", too_long, **SMALL)[0].detail


@pytest.mark.parametrize("field", ["*\n2,Owls\nend", "start\n2,Owls\n*", '*""\n2,Owls\n""*'])
def test_lines_inside_an_oversized_field_do_not_become_rows(dumps, field):
    content = f'id,text\n1,"{field.replace("*", "a" * 500)}"\n3,Mice\n'
    assert dumps.texts("a.csv", content, **SMALL) == ["[too_large]", "Mice"]


def test_a_quote_left_open_past_the_limit(dumps):
    content = 'id,text\n1,"Bees\n' + "2,Owls\n" * 50
    assert dumps.texts("a.csv", content, **SMALL) == ["[damaged_file]"]
    assert dumps.texts("a.tsv", content.replace(",", "\t"), **SMALL) == ['"Bees', *["Owls"] * 50]


@pytest.mark.parametrize("bomb", BOMBS, ids=lambda bomb: bomb.name)
def test_a_bomb_is_rejected_in_memory_bounded_by_the_limit(tmp_path, bomb):
    path = write_bomb(bomb, tmp_path, mebibytes=12)
    options = ReadOptions(max_record_mb=0.25, **bomb.options)
    tracemalloc.start()
    try:
        reasons = [record.reason for record in records_of(path, options)]
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert reasons == ["too_large", None]
    assert peak < 7 * MIB


@pytest.mark.parametrize(("depth", "result"), [(100, "Bees"), (101, "[too_deep]")])
def test_the_nesting_limit_is_exact(dumps, depth, result):
    inner = '[{"a":' * 49 + ("[]" if depth == 100 else "[[]]") + "}]" * 49
    assert dumps.texts("a.jsonl", f'{{"text": "Bees", "m": {inner}}}') == [result]


def test_brackets_in_strings_or_side_by_side_are_not_nesting(dumps):
    text = '\\" ' + "[{" * 70_000 + "\\"
    content = jsonl({"text": text, "a": text, "b": [[]] * 200})
    assert dumps.texts("a.jsonl", content) == [text]


def test_the_deepest_allowed_value_can_be_kept(dumps):
    value = "[" * 499 + "]" * 499
    content = f'{{"text": "Bees", "m": {value}}}\n' + "[" * 1_000_000
    good, bad = dumps.read("a.jsonl", content, keep="m", max_json_depth=500)
    assert (good.kept, bad.reason) == ((value,), "too_deep")


def test_large_kept_values_end_a_batch_too(dumps):
    content = (json.dumps({"text": "", "html": "a" * BATCH_CHARS}) + "\n") * 3
    options = {"keep": "html"}
    found = batches(dumps.read("a.jsonl", content, **options), ReadOptions(**options))
    assert [len(batch) for batch in found] == [1, 1, 1]
