-- The entities table as a view, after tables.sql. A corpus in format 1 has no such folder.

CREATE OR REPLACE VIEW entities AS
FROM read_parquet(getvariable('corpus') || '/entities/*.parquet', hive_partitioning = false);
