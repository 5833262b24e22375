-- The words that a lemma is linked to, by relation: FROM collocates('need').
--
-- `role` says whether the collocate is the lemma's dependent or its head. With f(h, r, d) the
-- number of arcs of relation r from head h to dependent d, and * for any word,
--
--     log_dice = 14 + log2(2 f(h, r, d) / (f(h, r, *) + f(*, r, d)))
--
-- It is 14 for words that occur in the relation only with each other, and does not depend on the
-- size of the corpus. Only prose counts, unless the variable all_text is true.

CREATE OR REPLACE VIEW prose_arcs AS
FROM arcs ANTI JOIN (
    SELECT doc_key, sentence FROM sentences
    WHERE NOT prose AND getvariable('all_text')::BOOLEAN IS NOT true
) USING (doc_key, sentence);

-- For many words, put tables of their sums in the place of these two, as the explorer does.
CREATE OR REPLACE VIEW head_counts AS SELECT head_lemma AS lemma, deprel, 1 AS count FROM prose_arcs;
CREATE OR REPLACE VIEW dependent_counts AS SELECT lemma, deprel, 1 AS count FROM prose_arcs;

CREATE OR REPLACE MACRO collocates(of_lemma) AS TABLE
WITH
pairs AS MATERIALIZED (
    SELECT head_lemma, deprel, lemma, count(*) AS count
    FROM prose_arcs
    WHERE head_lemma = of_lemma OR lemma = of_lemma
    GROUP BY ALL
    HAVING head_lemma IS NOT NULL AND lemma IS NOT NULL AND deprel <> 'punct'
),
-- Only the totals that these pairs need: a large corpus has too many pairs to hold them all.
as_head AS (
    SELECT head_lemma, deprel, sum(count) AS of_head
    FROM head_counts h(head_lemma) SEMI JOIN pairs USING (head_lemma, deprel)
    GROUP BY ALL
),
as_dependent AS (
    SELECT lemma, deprel, sum(count) AS of_dependent
    FROM dependent_counts SEMI JOIN pairs USING (lemma, deprel)
    GROUP BY ALL
),
scored AS MATERIALIZED (
    SELECT *, 14 + log2(2 * count / (of_head + of_dependent)) AS log_dice
    FROM pairs JOIN as_head USING (head_lemma, deprel) JOIN as_dependent USING (lemma, deprel)
)
SELECT deprel AS relation, 'dependent' AS role, lemma AS collocate, count, log_dice
FROM scored WHERE head_lemma = of_lemma
UNION ALL
SELECT deprel, 'head', head_lemma, count, log_dice
FROM scored WHERE lemma = of_lemma;
