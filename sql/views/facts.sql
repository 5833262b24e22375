-- The rows of the table `facts` that come from prose.
--
-- SET VARIABLE all_text = true keeps in menus, tables and the like.

CREATE OR REPLACE VIEW prose_facts AS
FROM facts ANTI JOIN (
    SELECT doc_key, sentence FROM sentences
    WHERE NOT prose AND getvariable('all_text')::BOOLEAN IS NOT true
) USING (doc_key, sentence);
