"""Writes `sql/tables.sql` from the tables' declarations.

python -m shipping.shell_views > sql/tables.sql
"""

import duckdb

from arcmill.corpus.format.tables import Table, tables

_HEADER = """\
-- The tables of a corpus, as views. Written by `python -m shipping.shell_views`.
-- Everything in views/ and queries/ builds on them.
--
-- In the DuckDB shell:
--
--     SET VARIABLE corpus = 'path/to/corpus';
--     .read sql/tables.sql
--
-- Hive partitioning is off, or a corpus under a folder such as year=2024 would gain a column.
-- A table that a corpus lacks is a view without rows: `arcmill add-tables` writes it.
"""
_ALWAYS_THERE = """
CREATE OR REPLACE VIEW {name} AS
FROM read_parquet(getvariable('corpus') || '/{name}/*.parquet', hive_partitioning = false);
"""
# DuckDB needs a file to read, so `documents` stands in for a missing table.
_MAY_BE_MISSING = """
SET VARIABLE has_{name} = (SELECT count(*) > 0 FROM glob(getvariable('corpus') || '/{name}/*.parquet'));
CREATE OR REPLACE VIEW {name} AS
SELECT {names}
FROM (
    SELECT {nulls} WHERE false
    UNION ALL BY NAME
    SELECT COLUMNS(lambda c: getvariable('has_{name}') OR c = 'doc_key') FROM read_parquet(
        getvariable('corpus') || if(getvariable('has_{name}'), '/{name}', '/documents') || '/*.parquet',
        hive_partitioning = false
    )
)
WHERE getvariable('has_{name}');
"""  # noqa: E501


def shell_views() -> str:
    return _HEADER + "".join(map(_view, tables().values()))


def _view(table: Table) -> str:
    if table.name in ("arcs", "documents", "rejects"):
        return _ALWAYS_THERE.format(name=table.name)
    empty = duckdb.from_arrow(table.schema.empty_table())
    columns = zip(empty.columns, empty.types, strict=True)
    nulls = ", ".join(f"NULL::{kind} AS {name}" for name, kind in columns)
    added = {each.name: f"coalesce({each.name}, {each.sql}) AS {each.name}" for each in table.added}
    names = ", ".join(added.get(name, name) for name in empty.columns)
    return _MAY_BE_MISSING.format(name=table.name, names=names, nulls=nulls)


if __name__ == "__main__":
    print(shell_views(), end="")
