"""A column of texts in, tables out, in the caller's own library."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from itertools import pairwise, starmap
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from arcmill.api.document import Document
from arcmill.corpus.format.tables import (
    ARCS,
    NOUN_PHRASES,
    SENTENCES,
    ParsedBatch,
    Table,
    tables,
)
from arcmill.errors import UsageError
from arcmill.languages.options import Expected
from arcmill.models.passages import Batch, in_order
from arcmill.trees.sentences import Sentences

_LIBRARIES = ("pandas", "polars", "pyarrow", "datasets")
_SLICE = 10_000
_NO_TREES = Sentences(
    np.zeros(1, np.int64),
    *(
        {field.name: pa.array([], field.type) for field in table.schema}
        for table in (ARCS, SENTENCES)
    ),
)


class ModelOutput(NamedTuple):
    """The texts of a batch that have one main model."""

    model: str
    language: str | None
    # The places of its texts. They count from 0, as the column `document` does.
    places: list[int]
    batches: list[Batch]


class Parsed(NamedTuple):
    texts: list[str]
    parts: list[ModelOutput]
    # What their languages were detected with.
    expected: Expected


def library_of(source: object) -> str | None:
    """The library whose column or frame this is."""
    homes = (kind.__module__.partition(".")[0] for kind in type(source).__mro__)
    return next((home for home in homes if home in _LIBRARIES), None)


class ParsedTables:
    """The tables of a column of texts. The first one that is asked for parses them all.

    `doc_key` is a text's place, from 1. As an iterator, this gives each text's `Document`.
    """

    def __init__(
        self,
        source: Any,
        text: str | None,
        id: str | None,
        parse: Callable[[Iterable[Any]], Iterator[Parsed]],
    ) -> None:
        self._library, self._parse = library_of(source), parse
        names = getattr(source, "column_names", getattr(source, "columns", None))
        if isinstance(names, Mapping):
            raise UsageError(f"choose one of the splits {', '.join(names)}")
        if names is None and (text or id):
            raise UsageError("text= and id= name columns of a frame, and this is one column")
        self._texts = source if names is None else _column(source, names, text or "text", "text")
        self._ids = _column(source, names, id, "id") if id else None

    def __iter__(self) -> "ParsedTables":
        return self

    def __next__(self) -> Document:
        return next(self._documents)

    def __repr__(self) -> str:
        return f"<arcmill.ParsedTables: {', '.join(_parsed_tables())}>"

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *_parsed_tables()]

    def __getattr__(self, name: str) -> Any:
        """A table, such as `arcs`, `sentences`, `entities` or `edges`."""
        if name not in _parsed_tables():
            raise AttributeError(f"'ParsedTables' object has no attribute '{name}'")
        setattr(self, name, found := self._table(_parsed_tables()[name]))
        return found

    @cached_property
    def _documents(self) -> Iterator[Document]:
        return documents_of(self._parse(_values(self._texts)))

    @cached_property
    def _batches(self) -> list[ParsedBatch]:
        ids = (
            None
            if self._ids is None
            else [v if v is None else str(v) for v in _values(self._ids, None)]
        )
        batches, done = list[ParsedBatch](), 0
        for texts, parts, _ in self._parse(_values(self._texts)):
            named = pa.array(ids[done : done + len(texts)], pa.string()) if ids else None
            for batch in (batch for part in parts for batch in part.batches):
                for key, own in batch.items():
                    parsed = ParsedBatch(_keyed(own, done, named), key or None, "deps" in own.words)
                    batches += [parsed] * bool(len(own))
            done += len(texts)
        return batches

    def _table(self, declared: Table) -> Any:
        wanted = (b for b in self._batches if b.trees.word_count or declared is SENTENCES)
        batches = [declared.batch(own).cast(declared.schema) for own in wanted]
        table = pa.Table.from_batches(batches, declared.schema)
        # Each model's rows come together.
        if (np.diff(table["doc_key"].to_numpy() << 32 | table["sentence"].to_numpy()) < 0).any():
            table = table.sort_by([("doc_key", "ascending"), ("sentence", "ascending")])
        if self._library == "polars":
            import polars as pl

            return pl.from_arrow(table)
        return table.to_pandas() if self._library == "pandas" else table


def _parsed_tables() -> dict[str, Table]:
    return {table.name: table for table in (*tables().values(), NOUN_PHRASES) if table.rows}


def _keyed(trees: Sentences, done: int, ids: pa.Array | None) -> Sentences:
    own = trees.info["document"].to_numpy()
    keys = pa.array(own + done + 1, pa.int64())
    named = keys if ids is None else ids.take(own)
    return trees.with_info(doc_key=keys, doc_id=named.cast(pa.string()))


def documents_of(batches: Iterable[Parsed]) -> Iterator[Document]:
    done = 0
    for texts, parts, expected in batches:
        found = {}
        for model, language, places, own_batches in parts:
            batch = ParsedBatch(trees := in_order(*own_batches), language)
            edges = np.searchsorted(trees.info["document"], [*places, len(texts)])
            for place, own in zip(places, starmap(range, pairwise(edges)), strict=True):
                found[place] = model, batch, own
        for place, text in enumerate(texts):
            done += 1
            yield Document(
                text, done, expected, *found.get(place, (None, ParsedBatch(_NO_TREES), range(0)))
            )


def _column(frame: Any, names: Any, name: str, argument: str) -> Any:
    if name not in list(names):
        known = ", ".join(map(str, names))
        raise UsageError(f"the frame has no column '{name}': pass {argument}= one of {known}")
    return frame[name]


def _values(column: Any, missing: str | None = "") -> Iterator[Any]:
    """As Python's own values. A missing text is an empty one, so each row keeps its place."""
    library = library_of(column)
    if library == "pandas":
        values = (None if gone else v for v, gone in zip(column, column.isna(), strict=True))
    elif library in ("pyarrow", "polars"):
        slices = (column[start : start + _SLICE] for start in range(0, len(column), _SLICE))
        convert = "to_pylist" if library == "pyarrow" else "to_list"
        values = (value for part in slices for value in getattr(part, convert)())
    else:
        values = column
    return (missing if value is None else value for value in values)
