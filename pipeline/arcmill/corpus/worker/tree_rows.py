"""From parsed sentences to the rows of `sentences`, `arcs`, `entities` and `edges`."""

import pyarrow as pa

from arcmill.corpus.tables.schema import ARCS, EDGES, ENTITIES, SENTENCES, columns_of, in_schema
from arcmill.trees.entities import entity_spans
from arcmill.trees.graphs import Edges
from arcmill.trees.sentences import Sentences

_ENCODED = pa.dictionary(pa.int32(), pa.string())


def sentence_rows(trees: Sentences) -> pa.RecordBatch:
    return in_schema({**trees.info, "words": pa.array(trees.lengths)}, SENTENCES)


def arc_rows(trees: Sentences) -> pa.RecordBatch:
    return encoded_arc_rows(trees).cast(ARCS)


def encoded_arc_rows(trees: Sentences) -> pa.RecordBatch:
    """With strings left as numbers into dictionaries, which is how Parquet stores them."""
    sentence, heads = trees.sentence_of_word, trees.heads
    head_rows = pa.array(trees.offsets[sentence] + heads - 1, mask=heads == 0)
    columns = {**trees.words, "word": pa.array(trees.positions)}
    for name in ("form", "lemma", "upos"):
        columns[f"head_{name}"] = trees.words[name].take(head_rows)
    return _encoded(columns | _places(trees, pa.array(sentence)), ARCS)


def entity_rows(trees: Sentences) -> pa.RecordBatch:
    columns = columns_of(entity_spans(trees))
    return in_schema(columns | _places(trees, columns["sentence_index"]), ENTITIES)


def encoded_edge_rows(trees: Sentences, edges: Edges) -> pa.RecordBatch:
    columns = {
        "word": pa.array(trees.positions[edges.rows]),
        "head": pa.array(edges.heads),
        "deprel": edges.deprels,
    }
    return _encoded(columns | _places(trees, pa.array(trees.sentence_of_word[edges.rows])), EDGES)


def _places(trees: Sentences, sentences: pa.Array) -> dict[str, pa.Array]:
    columns = {name: trees.info[name].take(sentences) for name in ("doc_key", "sentence")}
    return columns | {"doc_id": trees.info["doc_id"].dictionary_encode().take(sentences)}


def _encoded(columns: dict[str, pa.Array], schema: pa.Schema) -> pa.RecordBatch:
    fields = (
        field.with_type(_ENCODED) if _is_encoded(columns.get(field.name)) else field
        for field in schema
    )
    return in_schema(columns, pa.schema(fields, schema.metadata))


def _is_encoded(column: pa.Array | None) -> bool:
    return column is not None and bool(pa.types.is_dictionary(column.type))
