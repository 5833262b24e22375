"""Zip and tar files as read-only file systems, with nothing unpacked to disk.

fsspec's own take time that grows with the square of a tar file's members, and stop at damage.
"""

import copy
import io
import os
import posixpath
import re
import tarfile
import threading
import weakref
import zipfile
from bisect import bisect_right
from collections import OrderedDict
from collections.abc import Callable
from functools import partial
from typing import IO, Any, cast

from fsspec.archive import AbstractArchiveFileSystem
from fsspec.implementations.local import LocalFileSystem

from arcmill.inputs.options import MIB
from arcmill.inputs.stamps import local_info, size_and_stamp
from arcmill.inputs.streams import Stream, read_at_most
from arcmill.storage.folders import locate
from arcmill.storage.urls import links

DEEPEST = 3
# An archive may hold this many times its size, or this many bytes.
_EXPANSION, _ANY_EXPANSION_BYTES = 200, 256 * MIB
_BLOCK, _HELD_BLOCKS, _MOST_BOOKMARKS = 1 << 18, 128, 256
_SIGNATURES = {b"\x1f\x8b": ".gz", b"BZh": ".bz2", b"\xfd7zXZ": ".xz", b"\x28\xb5\x2f\xfd": ".zst"}
_OUTSIDE = re.compile(r"^(?:\.{0,2}(?:/|$))+")
# A member's name may hold `::` too, but not before a URL or an absolute path.
_MEMBER = re.compile(r"(zip|tar)://(.*?)::((?:/|(?:\w+::)*\w+://).*)", re.S)

# Opening an archive reads its whole index. A thread keeps its last one, and threads share them.
_last = threading.local()
_in_use = weakref.WeakValueDictionary[tuple[int, str, str], "Archive"]()
_opening = threading.RLock()


class ArchiveFault(Exception):
    """It passes a limit or is damaged. The arguments are the reason and the detail of a reject."""


def member_of(url: str) -> tuple[str, str, str] | None:
    """For a file in a zip or tar file: the scheme, its name there, and the archive's URL."""
    if not url.startswith(("zip://", "tar://")):
        return None
    if found := _MEMBER.fullmatch(url):
        return found[1], found[2], found[3]
    _, link, containers = links(url)
    return (link[:3], link[6:], "::".join(containers)) if containers else None


def archive_at(url: str, *, fresh: bool = False) -> tuple["Archive", str]:
    """The archive and the member that a URL such as `zip://a.txt::/data/b.zip` names."""
    scheme, member, container = cast("tuple[str, str, str]", member_of(url))
    key = os.getpid(), scheme, container
    with _opening:
        if (archive := _in_use.get(key)) is None or (fresh and not archive.is_current()):
            archive = _in_use[key] = Archive(scheme, container)
    _last.archive = archive
    return archive, _inner_path(member)


def forget_archives() -> None:
    """After an error, which may have left a connection broken."""
    vars(_last).clear()
    _in_use.clear()


def check_expansion(unpacked: int, packed: int) -> None:
    if unpacked > max(_EXPANSION * packed, _ANY_EXPANSION_BYTES):
        fact = f"it unpacks to more than {_EXPANSION} times its size"
        raise ArchiveFault("too_large", f"{fact}: unpack it, if you trust it")


def _inner_path(name: str) -> str:
    return _OUTSIDE.sub("", posixpath.normpath(name))


