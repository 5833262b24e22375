"""A parsed corpus, opened for reading."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from arcmill.analytics.database.aliases import apply_aliases
from arcmill.analytics.database.connection import Connection, connect, explained, restarting
from arcmill.analytics.database.queries import run_query
from arcmill.analytics.database.reading import all_sentences
from arcmill.analytics.search.concordance import Sort, View
from arcmill.analytics.search.fields import connect_for
from arcmill.analytics.search.matches import Match, Search
from arcmill.analytics.sentence import Sentence, unpack
from arcmill.corpus.format.folder import CorpusFolder, open_folder
from arcmill.corpus.format.tables import tables
from arcmill.errors import UsageError, require_extra

if TYPE_CHECKING:
    import dask.dataframe
    import pyarrow.dataset

    from arcmill.corpus.changes import Changes


def open_corpus(location: str | os.PathLike[str]) -> "Corpus":
    """The corpus that `arcmill parse` or `arcmill import` wrote to a folder or fsspec URL."""
    return Corpus(open_folder(location))


class Corpus:
    """Made by `open_corpus`. It holds no rows: each call reads the tables as they are then."""

    def __init__(self, stored: CorpusFolder) -> None:
        self._stored = stored

    def __repr__(self) -> str:
        return f"<arcmill.Corpus {self._stored.storage.url}>"

    def to_arrow(self, table: str = "arcs") -> "pyarrow.dataset.Dataset":
        """One table as a lazy Arrow dataset. Its `to_table` reads it."""
        from pyarrow.dataset import dataset

        if table not in tables():
            raise UsageError(f"there is no table '{table}', only {', '.join(tables())}")
        storage, snapshot = self._stored.storage, self._stored.snapshot()
        if snapshot.must_compute(table):
            return dataset(self._stored.computed(snapshot, table, snapshot.bundles).read_all())
        return dataset(
            snapshot.files(table),
            snapshot.schema(table),
            format="parquet",
            filesystem=None if storage.local else storage.fs,
        )

    def to_dask(self, table: str = "arcs") -> "dask.dataframe.DataFrame":
        """One table as a Dask DataFrame, a partition for each part."""
        require_extra("pandas", "dataframe")
        from dask.dataframe import from_map

        # Not `read_parquet`, which takes a path for a glob and `year=2024/` for a column.
        dataset = self.to_arrow(table)
        parts = list(dataset.get_fragments()) or [dataset]
        empty = _read_part(dataset.head(0))
        frame: dask.dataframe.DataFrame = from_map(_read_part, parts, meta=empty)
        return frame

    def to_duckdb(self, *, aliases: str | os.PathLike[str] | None = None) -> Connection:
        """A new DuckDB connection with the tables, and every view and macro over them.

        `aliases` is a CSV file with the columns `alias` and `name`, which joins names.
        """
        return apply_aliases(connect(self._stored), aliases)

    def sql(self, query: str, /, **parameters: Any) -> pa.Table:
        """The rows of SQL, in which `$name` is a parameter, or of a ready query given by name.

        `aliases=` is as for `to_duckdb`, unless the query has a parameter of that name.
        """
        own = re.search(r"\$aliases\b|getvariable\(\s*'aliases'", query, re.IGNORECASE)
        aliases = None if own else parameters.pop("aliases", None)

        def read() -> pa.Table:
            with connect_for(self._stored, query, parameters) as connection:
                rows = run_query(apply_aliases(connection, aliases), query, parameters)
                return pa.table({}) if rows is None else rows.to_arrow_table()

        return restarting(self._stored, read)

    def changes(self, since: int | None = None) -> "Changes":
        """The documents that came and went after the change `since`; by default, in the latest."""
        from arcmill.corpus.changes import read_changes

        return read_changes(self._stored, since)

    def search(
        self,
        pattern: str,
        limit: int | None = None,
        *,
        filters: Mapping[str, Any] | None = None,
        sort: Sort | None = None,
        sample: int | None = None,
        seed: int = 0,
        offset: int = 0,
    ) -> Iterator[Match]:
        """The matches of words, CQL or a Grew pattern, lazily and by default in input order.

        `filters` gives the value, or a list of the values, that each key must have.
        """
        return self._search(pattern, (), filters).matches(View(sort, sample, seed, offset, limit))

    def concordance(
        self,
        pattern: str,
        limit: int | None = None,
        *,
        filters: Mapping[str, Any] | None = None,
        sort: Sort | None = None,
        sample: int | None = None,
        seed: int = 0,
        offset: int = 0,
        context: int = 12,
    ) -> pa.Table:
        """A row for each match, with `left`, `match`, `right` and the kept fields."""
        view = View(sort, sample, seed, offset, limit, context)
        return self._search(pattern, (), filters).page(view)

    def count(self, pattern: str, *, filters: Mapping[str, Any] | None = None) -> int:
        """The number of matches."""
        return self._search(pattern, (), filters).count()

    def count_by(
        self, pattern: str, *keys: str, filters: Mapping[str, Any] | None = None
    ) -> pa.Table:
        """Counts and rates by keys such as `O.lemma`, `party` or `date:month`."""
        with explained():
            return self._search(pattern, keys, filters).counts().to_arrow_table()

    def _search(
        self, pattern: str, by: tuple[str, ...], filters: Mapping[str, Any] | None
    ) -> Search:
        pairs = []
        for key, given in (filters or {}).items():
            several = isinstance(given, Iterable) and not isinstance(given, str)
            if not (values := list(given) if several else [given]):
                raise UsageError(f"the filter on {key} has no value")
            pairs += [(key, "" if value is None else str(value)) for value in values]
        return Search(self._stored, pattern, by, pairs)

    def sentences(self) -> Iterator[Sentence]:
        """Every sentence, lazily and in input order."""
        for batch in all_sentences(self._stored):
            yield from unpack(batch)


def _read_part(part: Any, columns: list[str] | None = None) -> Any:
    """Dask passes the `columns` that a computation needs."""
    import pandas as pd

    rows = part if isinstance(part, pa.Table) else part.to_table(columns=columns)
    # With numpy's types, a column's type would depend on whether its part has a null.
    return rows.to_pandas(types_mapper=pd.ArrowDtype)
