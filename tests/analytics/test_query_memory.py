"""A query stays within a limit of memory, and spills to disk past it."""

from pathlib import Path

import duckdb
import pytest

from arcmill.analytics.database.connection import connect
from arcmill.corpus.format.folder import open_folder
from arcmill.errors import UsageError
from tests.corpus.support import FORMAT_1


def settings(connection):
    names = ("memory_limit", "threads", "temp_directory")
    return [connection.sql(f"SELECT current_setting('{name}')").fetchall()[0][0] for name in names]


@pytest.fixture
def corpus(monkeypatch):
    monkeypatch.delenv("ARCMILL_QUERY_MEMORY", raising=False)
    return open_folder(FORMAT_1 / "corpus")


@pytest.mark.parametrize(
    ("cores", "memory", "expected"),
    [(2, "64GiB", ["1.0 GiB", 2]), (16, "64GiB", ["4.0 GiB", 16]), (16, "1GiB", ["512.0 MiB", 2])],
)
def test_the_default_follows_the_cores_within_the_machines_memory(
    corpus, monkeypatch, cores, memory, expected
):
    real, machine = duckdb.connect, {"threads": cores, "memory_limit": memory}
    monkeypatch.setattr(duckdb, "connect", lambda config: real(config=config | machine))
    with connect(corpus) as connection:
        assert settings(connection)[:2] == expected


def test_a_query_spills_past_the_limit_and_leaves_nothing(corpus, monkeypatch):
    monkeypatch.setenv("ARCMILL_QUERY_MEMORY", "64 MiB")
    with connect(corpus) as connection:
        limit, _, folder = settings(connection)
        query = "SELECT count(*) FROM (SELECT DISTINCT range, -range FROM range(4000000))"
        assert connection.sql(query).fetchall() == [(4_000_000,)]
        # DuckDB makes the folder when it first spills.
        assert limit == "64.0 MiB" and Path(folder).is_dir()
    assert not Path(folder).exists()


@pytest.mark.parametrize("value", ["8", "lots", "-1GB", "1,5GB"])
def test_a_limit_that_is_no_size_is_named(corpus, monkeypatch, value):
    monkeypatch.setenv("ARCMILL_QUERY_MEMORY", value)
    with pytest.raises(UsageError, match="ARCMILL_QUERY_MEMORY"):
        connect(corpus)
