"""The files in a folder or under a glob. Unlike `glob` and fsspec's `find`, it hides no error."""

import os
import posixpath
import re
import stat
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from fsspec.archive import AbstractArchiveFileSystem
from fsspec.implementations.local import LocalFileSystem

from arcmill.corpus.inputs.sources import describe, local_info
from arcmill.corpus.inputs.urls import fixed_part, shown
from arcmill.errors import ArcmillError
from arcmill.storage.folders import is_object_store, locate
from arcmill.storage.urls import WEB, file_url

Info = Mapping[str, Any]

# What Spark, Hadoop, Delta Lake, git and desktops leave beside data. It is skipped with no note.
_NEVER_DATA = re.compile(
    r"_(SUCCESS|temporary|(common_|spark_)?metadata|delta_log|arcmill|(started|committed)_.*)"
    r"|__(MACOSX|pycache__|magic.*)|\.(DS_Store|git.*|keep|ipynb_checkpoints|_.*|.*\.crc)"
    r"|\.(spark|hive)-staging.*"
)


class Walker:
    """Finds the files that one INPUT argument names."""

    def __init__(self, location: str) -> None:
        self.location = location
        self.fs, self.path = locate(location)
        # The URLs that were skipped because their names start with `.` or `_`.
        self.hidden: list[str] = []
        self._local = isinstance(self.fs, LocalFileSystem)
        self._flat = is_object_store(self.fs) or isinstance(self.fs, AbstractArchiveFileSystem)
        # The entries of the folders that one flat listing has covered.
        self._listed: dict[str, dict[str, Info]] = {}

    def url(self, file: str) -> str:
        return file_url(self.location, self.fs, self.path, file)

    def files(self) -> Iterator[tuple[str, Info, bool]]:
        """Each file, its size and stamp, and whether the user named it."""
        named = not self.path or fixed_part(self.location) == self.location
        if named := named or self.fs.exists(self.path):
            if (info := self._info(self.path)) is None:
                raise ArcmillError(f"{shown(self.location)}: no such file or folder")
            matches = {self.path: info}
        else:
            matches = self._glob()
        for match, info in sorted(matches.items()):
            if info["type"] == "directory":
                found = self._below(match, set())
                yield from ((*file, False) for file in (found if self._local else sorted(found)))
            elif not self._local:
                yield match, info, named
            elif info["type"] == "file":
                # A link to a file keeps its name, which gives the format.
                yield str(Path(match).parent.resolve() / Path(match).name), info, named
            else:
                raise ArcmillError(
                    f"{match} is not a regular file; a pipe cannot be read in shards"
                )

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
            if name.startswith((".", "_")):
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
