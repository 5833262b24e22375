"""The user's SQL and the ready queries of `sql/queries`, with bound parameters."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import duckdb

from arcmill.analytics.database.connection import SQL, Connection, Relation, quote_name
from arcmill.analytics.database.windows import fill_by_windows
from arcmill.errors import UsageError

# A ready query's opening comment lists its parameters, one on each indented line.
_PARAMETER = re.compile(r"^--   (\w+) +(.*)$", re.MULTILINE)
_VARIABLE = re.compile(r"getvariable\(\s*'([^']+)'\s*\)", re.IGNORECASE)
# The views read this one, so every query has it.
_ALL_TEXT = "all_text"
# A ready query's view of this name builds lists or recurses, and DuckDB cannot spill those.
_BY_DOCUMENT = "by_document"
_SILENT = {
    getattr(duckdb.StatementType, name) for name in ("COPY", "CREATE", "DROP", "INSERT", "SET")
}


@dataclass(frozen=True)
class ReadyQuery:
    name: str
    text: str

    @property
    def summary(self) -> str:
        return self.text.partition("\n")[0].removeprefix("-- ")

    @property
    def parameters(self) -> dict[str, str]:
        """What each parameter means."""
        return dict(_PARAMETER.findall(self.text))

    @property
    def terminal_top(self) -> int | None:
        """The `top` that gives a terminal the first rows of every group, if it has groups."""
        found = re.search(r"(\d+) on a terminal", self.parameters.get("top", ""))
        return int(found[1]) if found else None

    def for_terminal(self, rows: Relation) -> Relation:
        """Only the columns that its opening comment names for a terminal, if it names any."""
        found = re.search(r"^-- A terminal shows: (.+)", self.text, re.MULTILINE)
        return rows.select(found[1]) if found else rows


def ready_queries() -> dict[str, ReadyQuery]:
    names = sorted(file.name.removesuffix(".sql") for file in (SQL / "queries").iterdir())
    return {
        name: ReadyQuery(name, (SQL / "queries" / f"{name}.sql").read_text("utf-8"))
        for name in names
    }


def run_query(connection: Connection, query: str, parameters: Mapping[str, Any]) -> Relation | None:
    """The rows of the last statement, if it gives any.

    `query` is SQL or the name of a ready query. A parameter is read as `$name` or as
    `getvariable('name')`.
    """
    if is_ready := re.fullmatch(r"[\w-]+", query):
        query = _ready_text(query, parameters)
    statements = connection.extract_statements(query)
    if not statements:
        raise UsageError("the query is empty")
    placeholders = set().union(*(statement.named_parameters for statement in statements))
    variables = set(_VARIABLE.findall(query)) - {"corpus"} | {_ALL_TEXT}
    if missing := placeholders - parameters.keys():
        raise UsageError(f"the query needs a value for the parameter '{min(missing)}'")
    if unused := parameters.keys() - placeholders - variables:
        raise UsageError(f"the query has no parameter '{min(unused)}'")
    for name in variables & parameters.keys():
        connection.execute(f"SET VARIABLE {quote_name(name)} = ?", [parameters[name]])
    for statement in statements:
        values = {name: parameters[name] for name in statement.named_parameters}
        rows = connection.sql(statement.query, params=values or None)
        if is_ready and f"VIEW {_BY_DOCUMENT} " in statement.query:
            fill_by_windows(connection, _BY_DOCUMENT)
    return None if statements[-1].type in _SILENT else rows


def _ready_text(name: str, given: Mapping[str, Any]) -> str:
    queries = ready_queries()
    if name not in queries:
        raise UsageError(f"'{name}' is neither SQL nor a ready query: {', '.join(queries)}")
    parameters = queries[name].parameters
    if unknown := given.keys() - parameters.keys():
        raise UsageError(f"{name} has no parameter '{min(unknown)}', only {', '.join(parameters)}")
    for parameter, meaning in parameters.items():
        if meaning.endswith("(required)") and parameter not in given:
            raise UsageError(f"{name} needs the parameter '{parameter}': {meaning}")
    return queries[name].text
