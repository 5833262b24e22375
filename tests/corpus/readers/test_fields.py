import datetime as dt

import pyarrow as pa
import pytest

from arcmill.corpus.inputs.fields import convert
from arcmill.corpus.inputs.records import batches
from arcmill.corpus.options import ReadOptions
from tests.corpus.readers.dumps import jsonl

NOON = dt.datetime(2024, 1, 2, 12, tzinfo=dt.UTC)


@pytest.mark.parametrize(
    ("kind", "values", "expected"),
    [
        ("int", [2020, "2020", " 2020 ", 2020.0, "2.02e3"], 2020),
        ("int", [2**63 - 1, str(2**63 - 1)], 2**63 - 1),
        ("float", [1.5, "1.5"], 1.5),
        ("bool", [True, "TRUE", "yes", 1], True),
        ("bool", [False, "No", "0"], False),
        ("string", [True, "true"], "true"),
        ("string", [{"a": ["é"]}], '{"a": ["é"]}'),
        ("date", ["2024-01-02", "2024/01/02", 20240102, "2024-01-02T23:00-05:00"], NOON.date()),
        ("timestamp", ["2024-01-02T13:00+01:00", "2024-01-02 12:00:00 UTC", NOON], NOON),
        ("timestamp", [1704196800, "1704196800", "2024-01-02 12:00"], NOON),
        ("timestamp", [202401021200, " 202401021200 ", 20240102120000, "20240102120000000"], NOON),
        ("timestamp", ["20240102120000Z", "202401021300+0100", "20240102T1200"], NOON),
        ("timestamp", [1704196800 * 10**n for n in (3, 6, 9)], NOON),
        ("timestamp", ["1704196800000", 1.7041968e12, "1.7041968E+12"], NOON),
        ("timestamp", [1704196800123, 1704196800.123], NOON.replace(microsecond=123000)),
        ("timestamp", [946684800000, 946684800], dt.datetime(2000, 1, 1, tzinfo=dt.UTC)),
        ("date", [202401021230, 1704196800000, 20240102.0], NOON.date()),
        ("int", [None, "", " "], None),
    ],
)
def test_values_that_fit(kind, values, expected):
    assert [convert(value, kind) for value in values] == [(expected, False)] * len(values)


@pytest.mark.parametrize(
    ("kind", "values"),
    [
        ("int", ["n/a", 1.5, True, 2**63, "1e999999999", float("nan"), [1], "1,000"]),
        ("float", ["1,5", "n/a", {}]),
        ("bool", ["maybe", 2]),
        ("date", ["01/02/2024", 2020, "2020", 45000, "0000-00-00"]),
        ("timestamp", [float("inf"), "1e99", "0001-01-01T00:00+05:00", True, -5, 202401]),
        # An hour or a second; month 13; seconds or milliseconds; Windows' ticks.
        ("timestamp", [2024010212, 202413021200, 17041968000, 638397936000000000]),
        ("timestamp", ["20240102129900", "20240102123Z"]),
    ],
)
def test_misfits_are_not_guessed_at(kind, values):
    assert [convert(value, kind) for value in values] == [(None, True)] * len(values)


def test_a_kept_column_has_its_declared_type_whatever_the_values(dumps):
    content = jsonl(*({"text": "Bees", "year": year} for year in (None, 2020, "n/a")))
    records = dumps.read("a.jsonl", content, keep="year:int")
    assert dumps.counts.misfits == 1
    columns = [next(batches([r], ReadOptions(keep="year:int")))["kept_0"] for r in records]
    assert columns == [pa.array([value], pa.int64()) for value in (None, 2020, None)]


def test_a_lone_surrogate_is_replaced_everywhere(dumps):
    line = rb'{"id":"s\ud83d","text":"Nice \ud83d day \ud83d\ude00","a":"\udc00","b":["\ud83d"]}'
    (record,) = dumps.read("a.jsonl", line, keep="a,b")
    assert (record.doc_id, record.text) == ("s\ufffd", "Nice \ufffd day \U0001f600")
    assert record.kept == ("\ufffd", '["\ufffd"]')


def test_ids_are_strings_and_keys_are_distinct(dumps):
    ids = [7, 7, 0, 2**70, None, ""]
    records = dumps.read("a.jsonl", jsonl(*({"ID": one, "text": ""} for one in ids)))
    places = [f"{dumps.folder}/a.jsonl:{position}" for position in (5, 6)]
    assert [record.doc_id for record in records] == ["7", "7", "0", str(2**70), *places]
    assert len({record.doc_key for record in records}) == 6


def test_an_exact_name_wins_over_a_path_or_another_case(dumps):
    content = jsonl({"a.b": "Bees", "A.B": "Mice", "a": {"b": "Owls"}}, {"A": {"B": "Eels"}})
    assert dumps.texts("a.jsonl", content, text_field="a.b") == ["Bees", "Eels"]
