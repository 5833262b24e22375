-- The commonest noun phrases of two words or more.
--
--   head   only phrases with this head lemma
--   top    how many rows (default all)

SELECT text AS phrase, count(*) AS count
FROM noun_phrases
WHERE last_word > first_word AND (getvariable('head') IS NULL OR lemma = getvariable('head'))
GROUP BY ALL
ORDER BY count DESC, phrase
LIMIT getvariable('top')::BIGINT;
