-- The commonest lemmas, punctuation aside.
--
--   by     the column of documents to group by, such as a kept field (default source)
--   upos   only this part of speech
--   top    how many rows for each group (default all; 20 on a terminal)

SELECT value, lemma, upos, count, round(per_million, 1) AS per_million
FROM lemma_frequencies(coalesce(getvariable('by'), 'source'))
WHERE CASE WHEN getvariable('upos') IS NULL THEN upos IS DISTINCT FROM 'PUNCT'
    ELSE upos = getvariable('upos') END
QUALIFY row_number() OVER (PARTITION BY value ORDER BY count DESC, lemma, upos)
    <= getvariable('top')::BIGINT OR getvariable('top') IS NULL
ORDER BY value, count DESC, lemma, upos;
