"""From parsed sentences to the rows of `entities`."""

import pyarrow as pa

from arcmill.corpus.tables.schema import ENTITIES
from arcmill.corpus.worker.rows import in_schema
from arcmill.trees.sentences import Sentences


def entity_rows(trees: Sentences) -> pa.RecordBatch:
    if "entity" not in trees.words:
        return pa.RecordBatch.from_pylist([], ENTITIES)
    from arcmill.trees.entities import entity_spans

    spans = entity_spans(trees)
    columns = dict(zip(spans.schema.names, spans.columns, strict=True))
    for name in ("doc_key", "doc_id", "sentence"):
        columns[name] = trees.info[name].take(spans["sentence_index"])
    return in_schema(columns, ENTITIES)
