-- A lemma's strongest collocates in each relation, by logDice.
--
--   lemma       the word to describe (required)
--   relation    only this relation
--   min_count   leave out rarer pairs (default 1)
--   all_text    true to count what is not prose too
--   top         how many rows for each relation and role (default all; 10 on a terminal)

SELECT relation, role, collocate, count, round(log_dice, 2) AS log_dice
FROM collocates(getvariable('lemma')) found
WHERE (getvariable('relation') IS NULL OR relation = getvariable('relation'))
    AND count >= coalesce(getvariable('min_count')::BIGINT, 1)
QUALIFY row_number() OVER (PARTITION BY relation, role ORDER BY found.log_dice DESC, collocate)
    <= getvariable('top')::BIGINT OR getvariable('top') IS NULL
ORDER BY relation, role, found.log_dice DESC, collocate;
