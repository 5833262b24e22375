"""What the commands that write a corpus share: their process, and how they end."""

import json
import os
import signal
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Any

import typer

from arcmill.corpus.pools import ONE_THREAD
from arcmill.corpus.progress import say
from arcmill.errors import ArcmillError

if TYPE_CHECKING:
    from arcmill.corpus.format.runs import Summary

Inputs = Annotated[
    list[str], typer.Argument(metavar="INPUT...", help="Files, folders, globs or URLs.")
]
Output = Annotated[str, typer.Option(metavar="DIR", help="The corpus: a folder or URL.")]
NamedRun = Annotated[
    str | None,
    typer.Option(
        "--run-id", metavar="ID", help="The run's name. A retry under it never waits for a lease."
    ),
]
FiguresAsJson = Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")]
_OTHER_COUNTS = {
    "filtered": ("records", "filtered out by --where, --languages or --sample"),
    "duplicates": ("duplicates", "dropped"),
    "deleted": ("records", "kept out by delete"),
    "removed": ("documents", "removed, as their files no longer have them"),
    "lost": ("records", "lost with a damaged part"),
    "misfits": (
        "kept values",
        "made null: of another type, or ambiguous without --date-order or --decimal-mark",
    ),
}


@contextmanager
def running() -> Iterator[None]:
    """Enter before numpy loads. Ctrl-C and SIGTERM stop the workers and end with one line."""
    for name, value in ONE_THREAD.items():
        os.environ.setdefault(name, value)
    handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    except KeyboardInterrupt:
        raise ArcmillError("interrupted: the same command goes on from here") from None
    finally:
        signal.signal(signal.SIGTERM, handler)


def end_run(summary: "Summary", as_json: bool, idle: str = "Nothing is new.") -> None:
    from arcmill.analytics.printable import printable

    figures, notes = summary.figures(), summary.closing_notes()
    if as_json:
        faulty = [fault.model_dump() for fault in summary.faulty_inputs]
        print(
            json.dumps({**figures, "notes": [*summary.run.notes, *notes], "faulty_inputs": faulty})
        )
    elif not any(figures[name] for name in ("files", "duplicates", "removed")):
        print("Nothing was parsed." if figures["faults"] else idle)
    else:
        print(describe_counts(figures))
        print(f"{figures['seconds']:,.1f} s, {figures['words_per_second']:,} words/s")
    for note in notes:
        say(printable(note))
    if faults := summary.faults():
        raise ArcmillError("; ".join(faults))


def describe_counts(figures: Mapping[str, Any]) -> str:
    counts = [plural(figures[name], name) for name in ("documents", "sentences", "words")]
    lines = [f"{', '.join(counts)} from {plural(figures['files'], 'files')}"]
    if figures["rejects"]:
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in figures["reasons"].items())
        lines.append(f"{plural(figures['rejects'], 'rejects')}: {reasons}")
    for name, (noun, fate) in _OTHER_COUNTS.items():
        if figures[name]:
            lines.append(f"{plural(figures[name], noun)} {fate}")
    return "\n".join(lines)


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun.removesuffix('s') if count == 1 else noun}"
