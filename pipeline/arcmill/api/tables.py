"""A column of texts in, tables out, in the caller's own library."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from arcmill.api.document import Document, ModelOutput, keyed, whole_table
from arcmill.arrays import offsets_of
from arcmill.corpus.format.tables import (
    ARCS,
    NOUN_PHRASES,
    ParsedBatch,
    Table,
    tables,
)
from arcmill.errors import UsageError
from arcmill.languages.options import Expected
from arcmill.models.passages import Batch
from arcmill.models.prose import with_prose

_LIBRARIES = ("pandas", "polars", "pyarrow", "datasets")
_SLICE = 10_000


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
        parse: Callable[..., Iterator[Parsed]],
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
    def _parsed(self) -> list[Parsed]:
        return list(self._parse(_values(self._texts), at_once=True))

    @cached_property
    def _batches(self) -> list[ParsedBatch]:
        return self._keyed(with_prose)

    def _keyed(self, complete: Callable[[list[Batch]], Iterable[Batch]]) -> list[ParsedBatch]:
        ids = (
            None
            if self._ids is None
            else [v if v is None else str(v) for v in _values(self._ids, None)]
        )
        batches, done = list[ParsedBatch](), 0
        for texts, parts, _ in self._parsed:
            named = pa.array(ids[done : done + len(texts)], pa.string()) if ids else None
            for batch in (batch for part in parts for batch in complete(part.batches)):
                batches += (keyed(own, key, done, named) for key, own in batch.items())
            done += len(texts)
        return batches

    def _table(self, declared: Table) -> Any:
        # `arcs` is often all that is wanted, and has no use for `prose`.
        table = whole_table(declared, self._keyed(iter) if declared is ARCS else self._batches)
        if self._library == "polars":
            import polars as pl

            return pl.from_arrow(table)
        return table.to_pandas() if self._library == "pandas" else table


def _parsed_tables() -> dict[str, Table]:
    return {table.name: table for table in (*tables().values(), NOUN_PHRASES) if table.rows}


def documents_of(batches: Iterable[Parsed]) -> Iterator[Document]:
    done, unparsed = 0, ModelOutput(None, None, [], [])
    for texts, parts, expected in batches:
        found: dict[int, tuple[ModelOutput, range]] = {}
        for part in parts:
            documents = (own.info["document"] for batch in part.batches for own in batch.values())
            counts = sum(np.bincount(own.to_numpy(), minlength=len(texts)) for own in documents)
            edges = offsets_of(np.asarray(counts)).tolist()
            found |= {place: (part, range(*edges[place : place + 2])) for place in part.places}
        for place, text in enumerate(texts):
            done += 1
            part, own = found.get(place, (unparsed, range(0)))
            yield Document(text, done, expected, part, place, own)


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
