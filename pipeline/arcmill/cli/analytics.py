"""Commands that read a corpus: sql, search, export, show and report."""

from collections.abc import Callable
from typing import Annotated, Literal, get_args

import typer

from arcmill.cli import pictures, search
from arcmill.cli.results import AsJson, Directory, Out, choose_format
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
    format_name: Annotated[
        RowFormat | None,
        typer.Option("--format", help="csv is safe in a spreadsheet; raw-csv is exact."),
    ] = None,
    out: Out = None,
    as_json: AsJson = False,
) -> None:
    """Query the tables and their views with DuckDB."""
    from arcmill.analytics.database.connection import connect, explained, restarting
    from arcmill.analytics.database.formats import begin_rows
    from arcmill.analytics.database.queries import ready_queries, run_query
    from arcmill.corpus.tables.folder import open_folder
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

    def begin() -> Callable[[], None] | None:
        rows = run_query(connect(corpus), query, parameters)
        return None if rows is None else begin_rows([rows], chosen, out)

    with explained(corpus):
        if write := restarting(corpus, begin):
            write()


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
    from arcmill.corpus.tables.folder import open_folder

    corpus = open_folder(directory)
    if least_confident:
        from arcmill.analytics.least_confident import least_confident_conllu

        write_text(least_confident_conllu(corpus, least_confident), out)
    else:
        write_text(export_conllu(corpus), out)
