"""`arcmill show` and `arcmill report`."""

import warnings
from dataclasses import replace
from typing import Annotated, Literal, get_args

import typer

from arcmill.cli.results import Directory, Out, check_ending, choose_format
from arcmill.errors import ArcmillError, UsageError

app = typer.Typer()

Format = Literal["text", "svg", "html"]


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
    format_name: Annotated[Format | None, typer.Option("--format")] = None,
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
    match choose_format(format_name, out, get_args(Format)):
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