class Archive(AbstractArchiveFileSystem):  # type: ignore[misc]
    """It has the members that lie before its `fault`, if it has one."""

    cachable = False
    root_marker = ""

    def __init__(self, scheme: str, url: str) -> None:
        super().__init__()
        self.protocol = scheme
        self.fault: ArchiveFault | None = None
        self.dir_cache: dict[str, dict[str, Any]] = {}
        self._members: dict[str, Callable[[], IO[bytes]]] = {}
        self._fs: Any
        self._fs, self._path = archive_at(url, fresh=True) if member_of(url) else locate(url)
        self._size, self._stamp = self.version = self._version()
        outer = self._fs if isinstance(self._fs, Archive) else None
        self.depth: int = outer.depth + 1 if outer else 1
        # The size of the outermost archive, or each level could multiply the limit.
        self.packed: int = outer.packed if outer else self._size
        local = isinstance(self._fs, LocalFileSystem)
        opener = partial(open, mode="rb") if local else partial(self._fs.open, block_size=1 << 22)
        file: Any = opener(self._path)
        weakref.finalize(self, file.close)
        self._content = _Content(file, self._size)
        # Whether its members are best read in the order in which they are stored.
        self.sequential = bool(outer or self._content.compression)
        try:
            if self.depth > DEEPEST:
                raise ArchiveFault("too_deep", f"archives nest more than {DEEPEST} deep: unpack it")
            (self._list_zip if scheme == "zip" else self._list_tar)()
        except ArchiveFault as fault:
            self.fault = fault.with_traceback(None)
            self.dir_cache.clear()
        except MemoryError:
            raise
        except Exception as error:  # of zipfile, tarfile, struct and the codecs
            if self._content.error:
                raise self._content.error from None
            cause = self._content.damage or str(error)[:200]
            self.fault = ArchiveFault("damaged_file", f"not a whole {scheme} file: {cause}")
        for folder in self._all_dirnames(list(self.dir_cache)):
            self.dir_cache[folder] = {"name": folder, "size": 0, "type": "directory"}

    def is_current(self) -> bool:
        if isinstance(self._fs, Archive) and not self._fs.is_current():
            return False
        return self._version() == self.version

    def info(self, path: str, **kwargs: Any) -> dict[str, Any]:
        if not (path := _inner_path(path)):
            return {"name": "", "size": 0, "type": "directory"}
        if path not in self.dir_cache:
            raise FileNotFoundError(path)
        # A tar file has no checksums, so a member counts as touched whenever the file is.
        if self.protocol == "tar" and isinstance(self._fs, LocalFileSystem):
            return self.dir_cache[path] | {"mtime": "{} {}".format(*self._version())}
        return self.dir_cache[path]

    def find(self, path: str, **kwargs: Any) -> dict[str, dict[str, Any]]:
        below = f"{path}/" if path else ""
        files = (name for name in self.dir_cache if name.startswith(below))
        return {name: info for name in files if (info := self.dir_cache[name])["type"] == "file"}

    def _get_dirs(self) -> None:
        """They are listed already."""

    def _open(self, path: str, mode: str = "rb", **kwargs: Any) -> IO[bytes]:
        return self._members[self.info(path)["name"]]()

    def _version(self) -> tuple[int, str]:
        local = isinstance(self._fs, LocalFileSystem)
        info = local_info(self._path) if local else self._fs.info(self._path)
        return size_and_stamp(info)

    def _add(self, name: str, opener: Callable[[], IO[bytes]], **info: Any) -> None:
        """A later member of the same name replaces an earlier one, as in unpacking."""
        if name := _inner_path(name):
            self.dir_cache[name] = {"name": name, "type": "file", **info}
            self._members[name] = opener

    def _list_zip(self) -> None:
        archive = zipfile.ZipFile(self._content.view())
        check_expansion(sum(member.file_size for member in archive.infolist()), self.packed)
        for member in archive.infolist():
            # Some of Windows' tools write a backslash.
            if not (name := member.filename.replace("\\", "/")).endswith("/"):
                info = {"size": member.file_size, "CRC": member.CRC, "offset": member.header_offset}
                self._add(name, partial(archive.open, member), **info)

    def _list_tar(self) -> None:
        view, stamp = self._content.view(), f"{self._size} {self._stamp}"
        archive = tarfile.TarFile(fileobj=view, encoding="utf-8")
        stored: dict[str, tarfile.TarInfo] = {}
        for member in archive:
            end = archive.offset
            check_expansion(max(end, member.size), self.packed)
            if not self._content.read(end - 1, 1):
                raise EOFError(f"it ends inside {member.name}")
            if member.isreg():
                stored[_inner_path(member.name)] = member
            elif member.islnk() or member.issym():
                folder = posixpath.dirname(member.name) if member.issym() else ""
                if target := stored.get(_inner_path(posixpath.join(folder, member.linkname))):
                    stored[_inner_path(member.name)] = target
            if held := stored.get(_inner_path(member.name)):
                opener = partial(_tar_member, archive, held, self._content)
                self._add(member.name, opener, size=held.size, mtime=stamp, offset=held.offset)
        # tarfile takes a bad header for the end. A checksum is checked only at the stream's end.
        end = archive.offset
        while rest := self._content.read(end, _BLOCK):
            check_expansion(end := end + len(rest), self.packed)
            if rest.strip(b"\0"):
                raise EOFError("a header is corrupt, or another archive is joined to it")
        if self._content.damage or end == archive.offset:
            raise EOFError("it is cut off")


