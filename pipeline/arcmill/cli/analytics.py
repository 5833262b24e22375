"""Commands that read a corpus: sql, export, search, show and report."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Literal, get_args

import typer

from arcmill.cli.common import (
    PAGE,
    AsJson,
    Directory,
    Out,
    check_ending,
    choose_format,
    tell,
    tell_left_out,
)
from arcmill.errors import ArcmillError, UsageError

if TYPE_CHECKING:
    from arcmill.analytics.search.matches import Search, View

app = typer.Typer()

RowFormat = Literal["table", "csv", "raw-csv", "json", "jsonl", "parquet"]
SearchFormat = Literal[
    "text", "conllu", "html", "table", "csv", "raw-csv", "json", "jsonl", "parquet"
]
_COUNT_FORMATS = tuple(name for name in get_args(SearchFormat) if name not in ("conllu", "html"))
PictureFormat = Literal["text", "svg", "html"]
Filters = Annotated[
    list[str] | None,
    typer.Option(
        "--filter",
        metavar="KEY=VALUE",
        help="Only where a field or bin has this value, as in year:10=1990. Repeatable.",
    ),
]
Languages = Annotated[
    list[str] | None,
    typer.Option("--language", metavar="CODE", help="Only in this language. Repeatable."),
]


def _filters(settings: list[str] | None, languages: list[str] | None) -> list[tuple[str, str]]:
    pairs = [("language", code) for code in languages or []]
    for setting in settings or []:
        key, equals, value = setting.partition("=")
        if not (key and equals):
            raise UsageError(f"--filter: '{setting}' is not KEY=VALUE")
        pairs.append((key, value))
    return pairs


@app.command()
def sql(
    directory: Directory,
    query: Annotated[
        str | None,
        typer.Argument(help="SQL, a .sql file or a ready query. Omit it to list those."),
    ] = None,
    params: Annotated[
        list[str] | None,
        typer.Option("--param", "-p", metavar="NAME=VALUE", help="A value for $NAME. Repeatable."),
    ] = None,
    filters: Filters = None,
    languages: Languages = None,
    limit: Annotated[
        int | None, typer.Option(min=0, help=f"At most this many rows; {PAGE} on a terminal.")
    ] = None,
    format_name: Annotated[
        RowFormat | None,
        typer.Option("--format", help="csv is safe in a spreadsheet; raw-csv is exact."),
    ] = None,
    aliases: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="A CSV file of alias and name, to join names."),
    ] = None,
    out: Out = None,
    as_json: AsJson = False,
) -> None:
    """Query the tables and their views with DuckDB."""
    from arcmill.analytics.database.aliases import apply_aliases
    from arcmill.analytics.database.connection import explained, restarting
    from arcmill.analytics.database.formats import begin_rows, first_rows
    from arcmill.analytics.database.queries import ready_queries, run_query
    from arcmill.analytics.output import is_terminal
    from arcmill.analytics.search.fields import connect_for
    from arcmill.corpus.format.folder import open_folder
    from arcmill.trees.files import read_text

    corpus = open_folder(directory)
    if query is None:
        for name, ready in ready_queries().items():
            print(f"{name}: {ready.summary}")
            for parameter, meaning in ready.parameters.items():
                print(f"    {parameter}: {meaning}")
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
        connection, left_out = (
            connect_for(corpus, query, parameters, _filters(filters, languages)),
            0,
        )
        apply_aliases(connection, aliases)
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
        if named and chosen == "table" and is_terminal(out):
            rows = named.for_terminal(rows)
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
    all_text: Annotated[
        bool, typer.Option("--all-text", help="With --least-confident: also what is not prose.")
    ] = False,
) -> None:
    """Print a corpus as CoNLL-U, in input order."""
    from arcmill.analytics.export import export_conllu
    from arcmill.analytics.output import write_text
    from arcmill.corpus.format.folder import open_folder

    check_ending(out, "conllu")
    corpus = open_folder(directory)
    if least_confident:
        from arcmill.analytics.least_confident import least_confident_conllu

        write_text(least_confident_conllu(corpus, least_confident, all_text), out)
    else:
        write_text(export_conllu(corpus), out)


@app.command()
def search(
    directory: Directory,
    pattern: Annotated[
        str,
        typer.Argument(
            help="""Words, CQL such as '[lemma="take"] []{0,2} [upos="NOUN"]', """
            "or a tree such as 'pattern { V [upos=VERB]; V -[obj]-> O }'."
        ),
    ],
    count: Annotated[bool, typer.Option("--count", help="Print the number of matches.")] = False,
    by: Annotated[
        list[str] | None,
        typer.Option(
            "--by",
            "--group-by",
            metavar="KEY",
            help="Count by a field, as in party or O.lemma, or by a bin, as in year:10 or "
            "date:month. Repeatable.",
        ),
    ] = None,
    filters: Filters = None,
    languages: Languages = None,
    sort: Annotated[
        Literal["left", "right", "match"] | None,
        typer.Option(help="Sort by the words before, after or of the match."),
    ] = None,
    sample: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="Only N matches, drawn at random.")
    ] = None,
    seed: Annotated[int, typer.Option(help="The same seed draws the same sample.")] = 0,
    offset: Annotated[int, typer.Option(min=0, help="Skip this many matches or groups.")] = 0,
    limit: Annotated[
        int | None,
        typer.Option(min=0, help=f"At most this many matches or groups; {PAGE} on a terminal."),
    ] = None,
    context: Annotated[int, typer.Option(min=0, help="Words shown on each side.")] = 12,
    sql: Annotated[bool, typer.Option("--sql", help="Print the SQL and run nothing.")] = False,
    format_name: Annotated[
        SearchFormat | None,
        typer.Option("--format", help="text is a concordance; html draws the trees."),
    ] = None,
    out: Out = None,
    as_json: AsJson = False,
) -> None:
    """Find words, sequences in CQL, or trees in Grew's syntax."""
    from arcmill.analytics.database.connection import explained
    from arcmill.analytics.database.formats import write_rows
    from arcmill.analytics.output import is_terminal, write_text
    from arcmill.analytics.search.matches import Search, View
    from arcmill.corpus.format.folder import open_folder

    counting = count or bool(by)
    if counting and (sort or sample is not None):
        raise UsageError("--sort and --sample are for a concordance, not for --count or --by")
    formats = _COUNT_FORMATS if counting else get_args(SearchFormat)
    if sql:
        check_ending(out, "sql")
    chosen = "sql" if sql else choose_format("json" if as_json else format_name, out, formats)
    paged = is_terminal(out) and limit is None and sample is None
    view = View(sort, sample, seed, offset, PAGE if paged else limit, context)
    found = Search(open_folder(directory), pattern, by or (), _filters(filters, languages))
    with explained():
        if sql:
            whole = replace(view, limit=limit)
            write_text([found.counts_sql() if counting else found.rows_sql(whole), "\n"], out)
        elif count and not by and chosen in ("text", "json"):
            total = found.count()
            write_text([f"{total}\n" if chosen == "text" else f'{{"count": {total}}}\n'], out)
        elif counting:
            groups = found.counts()
            total = len(groups)
            shown = groups.limit(view.shown(total), offset)
            write_rows([shown], "table" if chosen == "text" else chosen, out)
            tell_left_out(total - offset - PAGE if paged else 0, "Groups")
        else:
            _write_matches(found, chosen, view, out)
            if paged and not (total := found.count()):
                tell("No matches.")
            tell_left_out(total - offset - PAGE if paged else 0, "Matches")
        if (filters or languages) and not found.words():
            tell("No document passes the filters. --by KEY lists the values that a key has.")


