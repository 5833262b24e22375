-- Dependency length in words, and the percentage of arcs and sentences that are non-projective.
--
--   by   the column of documents to group by, such as a kept field (default source)

-- Arcmill reads a view of this name a range of documents at a time, which bounds its memory.
CREATE OR REPLACE VIEW by_document AS
SELECT doc_key, count(length) AS arcs, sum(length)::BIGINT AS total_length, max(length) AS longest,
    count(*) FILTER (non_projective) AS non_projective
FROM dependencies
GROUP BY doc_key, sentence;

SELECT value, count(*) AS sentences, sum(arcs)::BIGINT AS arcs,
    round(sum(total_length) / sum(arcs), 2) AS mean_length,
    max(longest) AS longest,
    round(100 * sum(non_projective) / nullif(sum(arcs), 0), 2) AS non_projective_arcs,
    round(100 * avg((non_projective > 0)::INTEGER), 2) AS non_projective_sentences
FROM by_document
JOIN document_field(coalesce(getvariable('by'), 'source')) USING (doc_key)
GROUP BY value
ORDER BY value;
