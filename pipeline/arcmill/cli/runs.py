"""What the commands that write a corpus share: their process, and how they end."""

import json
import os
import signal
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Any

import typer

from arcmill.corpus.pools import ONE_THREAD
from arcmill.errors import ArcmillError

if TYPE_CHECKING:
    from arcmill.corpus.ledger.summary import Summary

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


def end_run(summary: "Summary", as_json: bool) -> None:
    figures = summary.figures()
    if as_json:
        faulty = [fault.model_dump() for fault in summary.faulty_inputs]
        print(json.dumps({**figures, "notes": [], "faulty_inputs": faulty}))
    elif not figures["files"]:
        print("Nothing is new.")
    else:
        print(describe_counts(figures))
        print(f"{figures['seconds']:,.1f} s, {figures['words_per_second']:,} words/s")
    if faults := summary.faults():
        raise ArcmillError("; ".join(faults))


def describe_counts(figures: Mapping[str, Any]) -> str:
    counts = [_plural(figures[name], name) for name in ("documents", "sentences", "words")]
    lines = [f"{', '.join(counts)} from {_plural(figures['files'], 'files')}"]
    if figures["rejects"]:
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in figures["reasons"].items())
        lines.append(f"{_plural(figures['rejects'], 'rejects')}: {reasons}")
    if figures["filtered"]:
        lines.append(f"{_plural(figures['filtered'], 'records')} filtered out by --where")
    if figures["misfits"]:
        lines.append(f"{_plural(figures['misfits'], 'kept values')} of another type made null")
    return "\n".join(lines)


def _plural(count: int, noun: str) -> str:
    return f"{count:,} {noun.removesuffix('s') if count == 1 else noun}"
