-- A lemma's strongest collocates in each relation, by logDice.
--
--   lemma       the word to describe (required)
--   relation    only this relation
--   min_count   leave out rarer pairs (default 3, or less if no pair is that common)
--   all_text    true to count what is not prose too
--   top         how many rows for each relation and role (default all; 10 on a terminal)

SELECT relation, role, collocate, count, round(log_dice, 2) AS log_dice
FROM (
    FROM collocates(getvariable('lemma'))
    WHERE getvariable('relation') IS NULL OR relation = getvariable('relation')
    QUALIFY count >= coalesce(getvariable('min_count')::BIGINT, least(3, max(count) OVER ()))
) found
QUALIFY row_number() OVER (PARTITION BY relation, role ORDER BY found.log_dice DESC, collocate)
    <= getvariable('top')::BIGINT OR getvariable('top') IS NULL
ORDER BY relation, role, found.log_dice DESC, collocate;
