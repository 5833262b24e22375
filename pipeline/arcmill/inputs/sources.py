"""An input file: its URL and name, and opening it. I/O errors are kept apart from corruption."""

import io
import os
import posixpath
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, NamedTuple, cast
from urllib.parse import unquote, urlsplit

from fsspec import AbstractFileSystem
from fsspec.implementations.local import LocalFileSystem

from arcmill.errors import ArcmillError
from arcmill.inputs.archives import archive_at, forget_archives, member_of
from arcmill.inputs.fields import well_formed
from arcmill.inputs.options import FormatName
from arcmill.inputs.stamps import INODE, local_info, size_and_stamp
from arcmill.inputs.streams import DECOMPRESSORS, Stream
from arcmill.storage.folders import ask, locate, open_to_read
from arcmill.storage.urls import WEB, links, without_password

# A `doc_key` is its source's number times this, plus its serial number there.
KEYS_PER_SOURCE = 10**10


class SourceError(ArcmillError):
    """An input that changed, vanished or could not be read. The next run tries it again."""

    def __init__(self, source: "Source", fault: str) -> None:
        super().__init__(source, fault)
        self.source, self.fault = source, fault

    def __str__(self) -> str:
        return f"{shown(self.source.path)} {self.fault}"


class Source(NamedTuple):
    path: str
    format: FormatName
    size: int
    stamp: str
    # From 1, in the order first seen; 0 until the source is planned.
    number: int = 0

    @property
    def compression(self) -> str | None:
        return compression_of(self.path)


def modified(source: Source) -> tuple[int, str]:
    """Its size and stamp as every machine sees them, and as a change of owner leaves them."""
    return source.size, source.stamp.partition(INODE)[0]


@contextmanager
def open_source(source: Source) -> Iterator[Stream]:
    """The file's bytes. Raises `SourceError` if it changes between listing and the block's end."""

    def check() -> None:
        info = local_info(path) if local else ask(fs, fs.info, path)
        if modified(Source(path, source.format, *size_and_stamp(info))) != modified(source):
            raise SourceError(source, "changed during the run")

    with ExitStack() as stack:
        with _as_source_error(source):
            fs, path = _locate(source)
            local = isinstance(fs, LocalFileSystem)
            check()
            opened = Path(path).open("rb") if local else open_to_read(fs, path, block_size=1 << 22)  # noqa: SIM115
            file = _WatchedFile(stack.enter_context(opened), source)
        try:
            yield Stream(cast("IO[bytes]", file), source.compression, source.path)
        except OSError as error:
            raise _unreadable(source, error) from None
        with _as_source_error(source):
            check()
        # A library may have taken the error for the end of the file, or for damage.
        if file.fault:
            raise file.fault


class _WatchedFile(io.RawIOBase):
    """Turns every I/O error into a `SourceError`, so that no reader takes it for a corrupt file."""

    def __init__(self, file: IO[bytes], source: Source) -> None:
        self._file, self._source = file, source
        self._position = 0
        self.fault: SourceError | MemoryError | None = None

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return bool(self._source.size)

    def close(self) -> None:
        """Stay open when a wrapper is collected: the file belongs to `open_source`."""

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        # A corrupt file may point anywhere, which is no fault of the disk.
        start = {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self._source.size}
        if not 0 <= (position := start[whence] + offset) <= self._source.size:
            raise ValueError("an offset lies outside the file")
        if position != self._position:
            with self._watching():
                self._file.seek(position)
            self._position = position
        return position

    def read(self, size: int = -1) -> bytes:
        left = self._source.size - self._position
        if self._source.size:
            size = left if size < 0 else min(size, left)
        with self._watching():
            data = self._file.read(size) if size else b""
            # A transfer that breaks off can look like the end of the file.
            while len(data) < min(size, left):
                if not (more := self._file.read(size - len(data))):
                    raise SourceError(
                        self._source, "changed during the run, or its transfer broke off"
                    )
                data += more
        self._position += len(data)
        return data

    @contextmanager
    def _watching(self) -> Iterator[None]:
        try:
            with _as_source_error(self._source):
                yield
        except (SourceError, MemoryError) as fault:
            self.fault = fault
            raise


@contextmanager
def _as_source_error(source: Source) -> Iterator[None]:
    try:
        yield
    except (ArcmillError, MemoryError):
        raise
    except Exception as error:  # botocore, aiohttp and ftplib have classes of their own
        forget_archives()
        raise _unreadable(source, error) from None


def _unreadable(source: Source, error: Exception) -> SourceError:
    if isinstance(error, FileNotFoundError):
        return SourceError(source, "vanished during the run")
    return SourceError(source, f"cannot be read: {describe(error)}")


def describe(error: Exception) -> str:
    return shown(getattr(error, "strerror", None) or str(error) or type(error).__name__)


def _locate(source: Source) -> tuple[AbstractFileSystem, str]:
    if not member_of(source.path):
        return locate(source.path)
    archive, member = archive_at(source.path)
    if archive.isfile(member):
        known = Source(member, source.format, *size_and_stamp(archive.info(member)))
        if modified(known) == modified(source):
            return archive, member
    return archive_at(source.path, fresh=True)


def shown(path: str) -> str:
    """An input's path as tables and messages have it."""
    return well_formed(without_password(path))


def file_name(url: str) -> str:
    """The name that tells a file's format and compression."""
    if member := member_of(url):
        return posixpath.basename(member[1])
    link = links(url)[1]
    if link.startswith(WEB):
        name = posixpath.basename(unquote(urlsplit(link).path))
        # Some servers name the file in the query: get.php?file=a.jsonl
        return name if "?" not in link or not _is_script(name) else posixpath.basename(link)
    return posixpath.basename(link.partition("?versionId=")[0] if "://" in link else link)


def fixed_part(location: str) -> str:
    """The location up to its first wildcard. A query's `?` is none."""
    link = links(location)[1]
    wildcard = r"\*" if link.startswith(WEB) else r"[*?\[]"
    return re.split(wildcard, link, maxsplit=1)[0] if re.search(wildcard, link) else location


def _is_script(name: str) -> bool:
    return posixpath.splitext(name)[1].lower() in ("", ".php", ".cgi", ".asp", ".aspx", ".jsp")


def compression_of(path: str) -> str | None:
    suffix = posixpath.splitext(file_name(path))[1].lower()
    return suffix if suffix in DECOMPRESSORS else None


def bare_name(path: str) -> str:
    """In lower case, without its folder or compression."""
    return file_name(path).lower().removesuffix(compression_of(path) or "")
