"""What the commands that read a corpus share."""

from pathlib import PurePath
from typing import Annotated

import typer

from arcmill.errors import UsageError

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
    """Refuse a file whose name promises another format than it would hold."""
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
        typer.echo(f"{things} left out: {count:,}. {how}.", err=True)
