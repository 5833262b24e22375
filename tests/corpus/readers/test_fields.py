import datetime as dt

import pyarrow as pa
import pytest

from arcmill.inputs.fields import Notation, convert
from arcmill.inputs.options import ReadOptions
from arcmill.inputs.records import batches
from tests.corpus.readers.dumps import jsonl

NOON = dt.datetime(2024, 1, 2, 12, tzinfo=dt.UTC)
MARCH = dt.datetime(2024, 3, 14, 0, 30, tzinfo=dt.UTC)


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
        ("float", ["3,5", "3,50", " +3,5 ", "0,35E+1", "\uff13\uff0e\uff15"], 3.5),
        ("float", ["-1.234,5", "-1,234.5", "-1 234,5", "\u22121\u202f234,5", "-1'234.5"], -1234.5),
        ("float", ["0,125", "0.125", ",125"], 0.125),
        ("float", ["1.234"], 1.234),
        ("int", ["1,234,567", "1.234.567", "12,34,567", "1 234 567", "1234567,00"], 1234567),
        ("date", ["14/03/2024", "3/14/2024", "14.3.2024", "14-03-2024", "03/14/24"], MARCH.date()),
        ("date", ["2024/3/14", "2024.03.14", "14 March 2024", "14-Mar-24"], MARCH.date()),
        ("date", ["March 14th, 2024", "Thursday, Mar. 14, 2024", "Mar 14, 24"], MARCH.date()),
        ("date", ["04/04/2024"], dt.date(2024, 4, 4)),
        ("timestamp", ["14/03/2024 0:30", "3/14/2024 12:30:00 AM", "14.03.2024, 00:30"], MARCH),
        ("timestamp", ["Wed, 13 Mar 2024 19:30:00 -0500", "Thu Mar 14 00:30:00 +0000 2024"], MARCH),
        ("timestamp", ["Thu, 14 Mar 2024 00:30:00 GMT", "3/13/2024 11:30 pm -01:00"], MARCH),
    ],
)
def test_values_that_fit(kind, values, expected):
    assert [convert(value, kind) for value in values] == [(expected, False)] * len(values)


@pytest.mark.parametrize(
    ("kind", "values"),
    [
        ("int", ["n/a", 1.5, True, 2**63, "1e999999999", float("nan"), [1], "1,000", "1.000"]),
        ("float", ["1,234", "1,2,3", "1.23,4", "1,234,5", "-", ",", "n/a", {}]),
        ("bool", ["maybe", 2]),
        ("date", ["01/02/2024", 2020, "2020", 45000, "0000-00-00"]),
        ("date", ["14/03/24", "31/02/2024", "14/13/2024", "March 2024", "1.2.3", "14 Ma 2024"]),
        ("timestamp", ["14/03/2024 13:00 PM", "14/03/2024 10:00 CST", "14/03/2024 25:00"]),
        ("timestamp", [float("inf"), "1e99", "0001-01-01T00:00+05:00", True, -5, 202401]),
        # An hour or a second; month 13; seconds or milliseconds; Windows' ticks.
        ("timestamp", [2024010212, 202413021200, 17041968000, 638397936000000000]),
        ("timestamp", ["20240102129900", "20240102123Z"]),
    ],
)
def test_misfits_are_not_guessed_at(kind, values):
    assert [convert(value, kind) for value in values] == [(None, True)] * len(values)


@pytest.mark.parametrize(
    ("kind", "value", "notation", "expected"),
    [
        ("date", "03/04/2024", Notation("dmy"), dt.date(2024, 4, 3)),
        ("date", "03/04/2024", Notation("mdy"), dt.date(2024, 3, 4)),
        ("date", "03/04/24", Notation("ymd"), dt.date(2003, 4, 24)),
        ("date", "2024-03-04", Notation("dmy"), dt.date(2024, 3, 4)),
        ("float", "1,234", Notation(None, "comma"), 1.234),
        ("float", "1.234", Notation(None, "comma"), 1234),
        ("float", 1.234, Notation(None, "comma"), 1.234),
        ("float", "1e-3", Notation(None, "comma"), 0.001),
        ("int", "1,000", Notation(None, "point"), 1000),
        ("int", "1.000", Notation(None, "comma"), 1000),
    ],
)
def test_an_option_settles_a_value_with_two_meanings(kind, value, notation, expected):
    assert convert(value, kind, notation) == (expected, False)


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
