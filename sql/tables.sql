-- The tables of a corpus, as views.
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

-- A corpus in format 1 has neither of these folders. It gets views without rows.
SET VARIABLE has_format_2 = (SELECT count(*) > 0 FROM glob(getvariable('corpus') || '/edges/*.parquet'));

CREATE OR REPLACE VIEW edges AS
SELECT doc_key, doc_id, sentence, word, head, deprel
FROM read_parquet(
    getvariable('corpus') || if(getvariable('has_format_2'), '/edges', '/arcs') || '/*.parquet',
    hive_partitioning = false
)
WHERE getvariable('has_format_2');

CREATE OR REPLACE VIEW entities AS
SELECT doc_key, doc_id, sentence, first_word, last_word, head_word, start_char, end_char, text, label
FROM (
    SELECT 0 AS first_word, 0 AS last_word, 0 AS head_word, '' AS label WHERE false
    UNION ALL BY NAME
    FROM read_parquet(
        getvariable('corpus') || if(getvariable('has_format_2'), '/entities', '/sentences') || '/*.parquet',
        hive_partitioning = false
    )
)
WHERE getvariable('has_format_2');
