"""Lists the files that INPUT arguments name, and reports those that are left out."""

import os
import posixpath
import re
import stat
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import Any

from fsspec.archive import AbstractArchiveFileSystem
from fsspec.implementations.local import LocalFileSystem

from arcmill.errors import ArcmillError, UsageError
from arcmill.inputs.archives import Archive, archive_at, member_of
from arcmill.inputs.options import FormatName
from arcmill.inputs.reader import format_of, reader_class
from arcmill.inputs.records import Note
from arcmill.inputs.sources import (
    Source,
    bare_name,
    describe,
    fixed_part,
    shown,
)
from arcmill.inputs.stamps import local_info, size_and_stamp
from arcmill.storage.folders import is_object_store, locate
from arcmill.storage.urls import WEB, file_url

# The folders of a corpus that are never read as input.
# The folder of a corpus's bookkeeping, or that of one of its tables.
_IN_OUTPUT = re.compile(r"/_arcmill(?=/)|/[^/]+(?=/(?:\d{9}-\d{7,}-\w{10}|empty)\.parquet$)")
# The archives and compressions that are not read.
_ARCHIVE = re.compile(r".*\.(7z|rar|lz4|br|lzma|lzo|snappy|z)")
# How to get text from the files that are not read.
_CONVERSIONS = {
    r".*\.pdf": "PDF is not read: make text files with pdftotext, or with OCR for scans",
    r".*\.(docx|odt|rtf|epub)": "make a text file of it with pandoc -t plain --wrap none",
    r".*\.doc": "save it as plain text from Word or LibreOffice",
    r".*\.(xls|ods)": "save it as .xlsx or .csv",
    r".*(wiki|wikt).*\.xml(-p\d+p\d+)?|.*pages-(articles|meta).*": (
        "MediaWiki's XML is not read: run WikiExtractor on it, and parse the folder that it writes"
    ),
    r".*\.xml": "XML is not read: run WikiExtractor on a MediaWiki dump, or else make JSON lines",
}
# Beside data in another format, such a Markdown file describes the data.
_ABOUT_DATA = re.compile(r"(readme|licen[cs]e|changelog|citation)\.md")
# What Hugging Face's `datasets` puts beside a saved table: its description, and copies of it.
_BESIDE_A_DATASET = re.compile(r"state\.json|cache-[0-9a-f]{16}.*\.arrow")
_DATASET_INFO = "dataset_info.json"
_DESCRIPTIONS = (_DATASET_INFO, "dataset_infos.json", "dataset_dict.json")
# What Spark, Hadoop, Delta Lake, git and desktops leave beside data. It is skipped with no note.
_NEVER_DATA = re.compile(
    r"_(SUCCESS|temporary|(common_|spark_)?metadata|delta_log|arcmill|(started|committed)_.*)"
    r"|__(MACOSX|pycache__|magic.*)|\.(DS_Store|git.*|keep|ipynb_checkpoints|_.*|.*\.crc)"
    r"|\.(spark|hive)-staging.*|~\$.*"
)

Info = Mapping[str, Any]


@dataclass
class Listing:
    sources: dict[str, Source] = field(default_factory=dict)
    # Files in folders whose names give no format.
    unknown: list[str] = field(default_factory=list)
    archives: list[str] = field(default_factory=list)
    # The zip and tar files that were listed to their ends.
    opened: set[str] = field(default_factory=set)
    # Those that describe the data beside them.
    readmes: list[str] = field(default_factory=list)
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
        by_advice: dict[str, list[str]] = {}
        for path in self.unknown:
            advice = _conversion(path) or "the name gives no format (--format)"
            by_advice.setdefault(advice, []).append(path)
        if self.readmes:
            by_advice["it describes the data; give it as an input to read it"] = self.readmes
        for advice, paths in by_advice.items():
            message = f"left out {_some(paths, 'file')}: {advice}"
            notes.append(Note("unknown_format", message, tuple(map(shown, paths))))
        if self.archives:
            message = f"left out {_some(self.archives, 'archive')}: unpack it first"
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
    readmes, formats = list[Source](), set[FormatName]()
    for file, info, named in walker.files():
        url = walker.url(file)
        if url.startswith(out) and _IN_OUTPUT.match(url, len(out)):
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
        by_name = format_of(url)
        if by_name and (inside := reader_class(by_name).contents(url)):
            for source in _sources_at(inside, listing, out, format_name, None):
                formats.add(source.format)
                yield source
        elif not by_name and _ARCHIVE.fullmatch(bare_name(url)):
            if named:
                raise UsageError(f"{shown(location)} is an archive: unpack it first")
            listing.archives.append(url)
        elif found := format_name or (named_format if named else None) or by_name:
            source = Source(url, found, *size_and_stamp(info))
            if found == "markdown" and not named and _ABOUT_DATA.fullmatch(bare_name(url)):
                readmes.append(source)
            else:
                formats.add(found)
                yield source
        elif named:
            advice = _conversion(url) or "its name gives no format; pass --format"
            raise UsageError(f"{shown(location)}: {advice}")
        else:
            listing.unknown.append(url)
    if formats and "markdown" not in formats:
        listing.readmes += (source.path for source in readmes)
    else:
        yield from readmes
    # What cannot be listed of an archive becomes its reject.
    if isinstance(archive := walker.fs, Archive) and archive.fault:
        yield Source(walker.container, "archive", *archive.version)
    elif isinstance(archive, Archive):
        listing.opened.add(walker.container)
    listing.hidden += (url for url in walker.hidden if url != out)


