"""What the pages share: a connection with limits, the filters, and the way to the same rows."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from arcmill.analytics.database.aliases import apply_aliases
from arcmill.analytics.database.connection import Connection, Relation, Subset, connect, quote_name
from arcmill.analytics.database.queries import run_query
from arcmill.analytics.database.subsets import of_keys
from arcmill.analytics.search.fields import (
    Key,
    filtered,
    grouped,
    part_of_corpus,
    pointing_into,
    read_key,
)
from arcmill.corpus.format.folder import CorpusFolder, CorpusSnapshot
from arcmill.errors import UsageError
from arcmill.explorer.address import Address, command_line, render
from arcmill.storage.urls import without_password

Filters = list[tuple[str, str]]
Rows = list[dict[str, Any]]
Result = TypeVar("Result")

# A field with more values than this is typed, not chosen from a list.
_CHOICES = 60
_MOST_PERIODS = 30
_DAYS = {"decade": 3653, "year": 365, "quarter": 91, "month": 30, "week": 7, "day": 1}
_TIME = re.compile("time|date|utc|created|published", re.IGNORECASE)


class NotFound(UsageError):
    pass


@dataclass
class Served:
    """What a worker keeps between requests."""

    location: str
    aliases: str | None
    query_mb: int
    # A folder that all workers share, and that goes with the server.
    scratch: Path | None = None
    snapshot: CorpusSnapshot | None = None
    known: dict[str, Any] = field(default_factory=dict)


class Facet(NamedTuple):
    name: str
    # The commonest, in order, and whether there are no others.
    values: list[str]
    complete: bool
    # For a field of years or dates: its keys from coarse to fine, and the one that suits its span.
    periods: list[str]
    period: str | None


class Export(NamedTuple):
    """A view's rows: their CSV, and the command that prints them."""

    url: Address
    command: str


class Statement(NamedTuple):
    """What `arcmill sql` would be given. The SQL is always the explorer's own."""

    query: str
    parameters: Mapping[str, Any] = {}
    filters: Iterable[tuple[str, str]] = ()


