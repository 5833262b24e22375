-- The facts of verbs that have an object, and a subject or the passive voice, as names or lemmas.
--
-- SET VARIABLE all_text = true keeps in the sentences that are not prose.

CREATE OR REPLACE VIEW triples AS
SELECT doc_key, doc_id, sentence, subject_name AS subject, predicate_lemma AS verb,
    object_name AS object, negated, voice = 'passive' AS passive,
    subject_word, predicate_word AS verb_word, object_word, confidence,
    modality, subject_lemma, object_lemma
FROM facts ANTI JOIN (
    SELECT doc_key, sentence FROM sentences
    WHERE NOT prose AND getvariable('all_text')::BOOLEAN IS NOT true
) USING (doc_key, sentence)
WHERE object_word IS NOT NULL AND (voice = 'passive' OR voice = 'active' AND subject_word IS NOT NULL);
