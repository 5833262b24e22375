-- The words that a lemma is linked to, by relation: FROM collocates('need').
--
-- `role` says whether the collocate is the lemma's dependent or its head. With f(h, r, d) the
-- number of arcs of relation r from head h to dependent d, and * for any word,
--
--     log_dice = 14 + log2(2 f(h, r, d) / (f(h, r, *) + f(*, r, d)))
--
-- It is 14 for words that occur in the relation only with each other, and does not depend on the
-- size of the corpus. Only prose counts, unless the variable all_text is true.

CREATE OR REPLACE MACRO collocates(of_lemma) AS TABLE
WITH
pairs AS (
    SELECT head_lemma, deprel, lemma, count(*) AS count
    FROM arcs ANTI JOIN (
        SELECT doc_key, sentence FROM sentences
        WHERE NOT prose AND getvariable('all_text')::BOOLEAN IS NOT true
    ) USING (doc_key, sentence)
    WHERE head_lemma IS NOT NULL AND lemma IS NOT NULL AND deprel <> 'punct'
    GROUP BY ALL
),
scored AS (
    SELECT *, 14 + log2(2 * count / (
        sum(count) OVER (PARTITION BY deprel, head_lemma) + sum(count) OVER (PARTITION BY deprel, lemma)
    )) AS log_dice
    FROM pairs
)
SELECT deprel AS relation, 'dependent' AS role, lemma AS collocate, count, log_dice
FROM scored WHERE head_lemma = of_lemma
UNION ALL
SELECT deprel, 'head', head_lemma, count, log_dice
FROM scored WHERE lemma = of_lemma;
