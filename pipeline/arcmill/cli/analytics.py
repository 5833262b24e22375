"""Commands that read a corpus: sql, search, export, show and report."""

from collections.abc import Callable
from typing import Annotated, Literal, get_args

import typer

from arcmill.cli import pictures, search
from arcmill.cli.results import (
    PAGE,
    AsJson,
    Directory,
    Out,
    check_ending,
    choose_format,
    tell_left_out,
)
from arcmill.errors import UsageError

app = typer.Typer()
app.add_typer(search.app)
app.add_typer(pictures.app)

RowFormat = Literal["table", "csv", "raw-csv", "json", "jsonl", "parquet"]


@app.command()
def sql(
    directory: Directory,
    query: Annotated[
        str | None,
        typer.Argument(help="SQL, a .sql file or a ready query. Left out, they are listed."),
    ] = None,
    params: Annotated[
        list[str] | None,
        typer.Option("--param", "-p", metavar="NAME=VALUE", help="A value for $NAME. Repeatable."),
    ] = None,
    limit: Annotated[
        int | None, typer.Option(min=0, help=f"At most this many rows; {PAGE} on a terminal.")
    ] = None,
    format_name: Annotated[
        RowFormat | None,
        typer.Option("--format", help="csv is safe in a spreadsheet; raw-csv is exact."),
    ] = None,
    out: Out = None,
    as_json: AsJson = False,
) -> None:
    """Query the tables and their views with DuckDB."""
    from arcmill.analytics.database.connection import connect, explained, restarting
    from arcmill.analytics.database.formats import begin_rows, first_rows
    from arcmill.analytics.database.queries import ready_queries, run_query
    from arcmill.analytics.output import is_terminal
    from arcmill.corpus.format.folder import open_folder
    from arcmill.trees.files import read_text

    corpus = open_folder(directory)
    if query is None:
        for name, ready in ready_queries().items():
            print(f"{name}: {ready.summary}")
            for parameter, meaning in ready.parameters.items():
                print(f"    {parameter:<11}{meaning}")
        return
    parameters = {}
    for setting in params or []:
        name, equals, value = setting.partition("=")
        if not (name and equals):
            raise UsageError(f"--param: '{setting}' is not NAME=VALUE")
        parameters[name] = value
    if query.lower().endswith(".sql") and "\n" not in query:
        query = read_text(query)
    chosen = choose_format("json" if as_json else format_name, out, get_args(RowFormat))

    named = ready_queries().get(query)
    paged = is_terminal(out) and limit is None and not (named and "top" in parameters)

    def begin() -> tuple[Callable[[], None], int] | None:
        connection, left_out = connect(corpus), 0
        if (rows := run_query(connection, query, parameters)) is None:
            return None
        if limit is not None:
            rows = rows.limit(limit)
        elif paged and named and (top := named.terminal_top):
            total = len(rows)
            tops = run_query(connection, query, {**parameters, "top": top})
            assert tops is not None
            rows, _ = first_rows(connection, tops, total)
            left_out = total - len(rows)
        elif paged:
            rows, left_out = first_rows(connection, rows, PAGE)
        return begin_rows([rows], chosen, out), left_out

    with explained(corpus):
        if begun := restarting(corpus, begin):
            write, left_out = begun
            write()
            tell_left_out(left_out, "Rows")


@app.command()
def export(
    directory: Directory,
    out: Annotated[str | None, typer.Option(metavar="FILE", help="Write here instead.")] = None,
    least_confident: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Only N varied sentences that are worth correcting."),
    ] = None,
) -> None:
    """Print a corpus as CoNLL-U, in input order."""
    from arcmill.analytics.export import export_conllu
    from arcmill.analytics.output import write_text
    from arcmill.corpus.format.folder import open_folder

    check_ending(out, "conllu")
    corpus = open_folder(directory)
    if least_confident:
        from arcmill.analytics.least_confident import least_confident_conllu

        write_text(least_confident_conllu(corpus, least_confident), out)
    else:
        write_text(export_conllu(corpus), out)
