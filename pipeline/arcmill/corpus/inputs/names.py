"""What a file's name says of its content."""

import posixpath
import re

from arcmill.corpus.inputs.options import FormatName
from arcmill.corpus.inputs.readers.streams import DECOMPRESSORS
from arcmill.corpus.inputs.urls import file_name

_JSON = r"\.(jsonl|json|ndjson)"
# The Reddit archives are RC_2020-01.zst by month, and AskHistorians_comments.zst by forum.
_REDDIT_MONTH = r"r[cs]_(v2_)?\d{4}-\d\d(-\d\d)?"
_REDDIT_NAME = re.compile(rf"{_REDDIT_MONTH}({_JSON})?(\.\w+)?|[\w-]+_(comments|submissions)\.zst")
WIKI_NAME = re.compile(rf"wiki_\d+({_JSON})?")
_FORMATS: dict[FormatName, re.Pattern[str]] = {
    "jsonl": re.compile(rf".*{_JSON}|{_REDDIT_MONTH}"),
    "parquet": re.compile(r".*\.(parquet|pq)"),
    "arrow": re.compile(r".*\.(arrows?|feather|ipc)"),
    "csv": re.compile(r".*\.csv"),
    "tsv": re.compile(r".*\.(tsv|tab)"),
    "text": re.compile(r".*\.(txt|text)"),
    "wiki": WIKI_NAME,
    "wet": re.compile(r".*\.wet"),
    "conllu": re.compile(r".*\.conllu"),
}
# What logrotate adds: app.jsonl.1, app.jsonl-20260101.
_ROTATED = re.compile(r"[.-]\d[\d-]*$")
_ARCHIVE = re.compile(r".*\.(zip|tar|tgz|tbz2?|txz|7z|rar)")
# Compressions that are not read.
_PACKED = (".lz4", ".br", ".lzma", ".lzo", ".snappy", ".z")


def compression_of(path: str) -> str | None:
    suffix = posixpath.splitext(file_name(path))[1].lower()
    return suffix if suffix in DECOMPRESSORS else None


def bare_name(path: str) -> str:
    """In lower case, without its folder or compression."""
    return file_name(path).lower().removesuffix(compression_of(path) or "")


def format_of(path: str) -> FormatName | None:
    name = bare_name(path)
    names = (name, _ROTATED.sub("", name))
    found = next(
        (kind for n in names for kind, form in _FORMATS.items() if form.fullmatch(n)), None
    )
    return "jsonl" if not found and compression_of(path) and has_reddit_name(path) else found


def has_reddit_name(path: str) -> bool:
    return bool(_REDDIT_NAME.fullmatch(file_name(path).lower()))


def is_archive(path: str) -> bool:
    name = bare_name(path)
    return bool(_ARCHIVE.fullmatch(name)) or name.endswith(_PACKED)
