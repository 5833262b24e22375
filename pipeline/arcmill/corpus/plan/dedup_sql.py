"""The SQL that decides each record's key and fate, in the table `decided`. It reads these tables:

seen        the surveyed records: key (by position), id, hash, loose, name, shard
sources     those being read: source, in_place, replaces, top, renamed, whole (one document)
live        the documents of the sources that are replaced: key, id, hash
deleted     the same of each deleted document
deleted_ids the name of each id that stays out
predecessors   the documents of earlier files at the path of a source: successor, key, id, hash
elsewhere   with --dedup, the documents that stay: key, hash
"""

from arcmill.inputs.sources import KEYS_PER_SOURCE

DECIDE = f"""
CREATE MACRO source_of(key) AS key // {KEYS_PER_SOURCE};
CREATE MACRO no_id() AS getvariable('no_id');
CREATE MACRO key_of(source, serial) AS source * {KEYS_PER_SOURCE} + serial;

-- A text file may turn out to be a table.
UPDATE sources SET whole = false
WHERE source IN (SELECT source_of(key) FROM seen GROUP BY ALL HAVING count(*) > 1);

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

CREATE VIEW fresh AS
SELECT * REPLACE (unnest([hash, loose]) AS hash) FROM matched WHERE old_key IS NULL;

-- What the sources had, and no longer have as it was.
CREATE TABLE unmatched AS FROM earlier e ANTI JOIN matched m ON m.old_key = e.key;

UPDATE matched SET dead = true WHERE key IN (
    -- An id made of a position passes to other records, unless its file is one document.
    SELECT key FROM matched SEMI JOIN deleted_ids USING (name) WHERE id != no_id() OR whole
    -- The same record elsewhere. In its own source, only the pairing tells those that have no id.
    UNION ALL SELECT n.key FROM fresh n JOIN deleted d USING (hash, id)
    WHERE id != no_id() OR source_of(d.key) != n.source
    -- The record was edited.
    UNION ALL SELECT n.key FROM fresh n JOIN unmatched d USING (source, id)
    WHERE d.dead AND (id != no_id() OR whole)
    -- Its id is read in another way.
    UNION ALL SELECT n.key FROM fresh n JOIN unmatched d USING (source, hash)
    WHERE d.dead AND (renamed OR no_id() IN (n.id, d.id))
);

-- The documents that a source is to lose. One whose record stands in another file has moved.
CREATE TABLE leaving AS
SELECT key, source, CASE
    WHEN (source, hash) IN (SELECT (source, hash) FROM fresh WHERE hash NOT NULL) THEN 'moved'
    WHEN (id, hash) IN (SELECT (id, hash) FROM fresh WHERE hash NOT NULL) THEN 'moved'
    WHEN id != no_id() AND (source, id) IN (SELECT (source, id) FROM fresh) THEN 'edited'
    ELSE 'lost'
END AS cause
FROM unmatched WHERE NOT dead AND source IN (SELECT source FROM sources WHERE replaces);

-- The records that an earlier file at the same path brought.
CREATE TABLE repeated AS
SELECT n.key, min(source_of(f.key)) AS holder
FROM fresh n JOIN predecessors f ON f.successor = n.source AND f.id = n.id AND f.hash = n.hash
GROUP BY ALL;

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

CREATE TABLE decided AS
WITH judged AS (
    SELECT m.*, coalesce(r.holder, l.holder, h.holder) AS holder, CASE
        WHEN dead THEN 'deleted'
        WHEN r.key IS NOT NULL THEN 'duplicates'
        WHEN old_key IS NULL AND (l.hash IS NOT NULL OR h.first != m.key) THEN 'duplicates'
    END AS fate
    FROM matched m LEFT JOIN holders h ON h.hash = m.hash LEFT JOIN holders l ON l.hash = m.loose
    LEFT JOIN repeated r ON r.key = m.key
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
