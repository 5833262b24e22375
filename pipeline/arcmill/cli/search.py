"""`arcmill search`."""

from typing import TYPE_CHECKING, Annotated, Literal, get_args

import typer

from arcmill.cli.results import (
    PAGE,
    AsJson,
    Directory,
    Out,
    check_ending,
    choose_format,
    tell_left_out,
)

if TYPE_CHECKING:
    from arcmill.analytics.search.matches import Search

app = typer.Typer()

Format = Literal["text", "conllu", "html", "table", "csv", "raw-csv", "json", "jsonl", "parquet"]
_COUNT_FORMATS = tuple(name for name in get_args(Format) if name not in ("conllu", "html"))


@app.command()
def search(
    directory: Directory,
    pattern: Annotated[
        str, typer.Argument(help="Such as 'pattern { V [upos=VERB]; V -[obj]-> O }'.")
    ],
    count: Annotated[bool, typer.Option("--count", help="Print the number of matches.")] = False,
    by: Annotated[
        list[str] | None,
        typer.Option(
            "--by",
            "--group-by",
            metavar="KEY",
            help="Count by a node's field, as in O.lemma, or by a document's. Repeatable.",
        ),
    ] = None,
    limit: Annotated[
        int | None,
        typer.Option(min=0, help=f"At most this many matches or groups; {PAGE} on a terminal."),
    ] = None,
    context: Annotated[int, typer.Option(min=0, help="Words shown on each side.")] = 12,
    sql: Annotated[bool, typer.Option("--sql", help="Print the SQL and run nothing.")] = False,
    format_name: Annotated[
        Format | None, typer.Option("--format", help="text is a concordance; html draws the trees.")
    ] = None,
    out: Out = None,
    as_json: AsJson = False,
) -> None:
    """Find the trees that match a pattern in Grew's syntax."""
    from arcmill.analytics.database.connection import explained
    from arcmill.analytics.database.formats import write_rows
    from arcmill.analytics.output import is_terminal, write_text
    from arcmill.analytics.search.matches import Search
    from arcmill.corpus.format.folder import open_folder

    counting = count or bool(by)
    formats = _COUNT_FORMATS if counting else get_args(Format)
    if sql:
        check_ending(out, "sql")
    chosen = "sql" if sql else choose_format("json" if as_json else format_name, out, formats)
    paged = is_terminal(out) and limit is None
    found = Search(open_folder(directory), pattern, by or ())
    with explained():
        if sql:
            query = found.compiled.counts_sql if counting else found.compiled.matches_sql
            write_text([query, "\n"], out)
        elif count and not by and chosen in ("text", "json"):
            total = found.count()
            write_text([f"{total}\n" if chosen == "text" else f'{{"count": {total}}}\n'], out)
        elif counting:
            groups, left_out = found.first_counts(PAGE) if paged else (found.counts(), 0)
            groups = groups if limit is None else groups.limit(limit)
            write_rows([groups], "table" if chosen == "text" else chosen, out)
            tell_left_out(left_out, "Groups")
        else:
            _write_matches(found, chosen, PAGE if paged else limit, context, out)
            tell_left_out(found.count() - PAGE if paged else 0, "Matches")


def _write_matches(
    found: "Search", format_name: str, limit: int | None, context: int, out: str | None
) -> None:
    import os

    from arcmill.analytics.database.formats import write_rows
    from arcmill.analytics.draw.terminal import concordance_line
    from arcmill.analytics.output import is_terminal, write_text

    if format_name == "text":
        colour = is_terminal(out) and not os.environ.get("NO_COLOR")
        lines = (
            concordance_line(m.sentence, m.nodes, context, colour) for m in found.matches(limit)
        )
        write_text(lines, out, styled=True)
    elif format_name == "conllu":
        write_text(found.conllu(limit), out)
    elif format_name == "html":
        from arcmill.analytics.pages.render import search_page

        write_text(search_page(found, limit), out)
    else:
        write_rows(found.pages(limit), format_name, out)
