-- Statements in input order, with whole phrases.
--
--   subject   only this subject: a lemma or a whole name
--   verb      only this verb lemma, with its particle if it has one
--   entity    only subjects with this entity label
--   top       how many rows (default all)

SELECT doc_id, sentence, subject, predicate, object, negated, modality, voice
FROM facts
WHERE (getvariable('subject') IS NULL OR getvariable('subject') IN (subject_lemma, subject_name))
    AND (getvariable('verb') IS NULL OR predicate_lemma = getvariable('verb'))
    AND (getvariable('entity') IS NULL OR subject_entity = getvariable('entity'))
ORDER BY doc_key, sentence, predicate_word, subject_word, object_word
LIMIT getvariable('top')::BIGINT;
