"""Rows of the tables back into sentences."""

from collections.abc import Iterator

import pyarrow as pa

from arcmill.analytics.database.connection import Connection, connect, explained, show_tables
from arcmill.analytics.database.subsets import of_keys
from arcmill.analytics.database.windows import visit_windows
from arcmill.corpus.format.derived import derived_rows
from arcmill.corpus.format.folder import CorpusFolder, CorpusSnapshot
from arcmill.corpus.format.parts import stored_sentences
from arcmill.corpus.format.tables import tables
from arcmill.errors import UsageError
from arcmill.trees.sentences import Sentences

WINDOW_WORDS = 250_000
# Unlike one made of `doc_id`, which may repeat, this is unique in a corpus.
SENT_ID = "{0}.doc_key || '-' || {0}.sentence"

_WORDS = """
    SELECT form, lemma, upos, xpos, feats, head, deprel, start_char, end_char, token, confidence,
        repaired, deps, entity, name
    FROM arcs {join}
    LEFT JOIN (
        SELECT doc_key, sentence, word,
            string_agg(head || ':' || deprel, '|' ORDER BY head, deprel) AS deps
        FROM edges {join} GROUP BY ALL
    ) USING (doc_key, sentence, word)
    LEFT JOIN (
        SELECT doc_key, sentence, word, if(word = first_word, 'B-', 'I-') || label AS entity, name
        FROM (SELECT *, unnest(range(first_word, last_word + 1)) AS word FROM entities {join})
    ) USING (doc_key, sentence, word)
    ORDER BY doc_key, sentence, word
"""
_INFO = f"""
    SELECT doc_key AS document, doc_id, sentence, start_char, end_char, text, words, split, tree,
        prose, language, {SENT_ID.format("sentences")} AS sent_id
    FROM sentences {{join}} ORDER BY doc_key, sentence
"""


def read_sentences(connection: Connection, keys: pa.Table | None = None) -> Sentences:
    """In input order, the sentences with the `doc_key` and `sentence` of some row of `keys`.

    Without `keys`, all that the connection's tables hold. `document` holds the `doc_key`.
    """
    join = ""
    if keys is not None:
        connection.register("wanted", keys.select(["doc_key", "sentence"]))
        join = "SEMI JOIN wanted USING (doc_key, sentence)"
    found = (connection.sql(query.format(join=join)).to_arrow_table() for query in (_INFO, _WORDS))
    return stored_sentences(*found)


def all_sentences(corpus: CorpusFolder) -> Iterator[Sentences]:
    """The whole corpus in input order, some whole documents at a time."""
    with explained(corpus), connect(corpus, "trees") as connection:
        for _ in visit_windows(connection, corpus, [WINDOW_WORDS]):
            yield read_sentences(connection)


def find_sentences(corpus: CorpusFolder, document: str | None, number: int) -> Sentences:
    """Sentence `number` of each document with that `doc_id` or `doc_key`, or of the first."""
    with explained(corpus), connect(corpus, "trees") as connection:
        keys = connection.sql(
            """
            SELECT doc_key, $number AS sentence, sentences, doc_id FROM documents
            WHERE CASE WHEN $id IS NULL THEN sentences > 0
                ELSE doc_id = $id OR doc_key::VARCHAR = $id END
            QUALIFY 1 = rank() OVER (
                ORDER BY doc_id = $id DESC, CASE WHEN $id IS NULL THEN doc_key END
            )
            """,
            params={"id": document, "number": number},
        ).to_arrow_table()
        if not keys:
            wanted = "sentences" if document is None else f"document '{document}'"
            raise UsageError(f"{corpus.storage.url} has no {wanted}")
        if number > (most := max(keys["sentences"].to_pylist())):
            raise UsageError(f"there is no sentence {number}: the document has {most}")
        show_tables(connection, corpus, of_keys(corpus.snapshot(), keys["doc_key"].to_pylist()))
        return read_sentences(connection, keys)


def computed_rows(
    connection: Connection, snapshot: CorpusSnapshot, names: list[str]
) -> Iterator[tuple[str, pa.RecordBatch]]:
    """Derived tables that a corpus lacks, for the few whole documents that the connection shows."""

    def read(name: str) -> Iterator[pa.RecordBatch]:
        schema = snapshot.schema(name) if name == "documents" else tables()[name].schema
        order = [
            key for key in ("doc_key", "sentence", "word", "first_word") if key in schema.names
        ]
        rows = connection.table(name).order("doc_key" if name == "documents" else ", ".join(order))
        yield from (
            rows.to_arrow_table().select(schema.names).cast(schema).combine_chunks().to_batches()
        )

    for table, rows in derived_rows(read, snapshot.kept, [tables()[name] for name in names]):
        yield table.name, rows
