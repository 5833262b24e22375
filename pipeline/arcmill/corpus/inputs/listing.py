"""The files that INPUT arguments name, and those among them that are left out."""

import os
import posixpath
import re
import stat
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from glob import iglob
from pathlib import Path
from typing import Any

from fsspec import AbstractFileSystem
from fsspec.implementations.local import LocalFileSystem

from arcmill.corpus.inputs.names import bare_name, format_of, is_archive
from arcmill.corpus.inputs.notes import Note
from arcmill.corpus.inputs.options import FormatName
from arcmill.corpus.inputs.sources import Source, describe, local_info, size_and_stamp
from arcmill.corpus.inputs.urls import file_url, fixed_part, shown
from arcmill.corpus.tables.folder import TABLES
from arcmill.errors import ArcmillError, UsageError
from arcmill.storage.folders import locate

_OUTPUTS = (*TABLES, "_arcmill")
_IN_OUTPUT = re.compile(f"/(?:{'|'.join(_OUTPUTS)})(?=/)")
# What Hugging Face's `datasets` puts beside a saved table: its description, and copies of it.
_BESIDE_A_DATASET = re.compile(r"state\.json|cache-[0-9a-f]{16}.*\.arrow")
_DATASET_INFO = "dataset_info.json"
_DESCRIPTIONS = (_DATASET_INFO, "dataset_infos.json", "dataset_dict.json")


@dataclass
class Listing:
    sources: dict[str, Source] = field(default_factory=dict)
    # Files in folders whose names give no format.
    unknown: list[str] = field(default_factory=list)
    archives: list[str] = field(default_factory=list)
    # Other corpora among the inputs.
    corpora: list[str] = field(default_factory=list)
    # Inputs that gave no file.
    unmatched: list[str] = field(default_factory=list)

    def notes(self) -> list[Note]:
        notes = []
        if self.unknown:
            message = f"left out {_some(self.unknown, 'file')}: the name gives no format (--format)"
            notes.append(Note("unknown_format", message, tuple(map(shown, self.unknown))))
        if self.archives:
            message = f"left out {_some(self.archives, 'archive')}: {_unpack(self.archives[0])}"
            notes.append(Note("archive", message, tuple(map(shown, self.archives)), loss=True))
        for path in map(shown, dict.fromkeys(self.corpora)):
            notes.append(Note("corpus", f"skipped {path}, which is an Arcmill corpus", (path,)))
        for path in map(shown, self.unmatched):
            notes.append(Note("no_match", f"{path} matches no file in a known format", (path,)))
        return notes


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
        matched = False
        try:
            for source in _sources_at(location, listing, out, format_name, named_format):
                listing.sources.setdefault(source.path, source)
                matched = True
        except (ArcmillError, MemoryError):
            raise
        except Exception as error:  # each file system has classes of its own
            raise ArcmillError(f"{shown(location)} cannot be listed: {describe(error)}") from None
        if not matched and not allow_empty:
            causes = "".join(f"; {note.message}" for note in listing.notes())
            raise ArcmillError(f"{shown(location)}: no file in a known format there{causes}")
        if not matched:
            listing.unmatched.append(location)
    return listing