def _tar_member(
    archive: tarfile.TarFile, member: tarfile.TarInfo, content: "_Content"
) -> IO[bytes]:
    # Each has a position of its own, so threads can read side by side.
    own = copy.copy(archive)
    own.fileobj = content.view()
    return cast("IO[bytes]", own.extractfile(member))


class _Content:
    """Random access to a file's decompressed bytes, through the blocks that were read last.

    To go back further, gzip resumes at a bookmark. The other compressions have to start again.
    """

    def __init__(self, file: IO[bytes], size: int) -> None:
        start = file.read(6)
        self.compression = next((c for s, c in _SIGNATURES.items() if start.startswith(s)), None)
        self._file, self._size = file, size
        file.seek(0)
        self._stream, self._next = Stream(file, self.compression), 0
        self._bookmarks, self._spacing = [(0, self._stream.bookmark())], 4
        self._blocks = OrderedDict[int, bytes]()
        self._lock = threading.Lock()
        self.damage: str | None = None
        # A fault of the disk or the network, which a library may have taken for damage.
        self.error: Exception | None = None

    def view(self) -> IO[bytes]:
        return cast("IO[bytes]", _View(self))

    def size(self) -> int:
        if self.compression:
            raise ValueError("it is compressed once more")
        return self._size

    def read(self, start: int, size: int) -> bytes:
        pieces = []
        with self._lock:
            try:
                while size and (piece := self._piece(start, size)):
                    pieces.append(piece)
                    start, size = start + len(piece), size - len(piece)
            except Exception as error:
                self.error = error
                raise
        return b"".join(pieces)

    def _piece(self, start: int, size: int) -> bytes:
        number, at = divmod(start, _BLOCK)
        if number not in self._blocks:
            self._go_towards(number)
        while number not in self._blocks:
            if not self._read_block():
                return b""
        self._blocks.move_to_end(number)
        return self._blocks[number][at : at + size]

    def _go_towards(self, number: int) -> None:
        if not self.compression:
            self._file.seek(min(number * _BLOCK, self._size))
            self._next = number
            return
        nearest = bisect_right(self._bookmarks, number, key=lambda each: each[0]) - 1
        marked, resume = self._bookmarks[nearest]
        if not marked <= self._next <= number:
            self._stream, self._next = resume(), marked

    def _read_block(self) -> bytes:
        if self.compression == ".gz" and self._next >= self._bookmarks[-1][0] + self._spacing:
            self._bookmarks.append((self._next, self._stream.bookmark()))
            if len(self._bookmarks) > _MOST_BOOKMARKS:
                self._bookmarks, self._spacing = self._bookmarks[::2], 2 * self._spacing
        if block := read_at_most(self._stream, _BLOCK):
            self._blocks[self._next] = block
            self._next += 1
        self.damage = self.damage or self._stream.damage
        if len(self._blocks) > _HELD_BLOCKS:
            self._blocks.popitem(last=False)
        return block


class _View(io.RawIOBase):
    def __init__(self, content: _Content) -> None:
        self._content, self._position = content, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        if whence:
            offset += self._position if whence == os.SEEK_CUR else self._content.size()
        if offset < 0:
            raise OSError("an offset lies outside the file")
        self._position = offset
        return offset

    def read(self, size: int = -1) -> bytes:
        data = self._content.read(self._position, size if size >= 0 else 2**62)
        self._position += len(data)
        return data
