"""--where and --sample, and the doubts about options that fit no record."""

import random

import duckdb
import pytest
from pydantic import ValidationError

from arcmill.errors import UsageError
from arcmill.inputs.options import ReadOptions
from arcmill.inputs.preflight import check_language_field, check_text_field, preview
from tests.corpus.readers.dumps import jsonl, parquet


def taken(dumps, values, *where, field="v"):
    content = jsonl(*({"text": "", field: value} for value in values))
    return [values[r.position - 1] for r in dumps.read("a.jsonl", content, 10**6, where=where)]


def test_where_takes_any_value_of_a_field_and_every_field(dumps):
    rows = [("en", True), ("de", True), ("fr", True), ("en", False), (None, True)]
    content = jsonl(*({"text": "", "lang": lang, "ok": ok} for lang, ok in rows)) + b"broken\n"
    records = dumps.read("a.jsonl", content, where=("lang=en", "lang=fr", "OK=true"))
    assert [record.position for record in records] == [1, 3, 6]
    assert (dumps.counts.records, dumps.counts.filtered) == (6, 3)


@pytest.mark.parametrize(
    ("where", "passing", "failing"),
    [
        ("v>=2000", [2000, "2000", 10000, " 2e3", 2000.5, [1, 2001]], [999, "999", None, "n/a"]),
        ("v > -0.1", [0, "-0.05"], [-0.1, "nan", True, {}]),
        ("v<9007199254740993", [9007199254740992], [9007199254740993]),
        ("v<=m", ["ant", "m"], ["mouse", None]),
        ("v!=en", ["de", None, ["de"], "EN"], ["en", ["de", "en"]]),
        ("v <> 0", [1, 0.5], [0, 0.0, "0"]),
        ("v != '[deleted]'", ["Bees"], ["[deleted]"]),
        ("v in en,de", ["en", "de", ["fr", "de"]], ["fr", None, "en,de"]),
        ("v IN ('a, b', 'c=d')", ["a, b", "c=d"], ["a", "c"]),
        ('v in ["en", 7]', ["en", 7, 7.0], ["de"]),
        ("v not in (en, de)", ["fr", None], ["en", "de"]),
        ("v>=2020-03-04", ["2020-03-04", 1583280000, 1583280000000], ["2020-03-03T23:59", "n/a"]),
        ("v<=2020-03", ["2020/03/31 23:00", "2020-03", 20200331], ["2020-04-01", "14/04/2020"]),
        ("v>2020", ["2021-01-01"], ["2020-12-31"]),
        ("v<2020-03-04T12:00+01:00", ["2020-03-04 10:59"], ["2020-03-04T11:00Z"]),
        ("v>14/03/2024", ["2024-03-15", "3/15/2024", "05/06/2024"], ["13.03.2024", "01/02/2024"]),
        ("v<3,5", ["3,25", 3.25], ["3,75", "1.000,5", 4]),
        ("v!=no", ["yes", "none", None], ["no", "No", " NO ", False]),
        ("v not in 1,out", ["10", "1.05", "without"], ["1.0", " out "]),
        ("v=true", [True, "TRUE"], ["FALSE", 1]),
        ("v = en", ["en"], ["de"]),
        # As release 0.1 read them.
        ("v=a,b", ["a,b"], ["a", "b"]),
        ("v=<b>=1", ["<b>=1"], ["<b>"]),
        ("v==1", ["=1"], [1]),
        ("v=007", ["007"], [7]),
        ("v=", [""], [None]),
        ("v=made in (a,b)", ["made in (a,b)"], ["a"]),
    ],
)
def test_a_condition(dumps, where, passing, failing):
    assert taken(dumps, passing + failing, where) == passing


@pytest.mark.parametrize("field", ["price in usd", "price in (usd)", "a->b"])
def test_a_field_may_look_like_an_operator(dumps, field):
    assert taken(dumps, [1, 2], f"{field}=2", field=field) == [2]


