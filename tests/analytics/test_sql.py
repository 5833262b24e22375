import csv
import io
import json

import duckdb
import pandas
import polars
import pyarrow.parquet as pq
import pytest

from arcmill import ArcmillError, UsageError
from arcmill.corpus.format.tables import table_schemas
from tests.analytics.support import HOSTILE, arcmill, rows
from tests.support import ROOT, call_arcmill

VALUES = "SELECT * FROM (VALUES ('né, \"a\"', -1, 0.1::FLOAT), (NULL, 20, 'nan')) t(text, n, x)"


@pytest.mark.parametrize(("table", "schema"), table_schemas({"topic": "string"}).items())
def test_duckdb_pandas_and_polars_read_a_table_unaided(parsed, table, schema):
    pattern = f"{parsed}/{table}/*.parquet"
    expected = duckdb.execute("FROM read_parquet(?)", [pattern]).fetchall()
    frame = pandas.read_parquet(parsed / table)
    assert bool(expected) == (table not in ("entities", "edges"))
    assert list(frame.columns) == polars.read_parquet(pattern).columns == schema.names
    assert polars.read_parquet(pattern).rows() == expected
    assert [
        tuple(row) for row in frame.astype(object).where(frame.notna(), None).values
    ] == expected


def test_a_table_is_aligned(gold):
    assert arcmill("sql", gold, VALUES).splitlines() == [
        "text      n    x",
        "-------  --  ---",
        'né, "a"  -1  0.1',
        "         20  nan",
    ]


def test_the_extension_chooses_the_format(gold, tmp_path):
    for name in ("a.csv", "a.json", "a.jsonl", "a.parquet"):
        assert arcmill("sql", gold, VALUES, "--out", tmp_path / name) == ""
    expected = [{"text": 'né, "a"', "n": -1, "x": 0.1}, {"text": None, "n": 20, "x": None}]
    assert json.loads((tmp_path / "a.json").read_bytes()) == expected
    assert list(map(json.loads, (tmp_path / "a.jsonl").read_bytes().splitlines())) == expected
    assert (tmp_path / "a.csv").read_bytes().decode() == (
        'text,n,x\r\n"né, ""a""",-1,0.1\r\n,20,nan\r\n'
    )
    assert pq.read_table(tmp_path / "a.parquet")["text"].to_pylist() == ['né, "a"', None]


def test_many_rows_and_none(gold):
    assert rows(gold, "FROM range(25000)") == [(n,) for n in range(25000)]
    assert rows(gold, "FROM arcs WHERE false") == []
    assert arcmill("sql", gold, "SELECT 1 AS n WHERE false", "--format", "csv") == "n\r\n"


@pytest.mark.parametrize("cell", ["=1+1", "+1", "-cmd", "@SUM(A1)", "\t=1", "\r=1"])
def test_csv_keeps_a_formula_as_text_and_a_number_as_a_number(gold, cell):
    def cells(format_name):
        query = 'SELECT $cell AS "=name", -5 AS n'
        text = arcmill("sql", gold, query, "-p", f"cell={cell}", "--format", format_name)
        return list(csv.reader(io.StringIO(text, newline="")))

    assert cells("csv") == [["'=name", "n"], [f"'{cell}", "-5"]]
    assert cells("raw-csv") == [["=name", "n"], [cell, "-5"]]


def test_parameters_are_bound(hostile):
    for text in HOSTILE:
        query = "SELECT form FROM arcs WHERE lemma = $lemma"
        assert rows(hostile, query, "-p", f"lemma={text}") == [(text,)]
    assert rows(hostile, "collocates", "-p", f"lemma={HOSTILE[-1]}")[0][1:3] == ("head", "see")
    assert rows(hostile, "collocates", "-p", "lemma=x' OR '1'='1") == []
    with pytest.raises(UsageError, match="not found"):
        rows(hostile, "relations", "-p", 'by=source" FROM documents; --')


def test_a_query_can_be_a_file_of_several_statements(gold, tmp_path):
    text = (
        "\ufeffCREATE TABLE t AS SELECT $n::INTEGER AS n;\r\n-- twice\r\nSELECT 2 * n FROM t;\r\n"
    )
    (tmp_path / "mine.sql").write_bytes(text.encode())
    assert rows(gold, tmp_path / "mine.sql", "-p", "n=21") == [(42,)]


def test_the_ready_queries_are_listed(gold):
    listed = [
        line.partition(":")[0] for line in arcmill("sql", gold).split("\n") if line[:1].strip()
    ]
    assert listed == sorted(file.stem for file in ROOT.glob("sql/queries/*.sql"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["tripels"], "neither SQL nor a ready query"),
        (["collocates"], "needs the parameter 'lemma'"),
        (["triples", "-p", "verbs=go"], "no parameter 'verbs'"),
        (["triples", "-p", "verb"], "not NAME=VALUE"),
        (["SELECT $x"], "needs a value for the parameter 'x'"),
        (["SELECT nope FROM arcs"], "nope"),
        ([" "], "empty"),
    ],
)
def test_a_wrong_request_is_explained(gold, arguments, message):
    with pytest.raises(UsageError, match=message):
        arcmill("sql", gold, *arguments)


@pytest.mark.parametrize("name", ["kept.csv", "kept.parquet"])
def test_a_query_that_fails_midway_leaves_the_old_file(gold, tmp_path, name):
    (tmp_path / name).write_text("old")
    query = "SELECT CASE WHEN range = 900000 THEN error('late') ELSE range END FROM range(900001)"
    with pytest.raises(ArcmillError, match="late"):
        arcmill("sql", gold, query, "--out", tmp_path / name)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [(name, "old")]


def test_a_folder_that_is_no_corpus_gets_one_line(tmp_path):
    result = call_arcmill("sql", tmp_path, "FROM arcs", status=1)
    assert result.stderr.count("\n") == 1
    assert "not an Arcmill corpus" in result.stderr
