"""From parsed sentences to the rows of `sentences` and `arcs`."""

import pyarrow as pa

from arcmill.corpus.tables.schema import ARCS, SENTENCES, in_schema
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
    of_sentence = pa.array(sentence)
    for name in ("doc_key", "sentence"):
        columns[name] = trees.info[name].take(of_sentence)
    columns["doc_id"] = trees.info["doc_id"].dictionary_encode().take(of_sentence)
    for name in ("form", "lemma", "upos"):
        columns[f"head_{name}"] = trees.words[name].take(head_rows)
    fields = (
        field.with_type(_ENCODED) if _is_encoded(columns.get(field.name)) else field
        for field in ARCS
    )
    return in_schema(columns, pa.schema(fields, ARCS.metadata))


def _is_encoded(column: pa.Array | None) -> bool:
    return column is not None and bool(pa.types.is_dictionary(column.type))