def test_comparisons_all_hold_as_in_sql(dumps):
    chance = random.Random(1)
    values = [chance.randint(-20, 120) for _ in range(60)]
    signs = ["<", "<=", ">", ">=", "!="]
    for _ in range(15):
        where = [f"v{chance.choice(signs)}{chance.choice(values)}" for _ in range(2)]
        clause = " AND ".join(text.replace("-", " -") for text in where)
        rows = duckdb.execute(f"FROM (SELECT unnest(?) v) WHERE {clause}", [values]).fetchall()
        assert taken(dumps, values, *where) == [value for (value,) in rows]


@pytest.mark.parametrize(
    "where", ["year", "=1", ">=1", "year>", "year>>1", "day>01/02/2024", "n<1,000", "v in ()"]
)
def test_a_condition_that_means_nothing_is_refused(where):
    with pytest.raises(ValidationError):
        ReadOptions(where=(where,))


def test_only_the_conditions_that_were_misread_count_as_another_reading():
    options = ReadOptions(where=("year>=2000", "a=b>=c", "v in (a!=b)"))
    assert options.where == ("year >=2000", "a=b>=c", "v in (a!=b)")
    assert ReadOptions(**options.model_dump()) == options


def sampled(dumps, records, name="a.jsonl", **options):
    return {r.doc_id for r in dumps.read(name, jsonl(*records), 20_000, **options)}


def test_a_sample_depends_on_the_seed_and_the_records_alone(dumps):
    records = [{"id": n, "text": "Bees hum."} for n in range(2000)]
    tenth = sampled(dumps, records, sample=0.1)
    assert 160 < len(tenth) < 240
    assert (dumps.counts.records, dumps.counts.filtered) == (2000, 2000 - len(tenth))
    assert sampled(dumps, records[::-1], "moved.jsonl", sample=0.1) == tenth
    assert tenth < sampled(dumps, records, sample=0.2)
    assert len(tenth & sampled(dumps, records, sample=0.1, seed=1)) < 40


def test_rejects_and_records_without_ids_are_sampled_but_damage_always_shows(dumps):
    found = dumps.texts("a.jsonl", b'{"text": "Bees"}\nbroken\n' * 500, span_bytes=999, sample=0.2)
    assert 70 < found.count("Bees") < 130
    assert 70 < found.count("[invalid_json]") < 130
    assert dumps.texts("a.jsonl.gz", b"", sample=1e-9) == ["[damaged_file]"]


def doubts(dumps, **values):
    rows = [{"text": "", "year": n, "lang": "en", "meta": {"site": "a"}} for n in range(3)]
    source = dumps.source("a.jsonl", b"broken\n" + jsonl(*rows, {"text": "", "rare": None}))
    check_text_field([source], ReadOptions(**values, optional_fields="yr"))
    return [tuple(doubt) for doubt in preview([source], ReadOptions(**values))]


def test_a_kept_field_that_no_record_has_gets_the_nearest_name(dumps):
    none = "none of the first 4 records has it"
    assert doubts(dumps, keep="yaer:int,rare,YEAR,s=site,zzz") == [
        (f"--keep yaer: {none}; the nearest name is 'year'", "yaer"),
        (f"--keep site: {none}; the nearest name is 'meta.site'", "s"),
        (f"--keep zzz: {none}; the fields are: text, year, lang, meta.site, rare", "zzz"),
    ]


@pytest.mark.parametrize(
    ("where", "ending"),
    [
        ("yr>1", "has 'yr'; the nearest name is 'year'"),
        ("year>5", "meets it; one has '0'"),
        ("lang=en,de", "a list is written 'lang in en,de'"),
        ("lang==en", "equality takes a single ="),
    ],
)
def test_a_condition_that_no_record_meets_is_explained(dumps, where, ending):
    ((message, column),) = doubts(dumps, where=(where, "meta.site=a"))
    assert message.endswith(ending)
    assert column is None


@pytest.mark.parametrize(
    ("where", "value", "cause", "option"),
    [
        ("v>2024-03-31", "03/04/2024", "2024-04-03 with --date-order dmy", {"date_order": "dmy"}),
        ("v>1000", "1,234", "1234 with --decimal-mark point", {"decimal_mark": "point"}),
    ],
)
def test_a_value_whose_meaning_decides_is_not_filtered_out(dumps, where, value, cause, option):
    content = jsonl({"text": "Bees", "v": value})
    (record,) = dumps.read("a.jsonl", content, where=(where,))
    assert record.reason == "ambiguous_value" and cause in record.detail
    assert dumps.texts("a.jsonl", content, where=(where,), **option) == ["Bees"]
    assert dumps.texts("a.jsonl", content, where=(where, "text=Owls")) == []


