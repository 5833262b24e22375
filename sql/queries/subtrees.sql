-- The full text of each phrase that bears a relation.
--
--   relation   the relation of the phrase's top word (required)
--   head       only under a head with this lemma
--   top        how many rows (default all)

-- Arcmill reads a view of this name a range of documents at a time, which bounds its memory.
CREATE OR REPLACE VIEW by_document AS
SELECT doc_key, doc_id, sentence, word, head_lemma, subtree_text(doc_key, sentence, word) AS text
FROM (
    FROM arcs
    WHERE deprel = getvariable('relation')
        AND (getvariable('head') IS NULL OR head_lemma = getvariable('head'))
    ORDER BY doc_key, sentence, word
    LIMIT getvariable('top')::BIGINT
);

SELECT * EXCLUDE (doc_key)
FROM by_document
ORDER BY doc_key, sentence, word
LIMIT getvariable('top')::BIGINT;
