"""The tables. A change that an older reader would misread needs a new format version."""

from collections.abc import Iterable, Mapping

import pyarrow as pa

from arcmill.corpus.inputs.records import KEPT_TYPES
from arcmill.formats import CORPUS_FORMAT

_METADATA = {"arcmill.format_version": str(CORPUS_FORMAT.version)}
_DOCUMENT = [("doc_key", pa.int64()), ("doc_id", pa.string())]
_SPAN = [("start_char", pa.int64()), ("end_char", pa.int64())]
_ORIGIN = [("source", pa.string()), ("position", pa.int64())]

ARCS = pa.schema(
    [
        *_DOCUMENT,
        ("sentence", pa.int32()),
        ("word", pa.int32()),
        *((name, pa.string()) for name in ("form", "lemma", "upos", "xpos", "feats")),
        ("head", pa.int32()),
        *((name, pa.string()) for name in ("deprel", "head_form", "head_lemma", "head_upos")),
        *_SPAN,
        ("token", pa.string()),
        ("confidence", pa.float32()),
        ("repaired", pa.bool_()),
    ],
    _METADATA,
)
SENTENCES = pa.schema(
    [
        *_DOCUMENT,
        ("sentence", pa.int32()),
        *_SPAN,
        ("text", pa.string()),
        ("words", pa.int32()),
        ("split", pa.bool_()),
        ("tree", pa.string()),
    ],
    _METADATA,
)
ENTITIES = pa.schema(
    [
        *_DOCUMENT,
        *((name, pa.int32()) for name in ("sentence", "first_word", "last_word", "head_word")),
        *_SPAN,
        ("text", pa.string()),
        ("label", pa.string()),
    ],
    _METADATA,
)
EDGES = pa.schema(
    [
        *_DOCUMENT,
        *((name, pa.int32()) for name in ("sentence", "word", "head")),
        ("deprel", pa.string()),
    ],
    _METADATA,
)
DOCUMENTS = pa.schema(
    [
        *_DOCUMENT,
        *_ORIGIN,
        ("sentences", pa.int32()),
        ("words", pa.int64()),
        ("model", pa.string()),
    ],
    _METADATA,
)
REJECTS = pa.schema([*_ORIGIN, ("reason", pa.string()), ("detail", pa.string())], _METADATA)

# The `detail` of a reject whose language has no model, up to the language's code.
NO_MODEL_FOR = "there is no model for the language "


# These follow the kept columns of `documents`. A writer adds those that a corpus lacks, as nulls.
PROVENANCE = {
    "parse_run": pa.string(),
    "ingested_at": KEPT_TYPES["timestamp"],
    "model_version": pa.string(),
    "text_hash": pa.string(),
    "spacing": pa.string(),
    "text_language": pa.string(),
}


def provenance_columns(kept: Iterable[str]) -> dict[str, str]:
    """The column of each name in `PROVENANCE`. A kept column has the first right to a name."""
    taken, columns = {name.lower() for name in kept}, {}
    for name in PROVENANCE:
        columns[name] = name
        while columns[name] in taken:
            columns[name] = f"arcmill_{columns[name]}"
    return columns


def table_schemas(kept: Mapping[str, str]) -> dict[str, pa.Schema]:
    """Each table's schema, given the type name of each kept column."""
    extra = [(name, KEPT_TYPES[kind]) for name, kind in kept.items()]
    extra += [(column, PROVENANCE[name]) for name, column in provenance_columns(kept).items()]
    return {
        "arcs": ARCS,
        "sentences": SENTENCES,
        "entities": ENTITIES,
        "edges": EDGES,
        "rejects": REJECTS,
        "documents": pa.schema([*DOCUMENTS, *extra], _METADATA),
    }


def in_schema(columns: Mapping[str, pa.Array], schema: pa.Schema) -> pa.RecordBatch:
    """A column that is absent is null."""
    absent = pa.nulls(len(columns[schema.names[0]]))
    typed = [columns.get(field.name, absent).cast(field.type) for field in schema]
    return pa.RecordBatch.from_arrays(typed, schema=schema)


def columns_of(rows: pa.RecordBatch) -> dict[str, pa.Array]:
    return dict(zip(rows.schema.names, rows.columns, strict=True))
