-- The tables that every corpus has, as views.
-- Everything in views/ and queries/ builds on them.
--
-- In the DuckDB shell:
--
--     SET VARIABLE corpus = 'path/to/corpus';
--     .read sql/tables.sql
--
-- Hive partitioning is off, or a corpus under a folder such as year=2024 would gain a column.

CREATE OR REPLACE VIEW arcs AS
FROM read_parquet(getvariable('corpus') || '/arcs/*.parquet', hive_partitioning = false);

CREATE OR REPLACE VIEW sentences AS
FROM read_parquet(getvariable('corpus') || '/sentences/*.parquet', hive_partitioning = false);

CREATE OR REPLACE VIEW documents AS
FROM read_parquet(getvariable('corpus') || '/documents/*.parquet', hive_partitioning = false);

CREATE OR REPLACE VIEW rejects AS
FROM read_parquet(getvariable('corpus') || '/rejects/*.parquet', hive_partitioning = false);
