"""The tables and the SQL by which records are compared. Each step sees one partition of its tables.

Every step has `sources`, those being read. A record's `key` is made of its position, and `loose` is
its loose hash, if the corpus needs one. `id` is `no_id()` for a record that has none of its own.
"""

from typing import NamedTuple

import pyarrow as pa

from arcmill.corpus.plan.partitions import HASH
from arcmill.inputs.sources import KEYS_PER_SOURCE

_FLAGS = "own dead paired unchanged numbered in_place reuses renamed whole"
_TYPES = {
    **dict.fromkeys(("id", "hash", "loose", "name", "metadata"), HASH),
    **dict.fromkeys(_FLAGS.split(), pa.bool_()),
    "fate": pa.string(),
}


class Partitioned(NamedTuple):
    columns: str
    # The hash by which a step's output is partitioned.
    by: str = "hash"

    @property
    def schema(self) -> pa.Schema:
        return pa.schema([(name, _TYPES.get(name, pa.int64())) for name in self.columns.split()])


LAYOUTS = {
    # `whole`: it is one document. `reuses`: its unchanged documents stay.
    "sources": Partitioned("source in_place reuses renamed whole"),
    # Those whose stored texts hold no record back.
    "going": Partitioned("source"),
    # The records of a source that has a past, and what it had, live or deleted. `metadata` is the
    # hash of the language and the kept values. Both are partitioned by key if the source is
    # `in_place`, and else by text.
    "seen": Partitioned("key id hash loose metadata shard"),
    "earlier": Partitioned("key id hash metadata dead"),
    # The same after pairing. The records of any other source start here.
    "matched": Partitioned("key id hash loose shard old_key dead unchanged"),
    "former": Partitioned("key id hash dead paired"),
    "fresh_ids": Partitioned("key id hash", "id"),
    "unmatched_ids": Partitioned("key id hash dead", "id"),
    # Each record's id as `delete` hashes it.
    "named": Partitioned("key name own hash", "name"),
    # The records whose ids keep them out, and the documents whose ids have another text now.
    "barred": Partitioned("key hash"),
    "edited": Partitioned("key hash"),
    # The documents of earlier files at the path of a source.
    "predecessors": Partitioned("key id hash successor"),
    # The records that do not simply get their position for a key. A new one is `numbered`.
    "judged": Partitioned("key shard old_key fate numbered", "shard"),
    "loose": Partitioned("key hash"),
}


class Step(NamedTuple):
    title: str
    sql: str
    outputs: tuple[str, ...] = ()
    # Queries whose rows go back to the run.
    reports: tuple[str, ...] = ()


MACROS = f"""
CREATE MACRO source_of(key) AS key // {KEYS_PER_SOURCE};
CREATE MACRO no_id() AS getvariable('no_id');
"""

PAIR = Step(
    "pair",
    """
-- Twins, which agree in id and text, are paired in order.
CREATE TABLE had AS
SELECT *, row_number() OVER (PARTITION BY source, id, hash ORDER BY key) AS twin
FROM (SELECT *, source_of(key) AS source FROM earlier);

CREATE TABLE matched AS
WITH marked AS (
    SELECT s.*, sources.*, coalesce(e.hash, s.hash) AS mark
    FROM seen s JOIN sources ON source = source_of(key)
    LEFT JOIN (SELECT DISTINCT source AS holder, hash FROM had) e
        ON holder = source AND e.hash = s.loose
), paired AS (
    SELECT *, row_number() OVER (PARTITION BY source, id, mark ORDER BY key) AS twin FROM marked
)
SELECT p.*, coalesce(same.key, e.key) AS old_key, coalesce(same.dead, e.dead, false) AS dead,
    coalesce(
        reuses AND p.id = coalesce(same.id, e.id) AND p.hash = coalesce(same.hash, e.hash)
        AND p.metadata = coalesce(same.metadata, e.metadata), false
    ) AS unchanged
FROM paired p
LEFT JOIN (SELECT DISTINCT ON (key) * FROM had) same ON same.key = CASE WHEN in_place THEN p.key END
LEFT JOIN had e ON e.source = CASE WHEN NOT in_place THEN p.source END
    AND e.id = p.id AND e.hash = p.mark AND e.twin = p.twin;

CREATE TABLE former AS
SELECT e.*, m.old_key IS NOT NULL AS paired
FROM had e LEFT JOIN (SELECT DISTINCT old_key FROM matched) m ON m.old_key = e.key;

-- An id made of a position passes to other records, unless its file is one document.
CREATE VIEW fresh_ids AS FROM matched WHERE old_key IS NULL AND (id != no_id() OR whole);
CREATE VIEW unmatched_ids AS
FROM former JOIN sources USING (source) WHERE NOT paired AND (id != no_id() OR whole);
""",
    ("matched", "former", "fresh_ids", "unmatched_ids"),
)

# With `deleted_ids`.
COMPARE_IDS = Step(
    "compare ids",
    """
CREATE VIEW barred AS
SELECT key, hash FROM named JOIN sources ON source = source_of(key)
SEMI JOIN deleted_ids USING (name) WHERE own OR whole
-- A deleted record was edited.
UNION ALL SELECT key, hash FROM fresh_ids n
SEMI JOIN (FROM unmatched_ids WHERE dead) d ON source_of(n.key) = source_of(d.key) AND n.id = d.id;

CREATE VIEW edited AS
SELECT key, hash FROM (FROM unmatched_ids WHERE id != no_id()) d
SEMI JOIN fresh_ids n ON source_of(n.key) = source_of(d.key) AND n.id = d.id;
""",
    ("barred", "edited"),
)

