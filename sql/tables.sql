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

CREATE OR REPLACE VIEW arcs AS
FROM read_parquet(getvariable('corpus') || '/arcs/*.parquet', hive_partitioning = false);

SET VARIABLE has_sentences = (SELECT count(*) > 0 FROM glob(getvariable('corpus') || '/sentences/*.parquet'));
CREATE OR REPLACE VIEW sentences AS
SELECT doc_key, doc_id, sentence, start_char, end_char, text, words, split, tree, coalesce(prose, true) AS prose, coalesce(language, NULL) AS language
FROM (
    SELECT NULL::BIGINT AS doc_key, NULL::VARCHAR AS doc_id, NULL::INTEGER AS sentence, NULL::BIGINT AS start_char, NULL::BIGINT AS end_char, NULL::VARCHAR AS text, NULL::INTEGER AS words, NULL::BOOLEAN AS split, NULL::VARCHAR AS tree, NULL::BOOLEAN AS prose, NULL::VARCHAR AS language WHERE false
    UNION ALL BY NAME
    SELECT COLUMNS(lambda c: getvariable('has_sentences') OR c = 'doc_key') FROM read_parquet(
        getvariable('corpus') || if(getvariable('has_sentences'), '/sentences', '/documents') || '/*.parquet',
        hive_partitioning = false
    )
)
WHERE getvariable('has_sentences');

SET VARIABLE has_entities = (SELECT count(*) > 0 FROM glob(getvariable('corpus') || '/entities/*.parquet'));
CREATE OR REPLACE VIEW entities AS
SELECT doc_key, doc_id, sentence, first_word, last_word, head_word, start_char, end_char, text, label, coalesce(name, text) AS name
FROM (
    SELECT NULL::BIGINT AS doc_key, NULL::VARCHAR AS doc_id, NULL::INTEGER AS sentence, NULL::INTEGER AS first_word, NULL::INTEGER AS last_word, NULL::INTEGER AS head_word, NULL::BIGINT AS start_char, NULL::BIGINT AS end_char, NULL::VARCHAR AS text, NULL::VARCHAR AS label, NULL::VARCHAR AS name WHERE false
    UNION ALL BY NAME
    SELECT COLUMNS(lambda c: getvariable('has_entities') OR c = 'doc_key') FROM read_parquet(
        getvariable('corpus') || if(getvariable('has_entities'), '/entities', '/documents') || '/*.parquet',
        hive_partitioning = false
    )
)
WHERE getvariable('has_entities');

SET VARIABLE has_edges = (SELECT count(*) > 0 FROM glob(getvariable('corpus') || '/edges/*.parquet'));
CREATE OR REPLACE VIEW edges AS
SELECT doc_key, doc_id, sentence, word, head, deprel
FROM (
    SELECT NULL::BIGINT AS doc_key, NULL::VARCHAR AS doc_id, NULL::INTEGER AS sentence, NULL::INTEGER AS word, NULL::INTEGER AS head, NULL::VARCHAR AS deprel WHERE false
    UNION ALL BY NAME
    SELECT COLUMNS(lambda c: getvariable('has_edges') OR c = 'doc_key') FROM read_parquet(
        getvariable('corpus') || if(getvariable('has_edges'), '/edges', '/documents') || '/*.parquet',
        hive_partitioning = false
    )
)
WHERE getvariable('has_edges');

CREATE OR REPLACE VIEW rejects AS
FROM read_parquet(getvariable('corpus') || '/rejects/*.parquet', hive_partitioning = false);

CREATE OR REPLACE VIEW documents AS
FROM read_parquet(getvariable('corpus') || '/documents/*.parquet', hive_partitioning = false);
