-- The user's aliases, which join names across documents. The table is empty unless a file is given.
--
--   main_name(x)   the name that x is an alias of, in any case, or else x itself

CREATE TABLE IF NOT EXISTS aliases (alias VARCHAR, name VARCHAR);

CREATE OR REPLACE MACRO alias_key(written) AS lower(replace(nfc_normalize(written), '’', ''''));

-- The columns are renamed, so that an argument called `name` is still the caller's.
CREATE OR REPLACE MACRO main_name(written) AS coalesce(
    (SELECT _main FROM aliases a(_alias, _main) WHERE _alias = alias_key(written::VARCHAR)),
    written::VARCHAR
);
