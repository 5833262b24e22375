-- Words with their modifiers, as spans of the text: `phrases` for any head, and `noun_phrases`.
--
-- A phrase has its head's determiners, adjectives, numbers, name parts and prepositional phrases.
-- It has no clause, apposition or later conjunct: those are phrases of their own.

-- Each word's own offsets. `arcs` gives "Ada" and "'s" the span of their token "Ada's".
CREATE OR REPLACE VIEW word_spans AS
SELECT doc_key, sentence, word, start_char, end_char FROM arcs WHERE token IS NULL
UNION ALL
SELECT doc_key, sentence, word,
    if(spelled, start_char + so_far - length(form), start_char)::BIGINT,
    if(spelled, start_char + so_far, end_char)::BIGINT
FROM (
    SELECT *,
        sum(length(form)) OVER (PARTITION BY doc_key, sentence, start_char ORDER BY word) AS so_far,
        sum(length(form)) OVER (PARTITION BY doc_key, sentence, start_char) = end_char - start_char AS spelled
    FROM arcs WHERE token IS NOT NULL
);

CREATE OR REPLACE VIEW phrases AS
WITH RECURSIVE
words AS MATERIALIZED (
    SELECT doc_key, sentence, word, head, split_part(deprel, ':', 1) AS relation,
        relation IN ('det', 'amod', 'compound', 'flat', 'nummod', 'nmod', 'fixed', 'goeswith', 'clf')
        OR relation = 'advmod' AND head_upos IN ('ADJ', 'ADV', 'NUM') AND word = head - 1
            AND feats IS DISTINCT FROM 'Polarity=Neg' AND lemma NOT IN ('not', 'never') AS modifies
    FROM arcs WHERE head > 0 AND head_upos NOT IN ('VERB', 'AUX') OR deprel IN ('compound', 'obl:npmod')
),
-- Each word climbs for as long as it is part of what is above it.
climbed AS (
    SELECT doc_key, sentence, word, head AS top, modifies FROM words
    WHERE modifies OR relation IN ('case', 'conj', 'cc', 'advmod')
    UNION ALL
    SELECT c.doc_key, c.sentence, c.word, w.head, w.modifies
    FROM climbed c JOIN words w ON w.doc_key = c.doc_key AND w.sentence = c.sentence AND w.word = top
    WHERE w.modifies OR relation = 'conj' AND (w.doc_key, w.sentence, w.word) NOT IN (
        SELECT (doc_key, sentence, head) FROM arcs WHERE deprel IN ('cop', 'nsubj', 'nsubj:pass')
    )
),
extents AS (
    SELECT doc_key, sentence, top AS word, min(climbed.word) AS low, max(climbed.word) AS high
    FROM climbed WHERE modifies GROUP BY ALL
),
spans AS MATERIALIZED (FROM word_spans),
bounded AS (
    SELECT doc_key, doc_id, sentence, word, form, lemma, upos, deprel,
        least(word, low) AS first_word, greatest(word, high) AS last_word
    FROM arcs LEFT JOIN extents USING (doc_key, sentence, word)
    WHERE upos IS DISTINCT FROM 'PUNCT' OR deprel <> 'punct'
)
SELECT b.doc_key, b.doc_id, b.sentence, b.word AS head_word, first_word, last_word,
    f.start_char, l.end_char,
    if(
        first_word = last_word, form,
        substring(s.text, f.start_char - s.start_char + 1, l.end_char - f.start_char)
    ) AS text,
    coalesce(lemma, form) AS lemma, upos, deprel, e.label AS entity
FROM bounded b
JOIN spans f ON f.doc_key = b.doc_key AND f.sentence = b.sentence AND f.word = first_word
JOIN spans l ON l.doc_key = b.doc_key AND l.sentence = b.sentence AND l.word = last_word
JOIN sentences s ON s.doc_key = b.doc_key AND s.sentence = b.sentence
LEFT JOIN (
    SELECT doc_key, sentence, label, unnest(range(first_word, last_word + 1)) AS word FROM entities
) e ON e.doc_key = b.doc_key AND e.sentence = b.sentence AND e.word = b.word;

-- One may hold another: "the keeper of the light" and "the light" are both rows.
CREATE OR REPLACE VIEW noun_phrases AS
FROM phrases
WHERE upos IN ('NOUN', 'PROPN', 'PRON')
    AND split_part(deprel, ':', 1) NOT IN ('compound', 'flat', 'fixed', 'goeswith', 'det', 'amod', 'expl')
    AND deprel <> 'nmod:desc';