class BasePage:
    """One request. Each part is begun again by itself if a writer replaces its files."""

    # The files of `sql/views` that its statements need.
    views: tuple[str, ...] = ("aliases",)
    # The state of the corpus that the latest connection shows.
    shown: CorpusSnapshot

    def __init__(self, served: Served, corpus: CorpusFolder, at: Address) -> None:
        self.served, self.corpus, self.at = served, corpus, at
        self._connections: list[Connection] = []

    def form(self) -> str:
        return ""

    def parts(self) -> list[Callable[[], str]]:
        return [self.results]

    def results(self) -> str:
        raise NotImplementedError

    def statement(self) -> Statement:
        raise NotImplementedError

    def download(self) -> Iterable[Relation]:
        return [self.run(self.statement())]

    def connect(
        self, *views: str, filters: Iterable[tuple[str, str]] = (), keys: list[int] | None = None
    ) -> Connection:
        """It sees what passes the filters, or the documents with these keys."""

        def choose(connection: Connection, snapshot: CorpusSnapshot) -> Subset:
            self._connections.append(connection)
            self.shown = snapshot
            # Each thread needs memory of its own, however many cores there are.
            [(cores,)] = connection.sql("SELECT current_setting('threads')").fetchall()
            threads = max(min(cores, self.served.query_mb // 150), 1)
            connection.execute(
                f"SET memory_limit = '{self.served.query_mb}MB'; SET threads = {threads}"
            )
            if keys is not None:
                return of_keys(snapshot, keys)
            return filtered(self.corpus, list(filters), connection, snapshot)

        connection = connect(self.corpus, *views, choose=choose)
        return apply_aliases(connection, self.served.aliases)

    def close(self) -> None:
        while self._connections:
            self._connections.pop().close()

    def run(self, statement: Statement, connection: Connection | None = None) -> Relation:
        connection = connection or self.connect(*self.views, filters=statement.filters)
        rows = run_query(connection, statement.query, statement.parameters)
        assert rows is not None
        return rows

    def export(self, statement: Statement | None = None, **changes: Any) -> Export:
        query, parameters, filters = statement or self.statement()
        options = [part for name, value in parameters.items() for part in ("-p", f"{name}={value}")]
        options += ["--aliases", self.served.aliases] if self.served.aliases else []
        return self.exported("sql", " ".join(query.split()), options, filters, **changes)

    def exported(
        self,
        command: str,
        query: str,
        options: list[str],
        filters: Iterable[tuple[str, str]],
        **changes: Any,
    ) -> Export:
        options = [*options, *(part for k, v in filters for part in ("--filter", f"{k}={v}"))]
        options += ["--format", "csv"]
        given = [*options, "--", query] if query.startswith("-") else [query, *options]
        line = command_line([command, self.location, *given])
        return Export(self.at.but(page=None, format="csv", **changes), line)

    @property
    def location(self) -> str:
        return without_password(self.served.location)

    def render(self, template: str, /, **values: Any) -> str:
        return render(template, at=self.at, view=self, direction=direction, **values)

    def remembered(self, name: str, find: Callable[[], Result]) -> Result:
        """What `find` gives, kept until the corpus changes."""
        if (snapshot := self.corpus.snapshot()) != self.served.snapshot:
            self.served.snapshot, self.served.known = snapshot, {}
        if name not in self.served.known:
            self.served.known[name] = find()
        found: Result = self.served.known[name]
        return found

    def filters(self, prefix: str = "in") -> Filters:
        """From `in.KEY=VALUE`. An empty field means any value, so none is `in-none=KEY`."""
        pairs = [
            (key.removeprefix(f"{prefix}."), value)
            for key, value in self.at.pairs
            if key.startswith(f"{prefix}.") and value
        ]
        return pairs + [(key, "") for key in self.at.every(f"{prefix}-none")]

    def to(self, address: Address, filters: Filters, prefix: str = "in") -> Address:
        """The first page of `address`, with these filters in place of its own."""
        own = (f"{prefix}.", f"{prefix}-none")
        pairs = [pair for pair in address.but(page=None).pairs if not pair[0].startswith(own)]
        pairs += [(f"{prefix}.{k}", v) if v else (f"{prefix}-none", k) for k, v in filters]
        return Address(address.page, tuple(pairs))

    def within(self, address: Address, key: str, value: object) -> Address:
        """`address` with the present filters, and only this value of `key`."""
        others = [pair for pair in self.filters() if pair[0] != key]
        return self.to(address, [*others, (key, "" if value is None else str(value))])

    def without(self, pair: tuple[str, str], prefix: str) -> Address:
        return self.to(self.at, [other for other in self.filters(prefix) if other != pair], prefix)

    @cached_property
    def fields(self) -> list[Facet]:
        """The language and the kept fields."""
        return self.remembered("fields", self._fields)

    def _fields(self) -> list[Facet]:
        connection = self.connect(*BasePage.views)
        return [
            self._field(connection, name) for name in dict.fromkeys(["language", *self.corpus.kept])
        ]

    def _field(self, connection: Connection, name: str) -> Facet:
        key = self.key(name)
        connection.execute(f"""
            CREATE OR REPLACE TABLE counted AS SELECT {grouped(key)} AS value, count(*) AS count
            {part_of_corpus([key], [])[0]} GROUP BY 1
        """)
        found = connection.sql(f"""
            SELECT value::VARCHAR FROM (
                FROM counted WHERE length(value::VARCHAR) <= 200
                ORDER BY count DESC, value LIMIT {_CHOICES}
            ) c ORDER BY c.value
        """).fetchall()
        [(distinct,)] = connection.sql("SELECT count(value) FROM counted").fetchall()
        periods = self._periods(connection, key) if key.may_have_order else {}
        fitting = [period for period, count in periods.items() if count <= _MOST_PERIODS]
        period = fitting[-1] if fitting else next(iter(periods), None)
        return Facet(name, [v for (v,) in found], distinct == len(found), list(periods), period)

    def _periods(self, connection: Connection, key: Key) -> dict[str, float]:
        """If most of a field's values are years or dates: its bins, and how many it spans."""
        name = key.name
        year, day = (self.key(f"{name}:{size}").value.sql for size in ("year", "day"))
        [(values, years, days, span_of_years, span_of_days)] = connection.sql(f"""
            SELECT count(*), count(year), count(day), max(year) - min(year), max(day) - min(day)
            FROM (
                SELECT if({year} BETWEEN 1000 AND 2100, {year}, NULL) AS year, {day}::DATE AS day
                FROM (SELECT value AS {quote_name(name)} FROM counted WHERE value IS NOT NULL)
                documents
            )
        """).fetchall()
        # An id of ten digits could be seconds since 1970.
        if 2 * years <= values or (days and key.value.kind == "number" and not _TIME.search(name)):
            return {}
        if 2 * days <= values:
            return {f"{name}:decade": span_of_years / 10, name: span_of_years}
        return {f"{name}:{size}": span_of_days / length for size, length in _DAYS.items()}

    def key(self, name: str) -> Key:
        """A field of the documents, a bin of one, or the language."""
        with pointing_into(name, "--by", "year:decade"):
            return read_key(name, self.corpus.schema("documents"))


def records(rows: Relation) -> Rows:
    found: Rows = rows.to_arrow_table().to_pylist()
    return found


def direction(text: str | None) -> str:
    """That of most letters. A browser would go by the first, which may be of a foreign name."""
    kinds = list(map(unicodedata.bidirectional, (text or "")[:500]))
    return "rtl" if kinds.count("R") + kinds.count("AL") > kinds.count("L") else "ltr"
