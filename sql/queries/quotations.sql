-- Quotations in input order, with their speakers.
--
--   speaker   only this speaker: a lemma or a whole name
--   top       how many rows (default all)

SELECT doc_id, sentence, speaker, verb, quotation, direct
FROM quotations
WHERE getvariable('speaker') IS NULL OR speaker_name = getvariable('speaker')
ORDER BY doc_key, sentence, verb_word, start_char
LIMIT getvariable('top')::BIGINT;
