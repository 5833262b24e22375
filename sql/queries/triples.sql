-- The commonest subject-verb-object triples.
--
--   subject   only this subject lemma
--   verb      only this verb lemma, with its particle if it has one
--   object    only this object lemma
--   top       how many rows (default all)

SELECT subject, verb, object, negated, count(*) AS count
FROM triples
WHERE (getvariable('subject') IS NULL OR subject = getvariable('subject'))
    AND (getvariable('verb') IS NULL OR verb = getvariable('verb'))
    AND (getvariable('object') IS NULL OR object = getvariable('object'))
GROUP BY ALL
ORDER BY count DESC, subject, verb, object, negated
LIMIT getvariable('top')::BIGINT;
