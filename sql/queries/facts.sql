-- Statements in input order, with their names, their sentence and the document's kept fields.
--
--   subject    only this subject: a lemma or a name
--   verb       only this verb lemma, with its particle if it has one
--   entity     only subjects with this entity label
--   modality   only this modality, such as asserted
--   all_text   true to list what is not prose too
--   top        how many rows (default all)
--
-- A terminal shows: doc_id, sentence, negated, modality, statement

-- A kept field that has the name of one of Arcmill's own gives that one the prefix `arcmill_`.
SET VARIABLE kept_fields = (
    SELECT list_filter(names, lambda name: NOT (
        name IN ('doc_key', 'doc_id', 'position', 'sentences', 'words', 'model')
        OR regexp_full_match(name, '(arcmill_)*(parse_run|ingested_at|model_version|text_hash|spacing|text_language)')
            AND NOT list_contains(names, 'arcmill_' || name)
    ))
    FROM (SELECT list(column_name) AS names FROM (DESCRIBE documents))
);

-- In a subquery, a kept field named like another column gets the suffix `_1`.
SELECT * EXCLUDE (_key, _place) FROM (FROM (
    SELECT f.doc_key AS _key, (sentence, predicate_word, subject_word, object_word) AS _place,
        f.doc_id, sentence, subject, predicate, object, negated, modality, voice, statement,
        subject_name, object_name, text AS sentence_text
    FROM prose_facts f JOIN sentences USING (doc_key, sentence)
    WHERE (
        getvariable('subject') IS NULL OR getvariable('subject') IN (subject, subject_lemma)
        OR subject_name = (SELECT main_name(getvariable('subject')))
    )
        AND (getvariable('verb') IS NULL OR predicate_lemma = getvariable('verb'))
        AND (getvariable('entity') IS NULL OR subject_entity = getvariable('entity'))
        AND (getvariable('modality') IS NULL OR modality = getvariable('modality'))
) JOIN (
    SELECT doc_key AS _key, COLUMNS(lambda name: list_contains(getvariable('kept_fields'), name))
    FROM documents
) USING (_key))
ORDER BY _key, _place
LIMIT getvariable('top')::BIGINT;
