-- The lemmas that set two groups of documents apart: FROM keywords('party', 'Whig', 'Tory').
--
-- The groups are two values of a column of `documents`. Without the second, it is all the others.
-- Only prose counts, unless the variable all_text is true.
--
--   log_likelihood   Dunning's G², on the 2 x 2 table of this lemma and the rest in the two groups.
--                    It is negative where the lemma is commoner in the second
--   log_ratio        log2 of the ratio of its relative frequencies, with 0.5 for a count of 0
--   documents        in how many documents of the first group it stands; other_documents likewise

CREATE OR REPLACE MACRO surprise(seen, expected) AS if(seen > 0, 2 * seen * ln(greatest(seen, 1) / expected), 0);

CREATE OR REPLACE MACRO keywords(field, one, other := NULL) AS TABLE
WITH
sides AS (
    SELECT doc_key, value::VARCHAR IS NOT DISTINCT FROM one::VARCHAR AS is_one
    FROM (SELECT doc_key, COLUMNS([field]) AS value FROM documents)
    WHERE other IS NULL OR value::VARCHAR IN (one::VARCHAR, other::VARCHAR)
),
counts AS (
    SELECT coalesce(lemma, form) AS lemma, upos,
        count(*) FILTER (is_one) AS a, count(*) FILTER (NOT is_one) AS b,
        count(DISTINCT doc_key) FILTER (is_one) AS documents,
        count(DISTINCT doc_key) FILTER (NOT is_one) AS other_documents
    FROM arcs JOIN sides USING (doc_key) ANTI JOIN (
        SELECT doc_key, sentence FROM sentences
        WHERE NOT prose AND getvariable('all_text')::BOOLEAN IS NOT true
    ) USING (doc_key, sentence)
    WHERE upos IS DISTINCT FROM 'PUNCT'
    GROUP BY ALL
),
shares AS (
    SELECT *, sum(a) OVER () AS size_a, sum(b) OVER () AS size_b, (a + b) / sum(a + b) OVER () AS share
    FROM counts
)
SELECT lemma, upos, a AS count, b AS other_count,
    sign(a / size_a - b / size_b) * (
        surprise(a, share * size_a) + surprise(size_a - a, (1 - share) * size_a)
        + surprise(b, share * size_b) + surprise(size_b - b, (1 - share) * size_b)
    ) AS log_likelihood,
    log2(greatest(a, 0.5) / size_a / (greatest(b, 0.5) / size_b)) AS log_ratio,
    documents, other_documents
FROM shares WHERE size_a > 0 AND size_b > 0;
