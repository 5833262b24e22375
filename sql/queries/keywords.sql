-- The lemmas that most set one group of documents apart, for it and then against it.
--
--   value      the group's value in the column (required)
--   by         the column of documents, such as a kept field (default source)
--   other      the value of the group to compare it with (default all other documents)
--   upos       only this part of speech
--   all_text   true to count what is not prose too
--   top        how many rows on each side (default all; 20 on a terminal)

SELECT lemma, upos, count, other_count,
    round(log_likelihood, 1) AS log_likelihood, round(log_ratio, 2) AS log_ratio,
    documents, other_documents
FROM keywords(coalesce(getvariable('by'), 'source'), getvariable('value'), other := getvariable('other')) found
WHERE getvariable('upos') IS NULL OR upos = getvariable('upos')
QUALIFY row_number() OVER (PARTITION BY found.log_likelihood > 0 ORDER BY abs(found.log_likelihood) DESC, lemma, upos)
    <= getvariable('top')::BIGINT OR getvariable('top') IS NULL
ORDER BY found.log_likelihood DESC, lemma, upos;
