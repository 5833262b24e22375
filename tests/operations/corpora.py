"""Dumps to parse, and the rows that come of them."""

import gzip
import json

import duckdb
import pytest

from tests.support import ROOT

DOCUMENTS = (ROOT / "examples/harbour.jsonl").read_text("utf-8").splitlines(keepends=True)


def truncated_gzip(lines):
    """The first nine tenths of a compressed dump."""
    packed = gzip.compress("".join(lines).encode())
    return packed[: len(packed) * 9 // 10]


def write_definition(file, **keys):
    """A dot in a key, written as two underscores, puts it in a table."""
    file.parent.mkdir(parents=True, exist_ok=True)
    lines = (f"{key.replace('__', '.')} = {json.dumps(value)}\n" for key, value in keys.items())
    file.write_text("".join(lines))
    return file


def query(corpus, table, columns="*"):
    statement = f"SELECT {columns} FROM read_parquet(?) ORDER BY ALL"
    return duckdb.execute(statement, [f"{corpus}/{table}/*.parquet"]).fetchall()


def models_in(corpus):
    return {model for (model,) in query(corpus, "documents", "model")}


def assert_same_rows(corpus, other, *ignored):
    """Keys aside, since they follow the order in which the files were first seen."""
    assert query(corpus, "rejects") == query(other, "rejects")
    for table in ("documents", "sentences", "arcs"):
        varying = ("doc_key", "confidence", "parse_run", "ingested_at", *ignored)
        columns = f"COLUMNS(lambda name: name NOT IN {varying})"
        rows = query(corpus, table, columns)
        assert rows
        assert rows == query(other, table, columns)
    # Its last digits depend on which sentences share a batch, and so on which files share a shard.
    ours, theirs = (
        [row[-1] for row in query(folder, "arcs", "doc_id, sentence, word, confidence")]
        for folder in (corpus, other)
    )
    assert ours == pytest.approx(theirs, abs=1e-5)
