"""The files that INPUT arguments name, and those among them that are left out."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from arcmill.corpus.inputs.names import bare_name, format_of, is_archive
from arcmill.corpus.inputs.notes import Note
from arcmill.corpus.inputs.options import FormatName
from arcmill.corpus.inputs.sources import Source, describe, size_and_stamp
from arcmill.corpus.inputs.urls import fixed_part, shown
from arcmill.corpus.inputs.walking import Walker
from arcmill.corpus.tables.folder import TABLES
from arcmill.errors import ArcmillError, UsageError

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
    # Files and folders whose names start with `.` or `_`.
    hidden: list[str] = field(default_factory=list)
    # Other corpora among the inputs.
    corpora: list[str] = field(default_factory=list)
    # Where each input starts.
    roots: list[str] = field(default_factory=list)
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
        if hidden := [shown(p) for p in dict.fromkeys(self.hidden) if not self._reads_from(p)]:
            more = f" and {len(hidden) - 5:,} more" * (len(hidden) > 5)
            cause = "a name that starts with . or _ is read only if it is given as an input"
            message = f"left out {', '.join(hidden[:5])}{more}: {cause}"
            notes.append(Note("hidden", message, tuple(hidden)))
        for path in map(shown, dict.fromkeys(self.corpora)):
            notes.append(Note("corpus", f"skipped {path}, which is an Arcmill corpus", (path,)))
        for path in map(shown, self.unmatched):
            notes.append(Note("no_match", f"{path} matches no file in a known format", (path,)))
        return notes

    def _reads_from(self, path: str) -> bool:
        """Whether another input names it, or something in it."""
        return any(f"{named}/".startswith(f"{path}/") for named in self.roots)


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
    walker = Walker(location)
    exists, path = cache(walker.fs.exists), walker.path
    # A user who names a table of a corpus means to read it.
    spelled = fixed_part(path) if "://" in location else _resolved(fixed_part(location))
    listing.roots.append(walker.url(spelled))
    for file, info, named in walker.files():
        url = walker.url(file)
        if url.startswith(out + "/") and url[len(out) + 1 :].partition("/")[0] in _OUTPUTS:
            continue
        if not named:
            tables = _IN_OUTPUT.finditer(file)
            roots = (file[: m.start()] for m in tables if not spelled.startswith(file[: m.end()]))
            if root := next((root for root in roots if exists(f"{root}/_arcmill")), None):
                if (corpus := walker.url(root)) not in listing.corpora[-1:]:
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
    listing.hidden += (url for url in walker.hidden if url != out)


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