def test_a_bound_with_two_meanings_names_its_option(dumps):
    for where, option in [("v>03/04/2024", "--date-order"), ("v>1,234", "--decimal-mark")]:
        with pytest.raises(ValidationError, match=option):
            ReadOptions(where=(where,))
    content = jsonl({"text": "Bees", "v": "2024-03-20"})
    assert dumps.texts("a.jsonl", content, where=("v>03/04/2024",), date_order="mdy") == ["Bees"]
    assert dumps.texts("a.jsonl", content, where=("v>03/04/2024",), date_order="dmy") == []


def test_a_kept_value_with_two_meanings_is_explained(dumps):
    source = dumps.source("a.csv", "text;day;n\nBees;14/03/2024;3,5\nOwls;03/04/2024;1,234\n")
    day, number = check_language_field([source], ReadOptions(keep="day:date,n:float"))
    assert "'03/04/2024' is ambiguous" in day and "2024-03-04 with --date-order mdy" in day
    assert "1.234 with --decimal-mark comma" in number
    settled = ReadOptions(keep="day:date,n:float", date_order="dmy", decimal_mark="comma")
    assert check_language_field([source], settled) == []


def test_a_kept_figure_that_cannot_be_read_is_named(dumps):
    source = dumps.source("a.csv", "text,day\nBees,n/a\nOwls,45365\n")
    (note,) = check_language_field([source], ReadOptions(keep="day:date"))
    assert "'45365' cannot be read as date" in note


def test_a_point_among_decimal_commas_is_not_taken_for_a_decimal_point(dumps):
    source = dumps.source("a.csv", "text;n\nBees;1.234\nOwls;3,5\n")
    with pytest.raises(UsageError, match="1234 with --decimal-mark comma"):
        check_language_field([source], ReadOptions(keep="n:float"))


TABLE = {"text": ["Bees"], "consent": ["no"]}
WITH_CONSENT = {
    "a.jsonl": jsonl({"text": "Bees", "consent": "no"}),
    "a.csv": "text,consent\nBees,no\n",
    "a.parquet": parquet(TABLE),
}


@pytest.mark.parametrize("name", WITH_CONSENT)
@pytest.mark.parametrize(
    "option", [{"where": ("concent!=no",)}, {"id_field": "concent"}, {"language_field": "concent"}]
)
def test_a_mistyped_field_is_refused(dumps, name, option):
    source = dumps.source(name, WITH_CONSENT[name])
    with pytest.raises(UsageError, match="field 'concent'; the nearest name is 'consent'"):
        check_text_field([source], ReadOptions(**option))
    check_text_field([source], ReadOptions(**option, optional_fields="concent"))


def test_a_field_that_only_the_last_record_of_many_files_has_is_no_typo(dumps):
    plain = jsonl({"text": "Bees"})
    sources = [dumps.source(f"{n}.jsonl", plain) for n in range(25)]
    sources.append(dumps.source("z.jsonl", plain * 1500 + jsonl({"text": "", "meta": {"ban": 1}})))
    options = ReadOptions(where=("meta.ban!=1",))
    check_text_field(iter(sources), options)
    (note,) = check_language_field(sources, options)
    assert note.endswith("/0.jsonl and 19 more files have no field 'meta.ban'")


@pytest.mark.parametrize(
    ("name", "content"),
    [("b.csv", "text\nOwls\n"), ("b.txt", "Owls"), ("b.parquet", parquet({"text": ["Owls"]}))],
    ids=["csv", "text", "parquet"],
)
def test_a_file_without_the_column_does_not_pass_a_negation(dumps, name, content):
    where = {"where": ("consent!=no",)}
    assert dumps.texts(name, content, **where) == ["[missing_field]"]
    assert dumps.texts(name, content, **where, optional_fields="consent") == ["Owls"]