def _sources_at(
    location: str,
    listing: Listing,
    out: str,
    format_name: FormatName | None,
    named_format: FormatName | None,
) -> Iterator[Source]:
    fs, path = locate(location)
    exists = cache(fs.exists)
    # A user who names a table of a corpus means to read it.
    spelled = fixed_part(path) if "://" in location else _resolved(fixed_part(location))
    for file, info, named in _expand(fs, path, location):
        url = file_url(location, fs, file)
        if url.startswith(out + "/") and url[len(out) + 1 :].partition("/")[0] in _OUTPUTS:
            continue
        if not named:
            tables = _IN_OUTPUT.finditer(file)
            roots = (file[: m.start()] for m in tables if not spelled.startswith(file[: m.end()]))
            if root := next((root for root in roots if exists(f"{root}/_arcmill")), None):
                if (corpus := file_url(location, fs, root)) not in listing.corpora[-1:]:
                    listing.corpora.append(corpus)
                continue
            folder, name = posixpath.split(file)
            if name in _DESCRIPTIONS or (
                _BESIDE_A_DATASET.fullmatch(name) and exists(posixpath.join(folder, _DATASET_INFO))
            ):
                continue
        if is_archive(url):
            if named:
                raise UsageError(f"{shown(location)} is an archive: {_unpack(url)}")
            listing.archives.append(url)
        elif found := format_name or (named_format if named else None) or format_of(url):
            yield Source(url, found, *size_and_stamp(info))
        elif named:
            raise UsageError(f"{shown(location)}: its name gives no format; pass --format")
        else:
            listing.unknown.append(url)


def _resolved(path: str) -> str:
    return str(Path(path).expanduser().resolve())


def _some(paths: list[str], noun: str) -> str:
    first = shown(paths[0])
    return f"{len(paths):,} {noun}s, such as {first}" if paths[1:] else f"the {noun} {first}"


def _unpack(archive: str) -> str:
    suffix = posixpath.splitext(bare_name(archive))[1]
    if scheme := {".zip": "zip", ".tar": "tar"}.get(suffix):
        return f"unpack it, or pass '{scheme}://::{shown(archive)}'"
    return "unpack it first"


def _expand(
    fs: AbstractFileSystem, path: str, location: str
) -> Iterator[tuple[str, Mapping[str, Any], bool]]:
    """Each file, what is known of it, and whether the user named it."""
    local = isinstance(fs, LocalFileSystem)
    if named := not path or fs.exists(path):
        matches = [path]
    elif fixed_part(location) == location:
        if not local:
            _raise_what_exists_hid(fs, path)
        raise ArcmillError(f"{shown(location)}: no such file or folder")
    elif local:
        # The pattern as typed, since the working folder's own name may look like one.
        pattern = path if "://" in location or location.startswith("~") else location
        matches = sorted(iglob(pattern, recursive=True))  # noqa: PTH207
    else:
        matches = sorted(fs.glob(path))
    for match in matches:
        if local:
            is_named_file = named and not Path(match).is_dir()
            for file, info in _walk_local(Path(match), set()):
                yield file, info, is_named_file
        elif match and fs.isfile(match):
            yield match, fs.info(match), named
        else:
            for file, info in sorted(fs.find(match, detail=True).items()):
                if not any(map(_hidden, file[len(match) :].split("/"))) and not file.endswith("/"):
                    yield file, info, False


def _raise_what_exists_hid(fs: AbstractFileSystem, path: str) -> None:
    """`exists` answers no to a refused connection too."""
    try:
        fs.info(path)
    except FileNotFoundError as error:
        if isinstance(error.__cause__, OSError):
            raise error.__cause__ from None


def _walk_local(path: Path, seen: set[Path]) -> Iterator[tuple[str, Mapping[str, Any]]]:
    """Links to folders are resolved. A link to a file keeps its name, which gives the format."""
    if not path.is_dir():
        if not path.is_file():
            raise ArcmillError(f"{path} is not a regular file; a pipe cannot be read in shards")
        yield str(path.parent.resolve() / path.name), local_info(str(path))
    elif (folder := path.resolve()) not in seen:
        seen.add(folder)
        for name in sorted(os.listdir(folder)):  # noqa: PTH208
            entry = posixpath.join(folder, name)
            try:
                info = {} if _hidden(name) else local_info(entry)
            except FileNotFoundError:
                continue
            if stat.S_ISDIR(info.get("mode", 0)):
                yield from _walk_local(Path(entry), seen)
            elif stat.S_ISREG(info.get("mode", 0)):
                yield entry, info


def _hidden(name: str) -> bool:
    """As Hadoop and Spark have it; such names also mark a file that is still being written."""
    return name.startswith((".", "_"))