def _write_matches(found: "Search", format_name: str, view: "View", out: str | None) -> None:
    import os
    import shutil

    from arcmill.analytics.database.formats import write_rows
    from arcmill.analytics.draw.terminal import ConcordanceLine, concordance, marked_line
    from arcmill.analytics.output import is_terminal, write_text

    if format_name == "text":
        if found.kind == "grew":
            lines = (marked_line(m.sentence, m.nodes, view.context) for m in found.matches(view))
        else:
            lines = (
                ConcordanceLine(
                    f"{row['doc_id']}:{row['sentence']}", row["left"], row["match"], row["right"]
                )
                for rows in found.batches(view)
                for row in rows.select(["doc_id", "sentence", "left", "match", "right"]).to_pylist()
            )
        width = shutil.get_terminal_size().columns if is_terminal(out) else None
        colour = is_terminal(out) and not os.environ.get("NO_COLOR")
        write_text(concordance(lines, width, colour), out, styled=True)
    elif format_name == "conllu":
        write_text(found.conllu(view), out)
    elif format_name == "html":
        from arcmill.analytics.pages.render import search_page

        write_text(search_page(found, view), out)
    else:
        write_rows(found.pages(view), format_name, out)


@app.command()
def show(
    text: Annotated[str | None, typer.Argument(help="Text to parse and draw.")] = None,
    corpus: Annotated[
        str | None, typer.Option(metavar="DIR", help="Draw a sentence of this corpus instead.")
    ] = None,
    doc: Annotated[
        str | None, typer.Option(metavar="ID", help="Its doc_id or doc_key; the first by default.")
    ] = None,
    sentence: Annotated[
        int | None, typer.Option(min=1, help="Its number in the document; 1 by default.")
    ] = None,
    model: Annotated[
        str, typer.Option(help="The model that parses TEXT. auto goes by its language.")
    ] = "auto",
    enhanced: Annotated[
        bool, typer.Option("--enhanced", help="Also draw the enhanced graph of TEXT.")
    ] = False,
    format_name: Annotated[PictureFormat | None, typer.Option("--format")] = None,
    out: Out = None,
) -> None:
    """Draw a sentence's tree in the terminal, as SVG or as a page."""
    from arcmill.analytics.output import write_text

    if (text is None) == (corpus is None):
        raise UsageError("give either the text to draw or --corpus DIR")
    if corpus is not None:
        from arcmill.analytics.database.reading import find_sentences
        from arcmill.analytics.sentence import unpack
        from arcmill.corpus.format.folder import open_folder

        sentences = list(unpack(find_sentences(open_folder(corpus), doc, sentence or 1)))
    elif doc is not None or sentence is not None:
        raise UsageError("--doc and --sentence need --corpus DIR")
    else:
        from arcmill.api.parser import load
        from arcmill.api.routing import UnsupportedLanguage

        with warnings.catch_warnings(action="ignore", category=UnsupportedLanguage):
            parsed = load(model, enhanced=enhanced).parse(text or "")
        if parsed.model is None:
            raise ArcmillError(
                f"there is no model for the text's language, {parsed.language}: "
                "name one with --model"
            )
        sentences = [replace(found, doc_id=None) for found in parsed]
    if not sentences:
        raise UsageError("the text holds no words")
    match choose_format(format_name, out, get_args(PictureFormat)):
        case "svg":
            from arcmill.analytics.draw.diagram import draw_stack

            write_text([draw_stack(sentences), "\n"], out)
        case "html":
            from arcmill.analytics.pages.render import trees_page

            write_text(trees_page(sentences), out)
        case _:
            from arcmill.analytics.draw.terminal import draw_text

            write_text(["\n".join(map(draw_text, sentences))], out)


@app.command()
def report(
    directory: Directory,
    out: Annotated[
        str | None,
        typer.Option(
            metavar="FILE",
            help="By default standard output, or report.html when that is a terminal.",
        ),
    ] = None,
) -> None:
    """Describe a corpus on one self-contained HTML page."""
    from arcmill.analytics.output import is_terminal, write_text
    from arcmill.analytics.pages.render import report_page
    from arcmill.corpus.format.folder import open_folder

    check_ending(out, "html")
    out = "report.html" if is_terminal(out) else out
    write_text(report_page(open_folder(directory)), out)
    if out:
        typer.echo(f"Wrote {out}", err=True)
