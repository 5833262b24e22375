"""Parquet, and Arrow's own files."""

import datetime as dt

import polars as pl
import pyarrow as pa
import pytest

from tests.corpus.readers.dumps import COMPRESS, arrow, parquet

WRITERS = {
    "a.parquet": parquet,
    "a.arrow": arrow,
    "a.feather": lambda table: arrow(table, pa.ipc.new_file, compression="lz4"),
}
SHARING = {
    "dictionary": lambda texts: pa.array(texts).dictionary_encode(),
    "string_view": lambda texts: pa.array(texts, pa.string_view()),
    "binary_view": lambda texts: pa.array(texts, pa.binary_view()),
}


def test_parquet_is_split_by_row_groups(dumps):
    content = parquet({"Text": [f"Row {n}." for n in range(1000)]}, row_group_size=300)
    assert dumps.texts("a.parquet", content, span_bytes=2000) == [f"Row {n}." for n in range(1000)]
    assert len(dumps.spans) > 2


def test_parquet_columns_of_other_types(dumps):
    table = {
        "text": pa.array([b"Bees", None, b"caf\xe9"], pa.large_binary()),
        "meta": [{"year": 2020}] * 3,
        "at": pa.array([1_700_000_000_123_456_789] * 3, pa.timestamp("ns")),
        "id": pa.array(["x"] * 3).dictionary_encode(),
    }
    good, *bad = dumps.read("a.parquet", parquet(table), keep="meta.year:int,at:timestamp")
    moment = dt.datetime(2023, 11, 14, 22, 13, 20, 123456, dt.UTC)
    assert (good.doc_id, good.text, good.kept) == ("x", "Bees", (2020, moment))
    assert [record.reason for record in bad] == ["invalid_text", "invalid_encoding"]


def test_parquet_names_its_columns_when_the_text_is_missing(dumps):
    (record,) = dumps.read("a.parquet", parquet({"body": ["Bees"], "url": ["u"]}))
    assert record.detail == "no field 'text'; the fields are: body, url"


def test_a_corrupt_row_group_costs_only_its_own_rows(dumps):
    content = parquet({"text": ["Bees", "Owls", "Mice", "Eels"]}, row_group_size=2)
    spoiled = content[:4] + b"\xff" * 8 + content[12:]
    assert dumps.texts("a.parquet", spoiled, span_bytes=50) == [
        *["[damaged_file]"] * 2,
        *["Mice", "Eels"],
    ]
    assert dumps.texts("a.parquet", content[:-20]) == ["[damaged_file]"]


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("kind", SHARING)
def test_rows_that_share_a_buffer_are_measured_one_by_one(dumps, name, kind):
    texts = [f"The tide turned {n} times." for n in range(300)]
    column = SHARING[kind]([*texts, "a" * 2000])
    tags = pa.ListArray.from_arrays(list(range(302)), SHARING["dictionary"]([*texts, "a"]))
    content = WRITERS[name]({"text": column, "tags": tags})
    found = dumps.texts(name, content, span_bytes=10**6, max_record_mb=0.001, keep="tags")
    assert found == [*texts, "[too_large]"]


@pytest.mark.parametrize("name", WRITERS)
def test_a_dotted_path_reaches_into_maps(dumps, name):
    words = pa.map_(pa.string(), pa.string())
    table = {
        "meta": pa.array([[("body", "Bees"), ("a.b", "7")], [("Body", "Owls")], []], words),
        "deep": pa.array(
            [{"by": [(1, [("lang", "en")])]}] * 3, pa.struct({"by": pa.map_(pa.int32(), words)})
        ),
    }
    options = {"keep": "meta.a.b:int", "where": ("deep.by.1.lang=en",)}
    records = dumps.read(name, WRITERS[name](table), text_field="meta.body", **options)
    assert [(r.reason or r.text, r.kept) for r in records] == [
        ("Bees", (7,)),
        ("Owls", (None,)),
        ("missing_text", ()),
    ]


def test_arrow_as_other_programs_write_it(dumps):
    frame = pl.DataFrame({"id": [1, 2], "text": ["Bees hum.", "Owls hunt, and mice hide."]})
    stream = frame.write_ipc_stream(None).getvalue()
    files = {
        "a.arrow": frame.write_ipc(None, compression="zstd").getvalue(),
        "a.arrows": stream,
        "a.arrow.gz": COMPRESS[".gz"](stream),
    }
    frame.to_pandas().to_feather(path := dumps.folder / "a.feather")
    for name, content in (files | {path.name: path.read_bytes()}).items():
        assert dumps.texts(name, content) == list(frame["text"])
    assert dumps.texts("a.arrow", stream * 2) == list(frame["text"]) * 2


def test_a_cut_arrow_file_keeps_what_it_can(dumps):
    table = pa.concat_tables(pa.table({"text": [text]}) for text in ("Bees", "Owls"))
    assert dumps.texts("a.arrow", arrow(table)[:-12]) == ["Bees", "[damaged_file]"]
    for content in (b"", b"FEA1", b"Bees hum.\n" * 9, arrow(table, pa.ipc.new_file)[:-12]):
        assert dumps.texts("a.arrow", content) == ["[damaged_file]"]


def test_a_bad_string_in_arrow_costs_its_own_row(dumps):
    column = pa.array([b"Bees", b"caf\xe9", b"Owls"]).view(pa.string())
    assert dumps.texts("a.arrow", arrow({"text": column})) == ["Bees", "[invalid_encoding]", "Owls"]
