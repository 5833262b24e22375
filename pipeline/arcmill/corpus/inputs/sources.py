"""The files that INPUT arguments name: their formats, and stamps that tell when they change."""

import os
import posixpath
import re
import stat
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from glob import has_magic, iglob
from pathlib import Path
from typing import Any, NamedTuple

from fsspec import AbstractFileSystem
from fsspec.implementations.local import LocalFileSystem

from arcmill.corpus.inputs.options import FormatName
from arcmill.corpus.inputs.readers.streams import DECOMPRESSORS, Stream
from arcmill.corpus.tables.folder import TABLES
from arcmill.errors import ArcmillError, UsageError
from arcmill.storage.folders import locate, url_of

_NAMES: dict[FormatName, re.Pattern[str]] = {
    # The Reddit archives are named RC_2020-01.zst.
    "jsonl": re.compile(r".*\.(jsonl|json|ndjson)|r[cs]_(v2_)?\d{4}-\d\d(-\d\d)?"),
    "parquet": re.compile(r".*\.(parquet|pq)"),
    "csv": re.compile(r".*\.csv"),
    "tsv": re.compile(r".*\.(tsv|tab)"),
    "text": re.compile(r".*\.(txt|text)"),
    "wiki": re.compile(r"wiki_\d+"),
    "wet": re.compile(r".*\.wet"),
    "conllu": re.compile(r".*\.conllu"),
}
# What stores call a file's version, the most telling first.
_VERSIONS = ("ETag", "etag", "generation", "mtime", "last_modified", "LastModified", "created")


class SourceError(ArcmillError):
    """An input that is not as it was planned. It waits for the next run."""

    def __init__(self, source: "Source", fault: str) -> None:
        super().__init__(source, fault)
        self.source, self.fault = source, fault

    def __str__(self) -> str:
        return f"{self.source.path} {self.fault}"


class Source(NamedTuple):
    path: str
    format: FormatName
    size: int
    stamp: str
    # From 1, in the order first seen; 0 until the source is planned.
    number: int = 0

    @property
    def compression(self) -> str | None:
        return _compression(self.path)


@dataclass
class Listing:
    sources: dict[str, Source] = field(default_factory=dict)
    # Files in folders whose names give no format.
    unknown: list[str] = field(default_factory=list)


def list_sources(
    inputs: Sequence[str],
    format_name: FormatName | None,
    out: str,
    *,
    allow_empty: bool,
    named_format: FormatName | None = None,
) -> Listing:
    """The inputs in the order given, each folder or glob in order of name, each file once.

    `named_format` is that of the files which are named one by one.
    """
    listing = Listing()
    for location in inputs:
        fs, path = locate(location)
        matched = False
        for file, info, named in _expand(fs, path, location):
            url = url_of(fs, file)
            if url.startswith(out + "/") and _is_output(url[len(out) + 1 :]):
                continue
            if found := format_name or (named_format if named else None) or _format_of(file):
                listing.sources.setdefault(url, Source(url, found, info["size"], _stamp(info)))
                matched = True
            elif named:
                raise UsageError(f"{location}: its name gives no format; pass --format")
            else:
                listing.unknown.append(url)
        if not matched and not allow_empty:
            advice = "; pass --format" if listing.unknown else ""
            raise ArcmillError(f"{location}: no file in a known format there{advice}")
    return listing


@contextmanager
def open_source(source: Source) -> Iterator[Stream]:
    """Its bytes, which are sure to be the planned ones if the block ends without an error."""
    fs, path = locate(source.path)
    local = isinstance(fs, LocalFileSystem)

    def check() -> None:
        info = _local_info(path) if local else fs.info(path)
        if (info["size"], _stamp(info)) != (source.size, source.stamp):
            raise SourceError(source, "changed during the run")

    try:
        check()
        with Path(path).open("rb") if local else fs.open(path, block_size=1 << 22) as file:
            yield Stream(file, source.compression)
        check()
    except FileNotFoundError:
        raise SourceError(source, "vanished during the run") from None
    except OSError as error:
        raise SourceError(source, f"cannot be read: {error.strerror or error}") from None


def _expand(
    fs: AbstractFileSystem, path: str, location: str
) -> Iterator[tuple[str, Mapping[str, Any], bool]]:
    """Each file, what is known of it, and whether the user named it."""
    local = isinstance(fs, LocalFileSystem)
    if named := fs.exists(path):
        matches = [path]
    elif not has_magic(location):
        raise ArcmillError(f"{location}: no such file or folder")
    elif local:
        # The pattern as typed, since the working folder's own name may look like one.
        pattern = path if "://" in location or location.startswith("~") else location
        matches = sorted(iglob(pattern, recursive=True))  # noqa: PTH207
    else:
        matches = sorted(fs.glob(path))
    for match in matches:
        if local:
            for file, info in _walk_local(Path(match), set()):
                yield file, info, named and not Path(match).is_dir()
        elif fs.isfile(match):
            yield match, fs.info(match), named
        else:
            for file, info in sorted(fs.find(match, detail=True).items()):
                if not any(map(_hidden, file[len(match) :].split("/"))) and not file.endswith("/"):
                    yield file, info, False


def _walk_local(path: Path, seen: set[Path]) -> Iterator[tuple[str, Mapping[str, Any]]]:
    """Links to folders are resolved. A link to a file keeps its name, which gives the format."""
    if not path.is_dir():
        if not path.is_file():
            raise ArcmillError(f"{path} is not a regular file; a pipe cannot be read in shards")
        yield str(path.parent.resolve() / path.name), _local_info(str(path))
    elif (folder := path.resolve()) not in seen:
        seen.add(folder)
        for name in sorted(os.listdir(folder)):  # noqa: PTH208
            entry = posixpath.join(folder, name)
            try:
                info = {} if _hidden(name) else _local_info(entry)
            except FileNotFoundError:
                continue
            if stat.S_ISDIR(info.get("mode", 0)):
                yield from _walk_local(Path(entry), seen)
            elif stat.S_ISREG(info.get("mode", 0)):
                yield entry, info


def _local_info(path: str) -> dict[str, int]:
    """fsspec's own takes several times as long, and rounds the time."""
    status = os.stat(path)  # noqa: PTH116
    return {"size": status.st_size, "mtime": status.st_mtime_ns, "mode": status.st_mode}


def _hidden(name: str) -> bool:
    """As Hadoop and Spark have it; such names also mark a file that is still being written."""
    return name.startswith((".", "_"))


def _is_output(name: str) -> bool:
    return name.partition("/")[0] in (*TABLES, "_arcmill")


def _stamp(info: Mapping[str, Any]) -> str:
    version = next((info[key] for key in _VERSIONS if info.get(key) is not None), "")
    # A file system may give one time as a number in a listing, and as a date for a single file.
    return str(version.timestamp() if isinstance(version, datetime) else version)


def _compression(path: str) -> str | None:
    suffix = posixpath.splitext(path)[1].lower()
    return suffix if suffix in DECOMPRESSORS else None


def _format_of(path: str) -> FormatName | None:
    name = posixpath.basename(path).lower().removesuffix(_compression(path) or "")
    return next((found for found, pattern in _NAMES.items() if pattern.fullmatch(name)), None)
