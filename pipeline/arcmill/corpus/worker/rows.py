"""From records to keys, and to the rows of `documents` and `rejects`."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from arcmill.arrays import ranges
from arcmill.corpus.tables.schema import REJECTS
from arcmill.trees.sentences import Sentences


def with_keys(sentences: Sentences, records: pa.RecordBatch) -> Sentences:
    """Give sentences, whose `document` is a row of `records`, their keys and numbers."""
    document = sentences.info["document"]
    counts = np.bincount(document.to_numpy(), minlength=len(records))
    return sentences.with_info(
        doc_key=records["doc_key"].take(document),
        doc_id=records["doc_id"].take(document),
        sentence=ranges(np.ones_like(counts), counts),
    )


def document_rows(
    records: pa.RecordBatch, sentences: Sentences, model: str, schema: pa.Schema
) -> pa.RecordBatch:
    document, size = sentences.info["document"].to_numpy(), len(records)
    own = [
        *(records[name] for name in ("doc_key", "doc_id", "source", "position")),
        pa.array(np.bincount(document, minlength=size)),
        pa.array(np.bincount(document, sentences.lengths, minlength=size)),
        pa.repeat(model, size),
    ]
    kept = [records[f"kept_{index}"] for index in range(len(schema) - len(own))]
    rows = in_schema(dict(zip(schema.names, [*own, *kept], strict=True)), schema)
    return rows.filter(pc.is_null(records["reason"]))


def reject_rows(records: pa.RecordBatch) -> pa.RecordBatch:
    rejected = records.select(REJECTS.names).filter(pc.is_valid(records["reason"]))
    return in_schema({name: rejected[name] for name in REJECTS.names}, REJECTS)


def in_schema(columns: dict[str, pa.Array], schema: pa.Schema) -> pa.RecordBatch:
    """A column that is absent is null."""
    absent = pa.nulls(len(columns[schema.names[0]]))
    typed = [columns.get(field.name, absent).cast(field.type) for field in schema]
    return pa.RecordBatch.from_arrays(typed, schema=schema)
