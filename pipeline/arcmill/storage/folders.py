"""A folder on any fsspec file system, in which a file appears whole or not at all."""

import io
import json
import os
import posixpath
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, TypeVar

from fsspec import AbstractFileSystem
from fsspec.core import url_to_fs
from fsspec.implementations.local import LocalFileSystem
from pydantic import ValidationError

from arcmill.errors import UsageError, require_extra
from arcmill.settings import Settings
from arcmill.storage.drafts import appearing_whole
from arcmill.storage.urls import file_url, with_password, without_password

Stored = TypeVar("Stored", bound=Settings)

# These have no rename, and need none: an object exists only once its upload is complete.
_OBJECT_STORES = {"s3", "gs", "gcs", "abfs", "az", "oss"}
_CLIENTS = {"botocore", "aiobotocore", "aiohttp", "ftplib", "paramiko"}
SCRATCH = "_arcmill/scratch"


def locate(location: str) -> tuple[AbstractFileSystem, str]:
    """The file system of a path or URL, and the absolute path in it."""
    if "://" not in location:
        return LocalFileSystem(), str(Path(location).expanduser().absolute())
    if location.startswith(("s3://", "s3a://")):
        require_extra("s3fs", "s3")
    url = with_password(location)
    try:
        with _failing_as_os_error():
            if url.startswith("ftp://"):
                from arcmill.storage.ftp import Ftp

                return Ftp.at(url)
            # Other processes write here too, so a remembered listing would be a wrong one.
            fs, path = url_to_fs(url, use_listings_cache=False)
    except (ImportError, ValueError) as error:
        raise UsageError(without_password(f"{location}: {error}")) from None
    except OSError as error:
        raise OSError(without_password(f"{location}: {error}")) from None
    return fs, path


def is_object_store(fs: AbstractFileSystem) -> bool:
    protocols = [fs.protocol] if isinstance(fs.protocol, str) else fs.protocol
    return not _OBJECT_STORES.isdisjoint(protocols)


def exists(location: str) -> bool:
    fs, path = locate(location)
    return bool(fs.exists(path))


def url_of(fs: AbstractFileSystem, path: str) -> str:
    """A name for a library that is handed `fs` as well. Any other reader needs `file_url`."""
    return path if isinstance(fs, LocalFileSystem) else str(fs.unstrip_protocol(path))


@contextmanager
def _failing_as_os_error() -> Iterator[None]:
    """Clients have errors of their own for bad credentials or a server that is down."""
    try:
        yield
    except Exception as error:
        library = type(error).__module__.partition(".")[0]
        if library in _CLIENTS and not isinstance(error, OSError):
            raise OSError(without_password(str(error)) or type(error).__name__) from error
        raise


