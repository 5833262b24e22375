-- What was said, and by whom: a row for each verb of saying that has a clause and a speaker.
-- Needs: trees triples phrases
--
--   quotation   the clause. Where "she said" interrupts it, its two parts are joined by " … "
--   direct      whether it stands in quotation marks
--
-- Of a quotation that runs over several sentences, this is the sentence with the verb. The verbs
-- are English.

CREATE OR REPLACE VIEW quotations AS
WITH
verbs AS MATERIALIZED (
    SELECT doc_key, doc_id, sentence, word, head, deprel, lemma FROM arcs
    WHERE upos = 'VERB' AND lemma IN (
        'say', 'tell', 'ask', 'add', 'write', 'state', 'claim', 'argue', 'explain', 'announce',
        'reply', 'answer', 'respond', 'return', 'note', 'warn', 'insist', 'admit', 'declare',
        'report', 'comment', 'remark', 'observe', 'continue', 'cry', 'shout', 'exclaim', 'whisper',
        'murmur', 'mutter', 'tweet', 'recall', 'suggest', 'stress', 'confirm', 'conclude', 'joke'
    )
),
clauses AS (
    SELECT v.doc_key, v.sentence, v.word AS verb, c.word AS top, c.word < v.word AS may_invert
    FROM verbs v JOIN arcs c ON c.doc_key = v.doc_key AND c.sentence = v.sentence AND c.head = v.word
    WHERE c.deprel = 'ccomp'
    UNION ALL
    SELECT doc_key, sentence, word, head, true FROM verbs
    WHERE deprel = 'parataxis' AND (doc_key, sentence, word) NOT IN (
        SELECT (doc_key, sentence, head) FROM arcs WHERE deprel IN ('ccomp', 'xcomp')
    )
),
-- A speaker who follows the verb is often taken for its object: "...," returned the colonel.
speakers AS (
    SELECT c.*, arg_min(a.word, (a.deprel <> 'nsubj', a.word)) AS speaker_word
    FROM clauses c JOIN arcs a ON a.doc_key = c.doc_key AND a.sentence = c.sentence AND a.head = verb
    WHERE a.deprel = 'nsubj' OR a.deprel = 'obj' AND may_invert
    GROUP BY ALL
),
parts AS (
    SELECT q.doc_key, q.sentence, verb, top, speaker_word, min(a.word) AS first_word,
        min(w.start_char) AS start_char, max(w.end_char) AS end_char
    FROM speakers q JOIN trees USING (doc_key, sentence) JOIN arcs a USING (doc_key, sentence)
    JOIN word_spans w USING (doc_key, sentence, word)
    WHERE (a.deprel <> 'punct' OR a.form IN ('?', '!'))
        AND NOT (a.head = top AND a.deprel = 'mark' AND a.lemma = 'that')
        AND (a.word = top OR dominates(heads, top, a.word))
        AND (heads[top] = verb OR NOT (a.word = verb OR dominates(heads, verb, a.word)))
    GROUP BY q.doc_key, q.sentence, verb, top, speaker_word, a.word > verb
),
cut AS (
    SELECT p.*, substring(text, p.start_char - s.start_char + 1, p.end_char - p.start_char) AS part,
        regexp_matches(left(text, p.start_char - s.start_char), '(["“‘''«„]|``)\s*$')
        OR regexp_matches(substring(text, p.end_char - s.start_char + 1), '^[\s.,!?]*["”»]')
            AND NOT regexp_matches(part, '["“«]') AS is_marked
    FROM parts p JOIN sentences s USING (doc_key, sentence)
),
joined AS (
    SELECT doc_key, sentence, verb AS word, speaker_word,
        string_agg(part, ' … ' ORDER BY first_word) AS quotation, bool_or(is_marked) AS direct,
        min(start_char) AS start_char, max(end_char) AS end_char
    FROM cut GROUP BY doc_key, sentence, verb, top, speaker_word
)
SELECT q.doc_key, v.doc_id, q.sentence, p.text AS speaker, v.lemma AS verb, quotation, direct,
    name AS speaker_name, p.entity AS speaker_entity, q.start_char, q.end_char, speaker_word,
    q.word AS verb_word
FROM joined q JOIN verbs v USING (doc_key, sentence, word)
JOIN phrases p ON p.doc_key = q.doc_key AND p.sentence = q.sentence AND p.head_word = speaker_word
JOIN names n ON n.doc_key = q.doc_key AND n.sentence = q.sentence AND n.word = speaker_word;