# With `deleted`, and for --dedup the corpus's `texts`.
COMPARE_TEXTS = Step(
    "compare texts",
    """
CREATE VIEW records AS SELECT *, source_of(key) AS source FROM matched;
CREATE VIEW gone AS SELECT *, source_of(key) AS source FROM former WHERE NOT paired;
CREATE VIEW fresh AS
SELECT key, source, id, hash FROM records WHERE old_key IS NULL
UNION ALL SELECT key, source, id, loose FROM records WHERE old_key IS NULL AND loose IS NOT NULL;

UPDATE matched SET dead = true WHERE key IN (
    SELECT key FROM barred
    -- The same record elsewhere. In its own source, only the pairing tells those that have no id.
    UNION ALL SELECT n.key FROM fresh n JOIN deleted d USING (hash, id)
    WHERE id != no_id() OR source_of(d.key) != n.source
    -- Its id is read in another way.
    UNION ALL SELECT n.key FROM fresh n JOIN gone d USING (source, hash) JOIN sources USING (source)
    WHERE d.dead AND (renamed OR no_id() IN (n.id, d.id))
);

-- The documents that a source is to lose. One whose record stands in another file has moved.
CREATE TABLE leaving AS SELECT key, source, id, hash, 'lost' AS cause FROM gone WHERE NOT dead;
UPDATE leaving SET cause = 'edited' WHERE key IN (SELECT key FROM edited);
UPDATE leaving SET cause = 'moved' WHERE key IN (
    SELECT l.key FROM leaving l SEMI JOIN fresh USING (source, hash)
    UNION ALL SELECT l.key FROM leaving l SEMI JOIN fresh USING (id, hash)
);

-- The records that an earlier file at the same path brought.
CREATE TABLE repeated AS
SELECT n.key, min(source_of(f.key)) AS holder
FROM fresh n JOIN predecessors f ON f.successor = n.source AND f.id = n.id AND f.hash = n.hash
GROUP BY ALL;

-- Who holds each text: a document that stays, a deleted one, or else the first new record.
CREATE TABLE holders AS
SELECT hash, source_of(coalesce(min(stays), min(out), min(new))) AS holder,
    coalesce(min(stays) * 0, min(out), min(new)) AS first
FROM (
    SELECT hash, key AS stays FROM texts WHERE source_of(key) NOT IN (FROM going)
    UNION ALL BY NAME SELECT hash, key AS stays FROM matched WHERE NOT dead AND old_key IS NOT NULL
    UNION ALL BY NAME SELECT hash, 0 AS out FROM deleted
    UNION ALL BY NAME SELECT hash, key AS new FROM matched WHERE NOT dead AND old_key IS NULL
) WHERE getvariable('dedup') GROUP BY hash;

CREATE TABLE decided AS
SELECT m.*, coalesce(r.holder, l.holder, h.holder) AS holder, CASE
    WHEN dead THEN 'deleted'
    WHEN r.key IS NOT NULL THEN 'duplicates'
    WHEN old_key IS NULL AND (l.hash IS NOT NULL OR h.first != m.key) THEN 'duplicates'
    WHEN unchanged THEN 'unchanged'
END AS fate
FROM records m LEFT JOIN holders h ON h.hash = m.hash LEFT JOIN holders l ON l.hash = m.loose
LEFT JOIN repeated r ON r.key = m.key;

CREATE VIEW staying AS FROM decided WHERE fate IS NULL OR fate = 'unchanged';
CREATE TABLE judged AS
SELECT key, shard, source, old_key, fate, old_key IS NULL AND fate IS NULL AS numbered
FROM decided JOIN sources USING (source) WHERE fate IS NOT NULL OR NOT in_place;
""",
    ("judged",),
    (
        "SELECT DISTINCT source, holder FROM decided "
        "WHERE fate = 'duplicates' AND holder NOT IN (0, source)",
        "SELECT source, cause, count(*) FROM leaving GROUP BY ALL",
        # The sources that are about to lose a text.
        """SELECT DISTINCT source_of(key) FROM former e
        ANTI JOIN (SELECT source, unnest([hash, loose]) AS hash FROM staying) r
            ON r.source = source_of(e.key) AND r.hash = e.hash
        WHERE NOT dead""",
        "SELECT shard, source, count(*), count(*) FILTER (numbered) FROM judged GROUP BY ALL",
    ),
)

# Among the corpus's `texts`. A document of format 1 has only a loose hash, which a later one's
# must be compared with.
FIND_DUPLICATES = Step(
    "compare texts",
    """
UPDATE texts SET hash = loose.hash FROM loose
WHERE texts.key = loose.key AND loose.hash IN (SELECT hash FROM texts);

CREATE TABLE duplicates AS SELECT key, first
FROM texts JOIN (SELECT hash, min(key) AS first FROM texts GROUP BY hash) USING (hash)
WHERE key != first;
""",
    reports=(
        "SELECT key FROM duplicates",
        "SELECT DISTINCT source_of(key) AS source, source_of(first) AS holder "
        "FROM duplicates WHERE source != holder",
    ),
)
