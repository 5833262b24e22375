-- The commonest noun phrases of two words or more.
--
--   head   only phrases with this head lemma
--   top    how many rows (default all)

-- Arcmill reads a view of this name a range of documents at a time, which bounds its memory.
CREATE OR REPLACE VIEW by_document AS
SELECT text AS phrase, count(*) AS count
FROM noun_phrases
WHERE last_word > first_word AND (getvariable('head') IS NULL OR lemma = getvariable('head'))
GROUP BY ALL;

SELECT phrase, sum(count)::BIGINT AS count
FROM by_document
GROUP BY phrase
ORDER BY 2 DESC, phrase
LIMIT getvariable('top')::BIGINT;
