-- A row for each statement, with its subject, predicate and object as whole phrases.
-- Needs: triples phrases
--
--   subject, object   the phrase; the agent of a passive is its subject. One of them may be null
--   predicate         the verb or copula as written, with its particle
--   *_lemma           the head's lemma; `subject_name` and `object_name` hold whole names
--   *_entity          the label of the entity that the head is part of
--   *_start, *_end    offsets in the document's text
--   *_word            the head's number in the sentence
--   modality          asserted, possible, necessary, future, conditional, wanted, intended,
--                     attempted, requested, asked or reported
--   voice             active, passive or copular

CREATE OR REPLACE VIEW facts AS
WITH
stated AS MATERIALIZED (FROM statements),
heads AS (
    SELECT doc_key, sentence, unnest([subject_word, predicate_word, object_word]) AS word FROM stated
),
said AS MATERIALIZED (
    FROM (SELECT * RENAME (head_word AS word) FROM phrases)
    SEMI JOIN heads USING (doc_key, sentence, word)
    JOIN names USING (doc_key, sentence, word)
),
-- The preposition of a complement is part of what is said: "Ana is in Paris".
added AS (
    SELECT doc_key, sentence, head AS word,
        string_agg(form, ' ' ORDER BY arcs.word) FILTER (deprel = 'compound:prt') AS particle,
        string_agg(coalesce(lemma, form), ' ' ORDER BY arcs.word)
            FILTER (deprel = 'case' AND arcs.word < head) AS preposition
    FROM arcs WHERE deprel IN ('compound:prt', 'case') GROUP BY ALL
),
verbs AS (
    SELECT doc_key, sentence, word, concat_ws(' ', form, particle) AS text, w.start_char, w.end_char
    FROM arcs SEMI JOIN heads USING (doc_key, sentence, word)
    JOIN word_spans w USING (doc_key, sentence, word)
    LEFT JOIN added USING (doc_key, sentence, word)
)
SELECT t.doc_key, t.doc_id, t.sentence,
    s.text AS subject,
    concat_ws(' ', v.text, c.preposition) AS predicate,
    o.text AS object,
    negated, modality, voice,
    s.lemma AS subject_lemma,
    concat_ws(' ', t.predicate, c.preposition) AS predicate_lemma,
    o.lemma AS object_lemma,
    s.name AS subject_name, o.name AS object_name,
    s.entity AS subject_entity, o.entity AS object_entity,
    s.start_char AS subject_start, s.end_char AS subject_end,
    v.start_char AS predicate_start, v.end_char AS predicate_end,
    o.start_char AS object_start, o.end_char AS object_end,
    subject_word, predicate_word, object_word, confidence
FROM stated t
JOIN verbs v ON v.doc_key = t.doc_key AND v.sentence = t.sentence AND v.word = predicate_word
LEFT JOIN said s ON s.doc_key = t.doc_key AND s.sentence = t.sentence AND s.word = subject_word
LEFT JOIN said o ON o.doc_key = t.doc_key AND o.sentence = t.sentence AND o.word = object_word
LEFT JOIN added c ON c.doc_key = t.doc_key AND c.sentence = t.sentence
    AND c.word = CASE WHEN voice = 'copular' THEN object_word END;
