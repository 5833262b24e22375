"""From parsed sentences that have the word column `entity` to the rows of `entities`."""

import pyarrow as pa

from arcmill.corpus.tables.schema import ENTITIES, columns_of, in_schema
from arcmill.trees.entities import entity_spans
from arcmill.trees.sentences import Sentences


def entity_rows(trees: Sentences) -> pa.RecordBatch:
    columns = columns_of(entity_spans(trees))
    for name in ("doc_key", "doc_id", "sentence"):
        columns[name] = trees.info[name].take(columns["sentence_index"])
    return in_schema(columns, ENTITIES)
