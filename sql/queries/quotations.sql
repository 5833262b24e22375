-- Quotations in input order, with their speakers.
--
--   speaker   only this speaker: a lemma or a name
--   top       how many rows (default all)

SELECT doc_id, sentence, speaker, verb, quotation, direct, speaker_name, negated, modality
FROM quotations
WHERE getvariable('speaker') IS NULL OR speaker = getvariable('speaker')
    OR speaker_name = (SELECT main_name(getvariable('speaker')))
ORDER BY doc_key, sentence, verb_word, start_char
LIMIT getvariable('top')::BIGINT;
