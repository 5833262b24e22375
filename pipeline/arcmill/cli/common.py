"""What the commands share: arguments, help, output formats, and the summary of a run."""

import json
import os
import signal
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import PurePath
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperGroup

from arcmill.corpus.pools import ONE_THREAD
from arcmill.corpus.pools.process import prepare_for_parsing
from arcmill.corpus.progress import say
from arcmill.errors import ArcmillError, UsageError

if TYPE_CHECKING:
    from arcmill.corpus.format.runs import Summary

Directory = Annotated[str, typer.Argument(metavar="DIR", help="A corpus: a folder or URL.")]
Out = Annotated[
    str | None,
    typer.Option(metavar="FILE", help="Write here, by default in the format of its extension."),
]
AsJson = Annotated[bool, typer.Option("--json", help="The same as --format json.")]

# The rows or matches that a terminal gets unless more are asked for.
PAGE = 50

_COMPRESSED = (".gz", ".bz2", ".xz", ".zst")
# The formats that a file of each ending may hold. The ending alone chooses the first that fits.
_FORMATS = {
    ".csv": ("csv", "raw-csv"),
    ".json": ("json", "jsonl"),
    ".jsonl": ("jsonl",),
    ".ndjson": ("jsonl",),
    ".parquet": ("parquet",),
    ".conllu": ("conllu",),
    ".tsv": ("tsv",),
    ".html": ("html",),
    ".htm": ("html",),
    ".svg": ("svg",),
}
_PLAIN = ("", ".txt", ".text", ".table")
_SPREADSHEETS = (".xlsx", ".xlsm", ".xls", ".ods", ".numbers")
# Programs that open these would find something else inside, whatever --format says.
_FOREIGN = (
    *_SPREADSHEETS, ".docx", ".doc", ".odt", ".rtf", ".pptx", ".pdf", ".png", ".jpg", ".jpeg",
    ".gif", ".webp", ".eps", ".xml", ".yaml", ".yml", ".zip", ".tar", ".tgz", ".7z", ".lz4",
    ".arrow", ".feather", ".orc", ".avro", ".db", ".sqlite", ".duckdb", ".pkl",
)  # fmt: skip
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
    "unchanged": ("records", "unchanged, and not parsed again"),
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


class CommandGroup(TyperGroup):
    """Lists each command with its whole first paragraph, which Typer would cut to one line."""

    def sections(self) -> Mapping[str, Iterable[str]]:
        return {"Commands": self.commands}

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for title, names in self.sections().items():
            helps = {name: self.commands[name].help or "" for name in names}
            with formatter.section(title):
                formatter.write_dl([(n, text.partition("\n\n")[0]) for n, text in helps.items()])


def command_group(summary: str) -> typer.Typer:
    return typer.Typer(cls=CommandGroup, help=summary, no_args_is_help=True)


def tell(message: str) -> None:
    typer.echo(message, err=True)


def choose_format(given: str | None, out: str | None, formats: tuple[str, ...]) -> str:
    """The format that was asked for, else that of the file's ending, else the first."""
    if given and given not in formats:
        raise UsageError(f"this cannot be written as {given}, only as {', '.join(formats)}")
    if given:
        check_ending(out, given)
        return given
    ending = _ending(out)
    fitting = formats if ending in _PLAIN else [f for f in _FORMATS.get(ending, ()) if f in formats]
    if not fitting:
        endings = ", ".join(f".{name}" for name in formats if f".{name}" in _FORMATS)
        hint = ". A spreadsheet opens .csv" if ending in _SPREADSHEETS and "csv" in formats else ""
        raise UsageError(
            f"--out: this cannot be written as {ending}, only as {endings}, .txt{hint}"
        )
    check_ending(out, fitting[0])
    return fitting[0]


def check_ending(out: str | None, format_name: str) -> None:
    """Refuse a file name whose ending is that of another format."""
    ending = _ending(out)
    if ending in _FOREIGN or format_name not in _FORMATS.get(ending, (format_name,)):
        raise UsageError(f"--out: the output is {format_name}, which a {ending} file does not hold")
    if format_name in ("parquet", "metrics") and str(out).lower().endswith(_COMPRESSED):
        raise UsageError(f"--out: what reads {format_name} does not read it as a compressed file")


def _ending(out: str | None) -> str:
    name = PurePath((out or "").lower())
    return PurePath(name.stem).suffix if name.suffix in _COMPRESSED else name.suffix


def tell_left_out(count: int, things: str) -> None:
    if count > 0:
        how = "--limit N shows more, and --out FILE or a pipe gets all"
        tell(f"{things} left out: {count:,}. {how}.")


@contextmanager
def running() -> Iterator[None]:
    """Limit threads, so enter it before numpy loads. Ctrl-C and SIGTERM become an error."""
    for name, value in ONE_THREAD.items():
        os.environ.setdefault(name, value)
    handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        prepare_for_parsing()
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
        if figures.get(name):
            lines.append(f"{plural(figures[name], noun)} {fate}")
    return "\n".join(lines)


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun.removesuffix('s') if count == 1 else noun}"
