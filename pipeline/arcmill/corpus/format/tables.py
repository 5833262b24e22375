"""The tables of a corpus. Each is one `Table`, from which all handling of it follows.

A change that an older reader would misread needs a new format version.
"""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache, partial
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa

from arcmill.corpus.format.fact_tables import FACT_FIELDS, NOUN_PHRASE_FIELDS
from arcmill.errors import UsageError
from arcmill.inputs.records import KEPT_TYPES
from arcmill.plugins import installed
from arcmill.trees.graphs import read_deps
from arcmill.trees.sentences import Sentences
from arcmill.versions import CORPUS_FORMAT

if TYPE_CHECKING:
    from arcmill.facts.names import Names

Columns = dict[str, pa.Array]
Result = TypeVar("Result")

_METADATA = {"arcmill.format_version": str(CORPUS_FORMAT.version)}
_ENCODED = pa.dictionary(pa.int32(), pa.string())
_DOCUMENT = [("doc_key", pa.int64()), ("doc_id", pa.string())]
_SPAN = [("start_char", pa.int64()), ("end_char", pa.int64())]
_ORIGIN = [("source", pa.string()), ("position", pa.int64())]


@dataclass(frozen=True)
class ParsedBatch:
    """Sentences of one model, with their trees and keys."""

    trees: Sentences
    language: str | None = None
    # Whether enhanced graphs are wanted, and whether the trees came from CoNLL-U.
    enhanced: bool = False
    imported: bool = False
    _results: dict[Any, Any] = field(default_factory=dict, repr=False, compare=False)

    def cached(self, function: Callable[["ParsedBatch"], Result]) -> Result:
        """`function(self)`, computed once for all the tables that need it."""
        if function not in self._results:
            self._results[function] = function(self)
        result: Result = self._results[function]
        return result

    @property
    def names(self) -> "Names":
        return self.cached(_names)


class Added(NamedTuple):
    """A column that earlier parts lack, and what stands in for it: a value, or another column."""

    name: str
    value: bool | None = None
    copy_of: str | None = None

    @property
    def sql(self) -> str:
        return self.copy_of or ("NULL" if self.value is None else str(self.value).lower())


class Table(NamedTuple):
    name: str
    schema: pa.Schema
    # The columns of a batch's rows, in the order of its sentences, or None if it gives none. The
    # column `sentence_index` says which sentence each row belongs to, and stands for the keys.
    # The two tables whose rows come from records have no such function.
    rows: Callable[[ParsedBatch], Columns | None] | None = None
    # Whether `verify --repair` can make it again from the stored text.
    rebuildable: bool = False
    # Whether its rows follow from the stored trees. A corpus that lacks it can then compute it.
    derived: bool = False
    added: tuple[Added, ...] = ()

    @classmethod
    def of_sentences(
        cls,
        name: str,
        fields: Iterable[tuple[str, pa.DataType]],
        rows: Callable[[ParsedBatch], Columns | None],
        *,
        rebuildable: bool = True,
        derived: bool = True,
        added: tuple[Added, ...] = (),
    ) -> "Table":
        """A table whose columns are `doc_key`, `doc_id` and `sentence`, and then `fields`."""
        schema = pa.schema([*_DOCUMENT, ("sentence", pa.int32()), *fields], _METADATA)
        return cls(name, schema, rows, rebuildable, derived, added)

    def batch(self, parsed: ParsedBatch) -> pa.RecordBatch:
        """Its rows. Strings may be left as numbers into dictionaries, as Parquet stores them."""
        if not (columns := self.rows and self.rows(parsed)):
            return pa.RecordBatch.from_pylist([], self.schema)
        info, index = parsed.trees.info, columns["sentence_index"]
        columns = columns | {name: info[name].take(index) for name in ("doc_key", "sentence")}
        columns["doc_id"] = info["doc_id"].dictionary_encode().take(index)
        columns = self._with_added(columns)
        encoded = {name for name, column in columns.items() if pa.types.is_dictionary(column.type)}
        fields = (f.with_type(_ENCODED) if f.name in encoded else f for f in self.schema)
        return in_schema(columns, pa.schema(fields, self.schema.metadata))

    def completed(self, rows: pa.RecordBatch) -> pa.RecordBatch:
        """Stored rows, with the columns that were added since."""
        return in_schema(self._with_added(columns_of(rows)), self.schema)

    def _with_added(self, columns: Columns) -> Columns:
        size = len(columns["doc_key"])
        return {
            name: columns[copy_of] if copy_of else pa.repeat(value, size)
            for name, value, copy_of in self.added
            if name not in columns
        } | columns


def _fields(names: str, kind: pa.DataType) -> list[tuple[str, pa.DataType]]:
    return [(name, kind) for name in names.split()]


def _arcs(parsed: ParsedBatch) -> Columns:
    trees = parsed.trees
    sentence, heads = trees.sentence_of_word, trees.heads
    head_rows = pa.array(trees.offsets[sentence] + heads - 1, mask=heads == 0)
    columns = {
        **trees.words,
        "word": pa.array(trees.positions),
        "sentence_index": pa.array(sentence),
    }
    for name in ("form", "lemma", "upos"):
        columns[f"head_{name}"] = trees.words[name].take(head_rows)
    return columns


def _sentences(parsed: ParsedBatch) -> Columns:
    trees = parsed.trees
    index = pa.array(np.arange(len(trees)))
    language = pa.repeat(pa.scalar(parsed.language, pa.string()), len(trees))
    return {
        "language": language,
        **trees.info,
        "words": pa.array(trees.lengths),
        "sentence_index": index,
    }


