"""The `arcmill` command. Each module imports what is heavy inside its commands."""

import sys
from typing import Any

import typer

from arcmill.analytics.printable import without_controls
from arcmill.cli import analytics, corpus, labels, models, operations, sweep, training, upkeep
from arcmill.errors import ArcmillError, UsageError
from arcmill.storage.urls import without_password

app = typer.Typer(
    help="Parse large text dumps into Parquet tables of dependency arcs.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for group in (corpus, upkeep, analytics, models, training, sweep, labels, operations):
    app.add_typer(group.app)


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
        # S3's client has errors of its own for missing credentials or an endpoint that is down.
        if (
            not isinstance(error, ArcmillError | OSError)
            and "botocore" not in type(error).__module__
        ):
            raise
        print(f"arcmill: {without_controls(without_password(str(error)))}", file=sys.stderr)
        sys.exit(error.exit_status if isinstance(error, ArcmillError) else 1)