def _resolved(path: str) -> str:
    return str(Path(path).expanduser().resolve())


def _some(paths: list[str], noun: str) -> str:
    first = shown(paths[0])
    return f"{len(paths):,} {noun}s, such as {first}" if paths[1:] else f"the {noun} {first}"


def _conversion(path: str) -> str | None:
    name = bare_name(path)
    return next((how for names, how in _CONVERSIONS.items() if re.fullmatch(names, name)), None)


class Walker:
    """Finds the files that one INPUT argument names."""

    def __init__(self, location: str) -> None:
        self.location = location
        if member_of(location):
            self.fs, self.path = archive_at(location, fresh=True)
        else:
            self.fs, self.path = locate(location)
        # The URLs that were skipped because their names start with `.` or `_`.
        self.hidden: list[str] = []
        self._local = isinstance(self.fs, LocalFileSystem)
        self._flat = is_object_store(self.fs) or isinstance(self.fs, AbstractArchiveFileSystem)
        # The entries of the folders that one flat listing has covered.
        self._listed: dict[str, dict[str, Info]] = {}

    def url(self, file: str) -> str:
        return file_url(self.location, self.fs, self.path, file)

    @property
    def container(self) -> str:
        """The URL of the archive that is walked."""
        return self.url("").partition("::")[2]

    def files(self) -> Iterator[tuple[str, Info, bool]]:
        """Each file, its size and stamp, and whether the user named it."""
        named = not self.path or fixed_part(self.location) == self.location
        if named := named or self.fs.exists(self.path):
            if (info := self._info(self.path)) is None:
                raise ArcmillError(f"{shown(self.location)}: no such file or folder")
            matches = {self.path: info}
        else:
            matches = self._glob()
        for match, info in sorted(matches.items(), key=self._place):
            if info["type"] == "directory":
                found = self._below(match, set())
                in_order = found if self._local else sorted(found, key=self._place)
                yield from ((*file, False) for file in in_order)
            elif not self._local:
                yield match, info, named
            elif info["type"] == "file":
                # A link to a file keeps its name, which gives the format.
                yield str(Path(match).parent.resolve() / Path(match).name), info, named
            else:
                raise ArcmillError(
                    f"{match} is not a regular file; a pipe cannot be read in shards"
                )

    def _place(self, file: tuple[str, Info]) -> tuple[int, str]:
        """By name, but where going back in an archive means decompressing it again."""
        sequential = isinstance(self.fs, Archive) and self.fs.sequential
        return file[1].get("offset", 0) if sequential else 0, file[0]

    def _glob(self) -> dict[str, Info]:
        # The pattern as typed, since the working folder's own name may look like one.
        typed = self._local and "://" not in self.location and not self.location.startswith("~")
        pattern = self.location if typed else self.path
        start = fixed_part(pattern).rfind("/") + 1
        root = str(Path(pattern[:start]).absolute()) if self._local else pattern[:start]
        if self._info(root) is None:
            return {}
        return dict(self._matching(root, pattern[start:].split("/"), frozenset()))

    def _matching(
        self, folder: str, parts: list[str], above: frozenset[str]
    ) -> Iterator[tuple[str, Info]]:
        """`above` has the folders that `**` has come through, where a link may lead back."""
        part, *rest = parts
        if part == "**":
            if (real := self._real(folder)) in above:
                return
            above |= {real}
            self._list_at_once(folder)
            yield from self._matching(folder, rest or ["*"], frozenset())
            part, rest = "*", parts
        if not part or fixed_part(part) == part:
            entries: dict[str, Info | None] = {part: None}
        else:
            wanted = part.replace("?", "[?]") if self.path.startswith(WEB) else part
            entries = {n: i for n, i in self._entries(folder).items() if fnmatchcase(n, wanted)}
        for name, listed in entries.items():
            path = posixpath.join(folder, name)
            # As in a shell, a wildcard matches a leading `_`, but no leading dot.
            if name[:1] != part[:1] and (name[0] == "." or _NEVER_DATA.fullmatch(name)):
                self._skip(path)
            elif (info := listed or self._info(path)) and not rest:
                yield path, info
            elif info and info["type"] == "directory":
                yield from self._matching(path, rest, above if rest is parts else frozenset())

    def _below(self, folder: str, seen: set[str]) -> Iterator[tuple[str, Info]]:
        if (folder := self._real(folder)) in seen:
            return
        seen.add(folder)
        self._list_at_once(folder)
        for name, listed in sorted(self._entries(folder).items()):
            path = posixpath.join(folder, name)
            # As for Hadoop and Spark, such a name may mark a file that is still being written.
            if name.startswith((".", "_", "~$")):
                self._skip(path)
            elif (info := listed or self._info(path)) and info["type"] == "directory":
                yield from self._below(path, seen)
            elif info and (info["type"] == "file" or not self._local):
                yield path, info

    def _skip(self, path: str) -> None:
        if not _NEVER_DATA.fullmatch(posixpath.basename(path)):
            self.hidden.append(self.url(path))

    def _real(self, folder: str) -> str:
        return os.path.realpath(folder) if self._local else folder.rstrip("/") or folder

    def _entries(self, folder: str) -> dict[str, Any]:
        """By name, each with what the listing tells of it, or None if that is too little."""
        if (key := folder.rstrip("/")) in self._listed:
            return self._listed[key]
        with self._naming(folder):
            if self._local:
                return dict.fromkeys(os.listdir(folder))  # noqa: PTH208
            found = {e["name"].rstrip("/"): e for e in self.fs.ls(folder, detail=True)}
        return {
            posixpath.basename(path): entry if _is_complete(entry) else None
            for path, entry in found.items()
            if path != key
        }

    def _list_at_once(self, folder: str) -> None:
        """An object store or an archive lists a whole tree in one request, which fails as one."""
        if not self._flat or (root := folder.rstrip("/")) in self._listed:
            return
        with self._naming(folder):
            files = self.fs.find(root, detail=True)
        self._listed[root] = {}
        for path, info in files.items():
            parent = root
            *folders, name = path[len(root) :].lstrip("/").split("/")
            for inner in folders:
                self._listed[parent][inner] = {"type": "directory"}
                self._listed.setdefault(parent := posixpath.join(parent, inner), {})
            if name:
                self._listed[parent].setdefault(name, info)

    def _info(self, path: str) -> Info | None:
        """None if there is no such file or folder."""
        with self._naming(path):
            if not self._local:
                try:
                    return self.fs.info(path) if path else {"type": "directory"}
                except FileNotFoundError as error:
                    # The web's file system says this of a refused connection too.
                    if isinstance(error.__cause__, OSError):
                        raise error.__cause__ from None
                    return None
            with suppress(FileNotFoundError, NotADirectoryError):
                info = local_info(path)
                kinds = {stat.S_IFDIR: "directory", stat.S_IFREG: "file"}
                return {**info, "type": kinds.get(stat.S_IFMT(info["mode"]), "other")}
            if (link := Path(path)).is_symlink():
                raise FileNotFoundError(f"it links to {link.readlink()}, which is not there")
        return None

    @contextmanager
    def _naming(self, path: str) -> Iterator[None]:
        try:
            yield
        except (ArcmillError, MemoryError):
            raise
        except Exception as error:  # each file system has classes of its own
            url = shown(self.url(path))
            raise ArcmillError(f"{url} cannot be listed: {describe(error)}") from None


def _is_complete(entry: Info) -> bool:
    """Not so for a link, nor for a file on a web page."""
    return entry["type"] == "directory" or (entry["type"] == "file" and entry["size"] is not None)