def _entities(parsed: ParsedBatch) -> Columns | None:
    return columns_of(parsed.names.entities) if "entity" in parsed.trees.words else None


def _edges(parsed: ParsedBatch) -> Columns | None:
    trees = parsed.trees
    if not (parsed.enhanced or parsed.imported):
        return None
    if parsed.imported or "deps" in trees.words:
        edges = read_deps(trees, reattach=parsed.imported)
    else:
        from arcmill.trees.enhancing.rules import enhance

        edges = enhance(trees, parsed.language)
    return {
        "sentence_index": pa.array(trees.sentence_of_word[edges.rows]),
        "word": pa.array(trees.positions[edges.rows]),
        "head": pa.array(edges.heads),
        "deprel": edges.deprels,
    }


def _names(parsed: ParsedBatch) -> "Names":
    from arcmill.facts.names import find_names

    return find_names(parsed.trees, parsed.language)


def _facts(parsed: ParsedBatch) -> dict[str, Columns]:
    from arcmill.facts.rows import extract

    return extract(parsed.trees, parsed.language, parsed.names)._asdict()


def _extracted(table: str, parsed: ParsedBatch) -> Columns:
    return parsed.cached(_facts)[table]


def _noun_phrases(parsed: ParsedBatch) -> Columns:
    from arcmill.facts.rows import noun_phrases

    return noun_phrases(parsed.trees, parsed.names)


ARCS = Table.of_sentences(
    "arcs",
    [
        ("word", pa.int32()),
        *_fields("form lemma upos xpos feats", pa.string()),
        ("head", pa.int32()),
        *_fields("deprel head_form head_lemma head_upos", pa.string()),
        *_SPAN,
        ("token", pa.string()),
        ("confidence", pa.float32()),
        ("repaired", pa.bool_()),
    ],
    _arcs,
    derived=False,
)
SENTENCES = Table.of_sentences(
    "sentences",
    [
        *_SPAN,
        ("text", pa.string()),
        ("words", pa.int32()),
        ("split", pa.bool_()),
        ("tree", pa.string()),
        ("prose", pa.bool_()),
        ("language", pa.string()),
    ],
    _sentences,
    rebuildable=False,
    derived=False,
    added=(Added("prose", True), Added("language")),
)
ENTITIES = Table.of_sentences(
    "entities",
    [
        *_fields("first_word last_word head_word", pa.int32()),
        *_SPAN,
        *_fields("text label name", pa.string()),
    ],
    _entities,
    derived=False,
    added=(Added("name", copy_of="text"),),
)
EDGES = Table.of_sentences(
    "edges", [*_fields("word head", pa.int32()), ("deprel", pa.string())], _edges, derived=False
)
FACTS, ARGUMENTS, QUOTATIONS = _FACT_TABLES = [
    Table.of_sentences(name, fields, partial(_extracted, name))
    for name, fields in FACT_FIELDS.items()
]
# The API computes it, and a corpus has a view in its place.
NOUN_PHRASES = Table.of_sentences("noun_phrases", NOUN_PHRASE_FIELDS, _noun_phrases)
REJECTS = Table("rejects", pa.schema([*_ORIGIN, *_fields("reason detail", pa.string())], _METADATA))
_COUNTS = [("sentences", pa.int32()), ("words", pa.int64())]
# Without its kept columns and those of `PROVENANCE`.
DOCUMENTS = Table(
    "documents", pa.schema([*_DOCUMENT, *_ORIGIN, *_COUNTS, ("model", pa.string())], _METADATA)
)


@cache
def tables() -> dict[str, Table]:
    """In the order in which a bundle's parts appear. They are removed in the opposite order."""
    plugins = map(resolve_name, installed("arcmill.tables").values())
    every = (ARCS, SENTENCES, ENTITIES, EDGES, *_FACT_TABLES, *plugins, REJECTS, DOCUMENTS)
    return {table.name: table for table in every}


def chosen_tables(names: Collection[str] = ()) -> tuple[str, ...]:
    """The tables that a corpus writes when these are asked for; with none, all."""
    if unknown := [name for name in names if name not in tables()]:
        raise UsageError(f"there is no table '{unknown[0]}', only {', '.join(tables())}")
    optional = {ENTITIES.name, *(name for name, table in tables().items() if table.derived)}
    return tuple(name for name in tables() if not names or name in names or name not in optional)


def added_columns() -> tuple[str, ...]:
    return tuple(f"{name}.{each.name}" for name, table in tables().items() for each in table.added)


def keyed_tables() -> list[str]:
    """Those whose rows belong to documents."""
    return [name for name, table in tables().items() if "doc_key" in table.schema.names]


def table_schemas(kept: Mapping[str, str]) -> dict[str, pa.Schema]:
    """Each table's schema, given the type name of each kept column."""
    extra = [(name, KEPT_TYPES[kind]) for name, kind in kept.items()]
    extra += [(column, PROVENANCE[name]) for name, column in provenance_columns(kept).items()]
    documents = pa.schema([*DOCUMENTS.schema, *extra], _METADATA)
    return {name: table.schema for name, table in tables().items()} | {"documents": documents}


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


def in_schema(columns: Mapping[str, pa.Array], schema: pa.Schema) -> pa.RecordBatch:
    """A column that is absent is null."""
    absent = pa.nulls(len(columns[schema.names[0]]))
    typed = [columns.get(f.name, absent).cast(f.type) for f in schema]
    return pa.RecordBatch.from_arrays(typed, schema=schema)


def columns_of(rows: pa.RecordBatch) -> Columns:
    return dict(zip(rows.schema.names, rows.columns, strict=True))
