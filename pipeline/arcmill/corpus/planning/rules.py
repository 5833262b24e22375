"""The SQL that rules on a run's records, and leaves the table `ruled`. It reads these tables:

seen        the surveyed records: key (by position), id and text as hashes, loose hash, shard
sources     those being read: source, in_place, replaces, top
live        the documents of the sources that are replaced: key, id, hash
deleted     the same of each deleted document
elsewhere   with --dedup, the documents that stay: key, hash
"""

from arcmill.corpus.tables.schema import KEYS_PER_SOURCE

RULES = f"""
CREATE MACRO source_of(key) AS key // {KEYS_PER_SOURCE};
CREATE MACRO key_of(source, serial) AS source * {KEYS_PER_SOURCE} + serial;

-- What the sources in hand have had. Twins, which agree in id and text, are paired in order.
CREATE TABLE earlier AS
SELECT *, row_number() OVER (PARTITION BY source, id, hash ORDER BY key) AS twin
FROM (
    SELECT *, source_of(key) AS source, false AS dead FROM live
    UNION ALL SELECT *, source_of(key), true FROM deleted
) SEMI JOIN sources USING (source);

CREATE TABLE matched AS
WITH marked AS (
    SELECT s.*, sources.*, coalesce(e.hash, s.hash) AS mark
    FROM seen s JOIN sources ON source = source_of(key)
    LEFT JOIN (SELECT DISTINCT source AS own, hash FROM earlier) e
        ON own = source AND e.hash = s.loose
), paired AS (
    SELECT *, row_number() OVER (PARTITION BY source, id, mark ORDER BY key) AS twin FROM marked
)
SELECT p.*, coalesce(same.key, e.key) AS old_key, coalesce(same.dead, e.dead, false) AS dead
FROM paired p
LEFT JOIN earlier same ON same.key = CASE WHEN in_place THEN p.key END
LEFT JOIN earlier e ON e.source = CASE WHEN NOT in_place THEN p.source END
    AND e.id = p.id AND e.hash = p.mark AND e.twin = p.twin;

-- A deleted text stays out of its source under any id, and out of any source under its own.
UPDATE matched m SET dead = true WHERE old_key IS NULL AND key IN (
    SELECT n.key FROM (SELECT key, id, unnest([hash, loose]) AS hash FROM matched) n
    JOIN deleted d ON d.hash = n.hash AND d.id = n.id
    UNION ALL
    SELECT n.key FROM (SELECT key, source, unnest([hash, loose]) AS hash FROM matched) n
    JOIN deleted d ON d.hash = n.hash AND source_of(d.key) = n.source
);

-- Who holds each text: a document that stays, or else the first new record. 0 is a deleted one.
CREATE TABLE holders AS
SELECT hash, arg_min(source, (rank, key)) AS holder,
    arg_min(key * (rank = 2)::INT, (rank, key)) AS first
FROM (
    SELECT hash, source_of(key) AS source, key, 0 AS rank FROM elsewhere
    WHERE hash IN (SELECT unnest([hash, loose]) FROM matched)
    UNION ALL SELECT hash, source, key, CASE WHEN old_key IS NULL THEN 2 ELSE 0 END
    FROM matched WHERE NOT dead
    UNION ALL SELECT hash, 0, key, 1 FROM deleted
) WHERE getvariable('dedup') GROUP BY hash;

CREATE TABLE ruled AS
WITH judged AS (
    SELECT m.*, coalesce(l.holder, h.holder) AS holder, CASE
        WHEN dead THEN 'deleted'
        WHEN old_key IS NULL AND (l.hash IS NOT NULL OR h.first != m.key) THEN 'duplicates'
    END AS fate
    FROM matched m LEFT JOIN holders h ON h.hash = m.hash LEFT JOIN holders l ON l.hash = m.loose
)
-- A new document has its position for a serial number, unless that one has been given out.
SELECT shard, key, source, fate, holder, hash, loose, CASE
    WHEN old_key IS NOT NULL THEN old_key
    WHEN in_place OR fate IS NOT NULL THEN key
    ELSE greatest(key, key_of(source, top) + row_number() OVER (
        PARTITION BY source, old_key IS NULL AND fate IS NULL ORDER BY key
    ))
END AS new_key
FROM judged ORDER BY shard, key;
"""
