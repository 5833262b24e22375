-- The commonest subject-verb-object triples.
--
--   subject    only this subject: a lemma or a name
--   verb       only this verb lemma, with its particle if it has one
--   object     only this object: a lemma or a name
--   modality   only this modality, such as asserted
--   all_text   true to count what is not prose too
--   top        how many rows (default all)

SELECT subject, verb, object, negated, count(*) AS count, modality
FROM triples
WHERE (
    getvariable('subject') IS NULL OR subject_lemma = getvariable('subject')
    OR subject = (SELECT main_name(getvariable('subject')))
) AND (
    getvariable('object') IS NULL OR object_lemma = getvariable('object')
    OR object = (SELECT main_name(getvariable('object')))
)
    AND (getvariable('verb') IS NULL OR verb = getvariable('verb'))
    AND (getvariable('modality') IS NULL OR modality = getvariable('modality'))
GROUP BY ALL
ORDER BY count DESC, subject, verb, object, negated, modality
LIMIT getvariable('top')::BIGINT;
