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

SET VARIABLE has_facts = (SELECT count(*) > 0 FROM glob(getvariable('corpus') || '/facts/*.parquet'));
CREATE OR REPLACE VIEW facts AS
SELECT doc_key, doc_id, sentence, subject, predicate, object, negated, modality, voice, subject_lemma, predicate_lemma, object_lemma, subject_name, object_name, subject_entity, object_entity, subject_start, subject_end, predicate_start, predicate_end, object_start, object_end, subject_word, predicate_word, object_word, confidence, subject_resolved, object_resolved, statement
FROM (
    SELECT NULL::BIGINT AS doc_key, NULL::VARCHAR AS doc_id, NULL::INTEGER AS sentence, NULL::VARCHAR AS subject, NULL::VARCHAR AS predicate, NULL::VARCHAR AS object, NULL::BOOLEAN AS negated, NULL::VARCHAR AS modality, NULL::VARCHAR AS voice, NULL::VARCHAR AS subject_lemma, NULL::VARCHAR AS predicate_lemma, NULL::VARCHAR AS object_lemma, NULL::VARCHAR AS subject_name, NULL::VARCHAR AS object_name, NULL::VARCHAR AS subject_entity, NULL::VARCHAR AS object_entity, NULL::BIGINT AS subject_start, NULL::BIGINT AS subject_end, NULL::BIGINT AS predicate_start, NULL::BIGINT AS predicate_end, NULL::BIGINT AS object_start, NULL::BIGINT AS object_end, NULL::INTEGER AS subject_word, NULL::INTEGER AS predicate_word, NULL::INTEGER AS object_word, NULL::FLOAT AS confidence, NULL::BOOLEAN AS subject_resolved, NULL::BOOLEAN AS object_resolved, NULL::VARCHAR AS statement WHERE false
    UNION ALL BY NAME
    SELECT COLUMNS(lambda c: getvariable('has_facts') OR c = 'doc_key') FROM read_parquet(
        getvariable('corpus') || if(getvariable('has_facts'), '/facts', '/documents') || '/*.parquet',
        hive_partitioning = false
    )
)
WHERE getvariable('has_facts');

SET VARIABLE has_arguments = (SELECT count(*) > 0 FROM glob(getvariable('corpus') || '/arguments/*.parquet'));
CREATE OR REPLACE VIEW arguments AS
SELECT doc_key, doc_id, sentence, predicate_word, role, marker, text, lemma, entity, word, start_char, end_char, name
FROM (
    SELECT NULL::BIGINT AS doc_key, NULL::VARCHAR AS doc_id, NULL::INTEGER AS sentence, NULL::INTEGER AS predicate_word, NULL::VARCHAR AS role, NULL::VARCHAR AS marker, NULL::VARCHAR AS text, NULL::VARCHAR AS lemma, NULL::VARCHAR AS entity, NULL::INTEGER AS word, NULL::BIGINT AS start_char, NULL::BIGINT AS end_char, NULL::VARCHAR AS name WHERE false
    UNION ALL BY NAME
    SELECT COLUMNS(lambda c: getvariable('has_arguments') OR c = 'doc_key') FROM read_parquet(
        getvariable('corpus') || if(getvariable('has_arguments'), '/arguments', '/documents') || '/*.parquet',
        hive_partitioning = false
    )
)
WHERE getvariable('has_arguments');

SET VARIABLE has_quotations = (SELECT count(*) > 0 FROM glob(getvariable('corpus') || '/quotations/*.parquet'));
CREATE OR REPLACE VIEW quotations AS
SELECT doc_key, doc_id, sentence, speaker, verb, quotation, direct, speaker_name, speaker_entity, start_char, end_char, speaker_word, verb_word, negated, modality, speaker_resolved
FROM (
    SELECT NULL::BIGINT AS doc_key, NULL::VARCHAR AS doc_id, NULL::INTEGER AS sentence, NULL::VARCHAR AS speaker, NULL::VARCHAR AS verb, NULL::VARCHAR AS quotation, NULL::BOOLEAN AS direct, NULL::VARCHAR AS speaker_name, NULL::VARCHAR AS speaker_entity, NULL::BIGINT AS start_char, NULL::BIGINT AS end_char, NULL::INTEGER AS speaker_word, NULL::INTEGER AS verb_word, NULL::BOOLEAN AS negated, NULL::VARCHAR AS modality, NULL::BOOLEAN AS speaker_resolved WHERE false
    UNION ALL BY NAME
    SELECT COLUMNS(lambda c: getvariable('has_quotations') OR c = 'doc_key') FROM read_parquet(
        getvariable('corpus') || if(getvariable('has_quotations'), '/quotations', '/documents') || '/*.parquet',
        hive_partitioning = false
    )
)
WHERE getvariable('has_quotations');

CREATE OR REPLACE VIEW rejects AS
FROM read_parquet(getvariable('corpus') || '/rejects/*.parquet', hive_partitioning = false);

CREATE OR REPLACE VIEW documents AS
FROM read_parquet(getvariable('corpus') || '/documents/*.parquet', hive_partitioning = false);
