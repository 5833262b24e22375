"""The `arcmill` command. Each module imports what is heavy inside its commands."""

import sys
from collections.abc import Iterable, Mapping
from typing import Annotated, Any

import typer

from arcmill import __version__
from arcmill.analytics.printable import without_controls
from arcmill.cli import analytics, corpus, labels, models, operations, serve, upkeep
from arcmill.cli.common import CommandGroup
from arcmill.errors import ArcmillError, UsageError, is_for_the_user
from arcmill.storage.urls import without_password

_JOBS = {
    "Make a corpus": corpus.app,
    "Query a corpus": analytics.app,
    "Explore a corpus": serve.app,
    "Maintain a corpus": upkeep.app,
    "Train and score models": models.app,
    "Work with encodings": labels.app,
    "Run on a schedule": operations.app,
}


class _ByJob(CommandGroup):
    def sections(self) -> Mapping[str, Iterable[str]]:
        return {title: typer.main.get_group(job).commands for title, job in _JOBS.items()}


app = typer.Typer(
    cls=_ByJob,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for _job in _JOBS.values():
    app.add_typer(_job)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"arcmill {__version__}")
        raise typer.Exit


@app.callback()
def _arcmill(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version and exit.")
    ] = False,
) -> None:
    """Parse large text dumps into Parquet tables of dependency arcs."""


# Typer has no public name for the class of all wrong usage.
_WrongUsage: Any = typer.BadParameter.__base__


def main() -> None:
    try:
        sys.exit(app(prog_name="arcmill", standalone_mode=False))
    except _WrongUsage as error:
        message = error.format_message()
        # With no arguments at all, the message is the help.
        print(message if "\n" in message else f"arcmill: {message}", file=sys.stderr)
        sys.exit(UsageError.exit_status)
    except Exception as error:
        if not is_for_the_user(error):
            raise
        print(f"arcmill: {without_controls(without_password(str(error)))}", file=sys.stderr)
        sys.exit(error.exit_status if isinstance(error, ArcmillError) else 1)