class Storage:
    """Names are relative to the folder."""

    def __init__(self, location: str | os.PathLike[str]) -> None:
        self.fs, root = locate(os.fspath(location))
        self.local = isinstance(self.fs, LocalFileSystem)
        self.root = os.path.realpath(root) if self.local else root.rstrip("/")
        # With the host, and without the password.
        self.url = file_url(os.fspath(location), self.fs, root, self.root).rstrip("/") or "/"
        self._renames = not is_object_store(self.fs)

    def path(self, name: str) -> str:
        return f"{self.root}/{name}"

    @_failing_as_os_error()
    def sizes(self, folder: str) -> dict[str, int]:
        """The files directly in `folder`, in order of name."""
        try:
            # Not `find`, which takes a folder that it failed to list for an empty one.
            entries = self.fs.ls(self.path(folder), detail=True)
        except FileNotFoundError:
            return {}
        files = (entry for entry in entries if entry["type"] != "directory")
        named = sorted((posixpath.basename(entry["name"]), entry["size"]) for entry in files)
        return {name: size for name, size in named if name}

    @_failing_as_os_error()
    def open(self, name: str) -> IO[bytes]:
        file: IO[bytes] = self.fs.open(self.path(name), "rb")
        return file

    @_failing_as_os_error()
    def read_bytes(self, name: str) -> bytes | None:
        """The file's content, or None when there is no such file."""
        try:
            return bytes(self.fs.cat_file(self.path(name)))
        except (FileNotFoundError, NotADirectoryError):
            return None

    def read_json(self, name: str) -> Any:
        """The file's value, or None when there is no such file."""
        if (content := self.read_bytes(name)) is None:
            return None
        try:
            return json.loads(content)
        except ValueError:
            raise OSError(f"{self.url}/{name} is damaged: it is not JSON") from None

    def write_json(self, name: str, value: Any) -> None:
        self.write(name, io.BytesIO(json.dumps(value).encode()))

    def load(self, name: str, kind: type[Stored]) -> Stored | None:
        """What `save` wrote, or None when there is no such file."""
        if (value := self.read_json(name)) is None:
            return None
        try:
            return kind.stored(value)
        except ValidationError:
            raise OSError(f"{self.url}/{name} is damaged, or comes from a newer Arcmill") from None

    def save(self, name: str, value: Settings) -> None:
        # Not pydantic's JSON, which refuses the lone surrogates that a file's name can hold.
        self.write_json(name, value.model_dump())

    @_failing_as_os_error()
    def write(self, name: str, content: IO[bytes]) -> None:
        """Put all of `content` under `name` in one step, in place of what was there."""
        content.seek(0)
        if self._renames:
            self._write_and_rename(self.path(name), content)
            return
        with self.fs.open(self.path(name), "wb", autocommit=False) as upload:
            shutil.copyfileobj(content, upload)
        upload.commit()

    @_failing_as_os_error()
    def exists(self, name: str) -> bool:
        return bool(self.fs.isfile(self.path(name)))

    @_failing_as_os_error()
    def create(self, name: str, content: bytes) -> None:
        """Write a new file, or raise FileExistsError.

        This is atomic, except on FTP, SFTP and HDFS, where fsspec checks and then writes.
        """
        if self._renames:
            self.fs.makedirs(posixpath.dirname(self.path(name)), exist_ok=True)
        if self.local:
            with self.fs.open(self.path(name), "xb") as file:
                file.write(content)
        else:
            self.fs.pipe_file(self.path(name), content, mode="create")

    @_failing_as_os_error()
    def remove(self, names: Iterable[str]) -> None:
        """Remove files in the order given; one that is already gone is no error."""
        for name in names:
            with suppress(FileNotFoundError):
                self.fs.rm_file(self.path(name))

    @_failing_as_os_error()
    def move(self, name: str, target: str) -> None:
        """The file appears whole at `target` before it is gone from `name`."""
        if self._renames:
            self.fs.makedirs(posixpath.dirname(self.path(target)), exist_ok=True)
        if self.local:
            Path(self.path(name)).replace(self.path(target))
        elif self._renames:
            self.fs.mv(self.path(name), self.path(target))
        else:
            # Not `mv`, which would take the folder's name for a pattern.
            self.fs.cp_file(self.path(name), self.path(target))
            self.fs.rm_file(self.path(name))

    def clear(self, folder: str, keep: Callable[[str], bool] = lambda name: False) -> None:
        self.remove(f"{folder}/{name}" for name in self.sizes(folder) if not keep(name))

    def _write_and_rename(self, path: str, content: IO[bytes]) -> None:
        for folder in (self.path(SCRATCH), posixpath.dirname(path)):
            self.fs.makedirs(folder, exist_ok=True)
        draft = f"{SCRATCH}/{uuid.uuid4().hex}"
        try:
            if self.local:
                with (
                    appearing_whole(Path(path), Path(self.path(draft))) as own,
                    own.open("wb") as file,
                ):
                    shutil.copyfileobj(content, file)
            else:
                with self.fs.open(self.path(draft), "wb") as file:
                    shutil.copyfileobj(content, file)
                self.fs.mv(self.path(draft), path)
        except OSError as error:
            self.remove([draft])
            raise OSError(error.errno, error.strerror or str(error), path) from None
