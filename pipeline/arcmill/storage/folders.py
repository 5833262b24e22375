"""A folder on any fsspec file system, in which a file appears whole or not at all."""

import errno
import io
import json
import logging
import os
import posixpath
import random
import re
import shutil
import tempfile
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO, Any, TypeVar

from fsspec import AbstractFileSystem
from fsspec.core import url_to_fs
from fsspec.implementations.local import LocalFileSystem
from pydantic import ValidationError

from arcmill.errors import UsageError, is_store_error, require_extra
from arcmill.settings import Settings
from arcmill.storage.drafts import appearing_whole
from arcmill.storage.outages import http_status, patiently
from arcmill.storage.urls import file_url, with_password, without_password

Stored = TypeVar("Stored", bound=Settings)
Result = TypeVar("Result")

_AZURE = {"abfs", "abfss", "az"}
# These have no rename, and need none: an object exists only once its upload is complete.
_OBJECT_STORES = {"s3", "gs", "gcs", "oss", *_AZURE}
# These cannot create a file exclusively, but rename in one step and list what was just written.
_FILE_SERVERS = {"ftp", "sftp", "hdfs"}
_EXTRAS = {
    **dict.fromkeys(("s3", "s3a"), ("s3fs", "s3")),
    **dict.fromkeys(("gs", "gcs"), ("gcsfs", "gcs")),
    **dict.fromkeys(_AZURE, ("adlfs", "azure")),
}
_ONE_REQUEST_BYTES = 8 << 20
_BIDS = 12
SCRATCH = "_arcmill/scratch"

# gcsfs logs a traceback for each error that it also raises.
logging.getLogger("gcsfs").addHandler(logging.NullHandler())


def locate(location: str) -> tuple[AbstractFileSystem, str]:
    """The file system of a path or URL, and the absolute path in it."""
    if "://" not in location:
        return LocalFileSystem(), str(Path(location).expanduser().absolute())
    if extra := _EXTRAS.get(location.partition("://")[0]):
        require_extra(*extra)
    if re.search(r"\bgc?s://", location):
        os.environ.setdefault("GCSFS_NO_TELEMETRY", "1")
    url = with_password(location)
    try:
        with _failing_as_os_error():
            try:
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
    return _speaks(fs, _OBJECT_STORES)


def _speaks(fs: AbstractFileSystem, protocols: set[str]) -> bool:
    return not protocols.isdisjoint([fs.protocol] if isinstance(fs.protocol, str) else fs.protocol)


def ask(
    fs: AbstractFileSystem, request: Callable[..., Result], path: str, *more: Any, **options: Any
) -> Result:
    """Call a method of `fs`. An object store's outage is waited out: its requests hold no state."""
    return _repeating(fs, path, request)(path, *more, **options)


def open_to_read(fs: AbstractFileSystem, path: str, **options: Any) -> IO[bytes]:
    """A file whose reads also wait out an outage. One that fails leaves its place as it was."""
    file: IO[bytes] = ask(fs, fs.open, path, "rb", **options)
    if is_object_store(fs):
        file.read = _repeating(fs, path, file.read)  # type: ignore[method-assign]
    return file


def _repeating(
    fs: AbstractFileSystem, path: str, request: Callable[..., Result]
) -> Callable[..., Result]:
    if not is_object_store(fs):
        return request
    return partial(patiently, url_of(fs, path.lstrip("/").partition("/")[0]), request)


@contextmanager
def writing_whole(fs: AbstractFileSystem, path: str) -> Iterator[IO[bytes]]:
    """A file that appears at `path` only if the block succeeds."""
    if is_object_store(fs):
        # Not fsspec's `autocommit=False`: adlfs ignores it, and commits whatever it was given.
        with tempfile.TemporaryDirectory(prefix="arcmill-") as folder:
            with (own := Path(folder, "upload")).open("wb") as file:
                yield file
            _repeating(fs, path, fs.put_file)(str(own), path)
    elif _speaks(fs, _FILE_SERVERS):
        # Their transactions need a writable /tmp on the server.
        draft = posixpath.join(posixpath.dirname(path), f".{uuid.uuid4().hex}.partial")
        try:
            with fs.open(draft, "wb") as file:
                yield file
            fs.mv(draft, path)
        except BaseException:
            with suppress(Exception):
                fs.rm_file(draft)
            raise
    else:
        with fs.transaction, fs.open(path, "wb") as file:
            yield file


def exists(location: str) -> bool:
    fs, path = locate(location)
    if not _speaks(fs, _OBJECT_STORES | _FILE_SERVERS):
        return bool(fs.exists(path))
    # Their `exists` can take an outage for a no.
    with _failing_as_os_error(), suppress(FileNotFoundError):
        return bool(ask(fs, fs.info, path))
    return False


def url_of(fs: AbstractFileSystem, path: str) -> str:
    """A name for a library that is handed `fs` as well. Any other reader needs `file_url`."""
    return path if isinstance(fs, LocalFileSystem) else str(fs.unstrip_protocol(path))


@contextmanager
def _failing_as_os_error() -> Iterator[None]:
    """Clients have errors of their own for bad credentials or a server that is down."""
    try:
        yield
    except Exception as error:
        if is_store_error(error) and not isinstance(error, OSError | NotImplementedError):
            message = without_password(str(error)).strip().partition("\n")[0]
            raise OSError(message or type(error).__name__) from error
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
            entries = ask(self.fs, self.fs.ls, self.path(folder), detail=True)
        except FileNotFoundError:
            return {}
        files = (entry for entry in entries if entry["type"] != "directory")
        named = sorted((posixpath.basename(entry["name"]), entry["size"]) for entry in files)
        return {name: size for name, size in named if name}

    @_failing_as_os_error()
    def open(self, name: str) -> IO[bytes]:
        return open_to_read(self.fs, self.path(name))

    @_failing_as_os_error()
    def read_bytes(self, name: str) -> bytes | None:
        """The file's content, or None when there is no such file."""
        try:
            return bytes(ask(self.fs, self.fs.cat_file, self.path(name)))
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
        size = content.seek(0, os.SEEK_END)
        content.seek(0)
        if self._renames:
            self._write_and_rename(self.path(name), content)
        elif size <= _ONE_REQUEST_BYTES:
            ask(self.fs, self.fs.pipe_file, self.path(name), content.read())
        else:
            with writing_whole(self.fs, self.path(name)) as file:
                shutil.copyfileobj(content, file)

    @_failing_as_os_error()
    def exists(self, name: str) -> bool:
        try:
            # Not `isfile`, which takes an outage for a no.
            return bool(ask(self.fs, self.fs.info, self.path(name))["type"] != "directory")
        except (FileNotFoundError, NotADirectoryError):
            return False

    @_failing_as_os_error()
    def create(self, name: str, content: bytes) -> None:
        """Write a new file. Raises FileExistsError if there is one, or a rival is writing one.

        A store that has no such write raises NotImplementedError, or else overwrites: a caller
        finds that out by creating its file twice.
        """
        path, store = self.path(name), self.fs
        while isinstance(getattr(store, "fs", None), AbstractFileSystem):
            store = store.fs
        if self._renames:
            self.fs.makedirs(posixpath.dirname(path), exist_ok=True)
        if _speaks(store, _FILE_SERVERS):
            self._create_by_bidding(name, content)
            return
        try:
            # fsspec's own `pipe_file` checks and then writes, which two can do at once.
            if getattr(store.pipe_file, "__func__", None) is AbstractFileSystem.pipe_file:
                with self.fs.open(path, "xb") as file:
                    file.write(content)
            else:
                ask(self.fs, self.fs.pipe_file, path, content, mode="create")
        except Exception as error:
            status = http_status(error)
            if status in (409, 412) or getattr(error, "errno", None) == errno.EEXIST:
                raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), path) from None
            unknown_mode = isinstance(error, TypeError | ValueError) and "mode" in str(error)
            if status == 501 or unknown_mode:
                raise NotImplementedError(str(error)) from error
            raise

    def _create_by_bidding(self, name: str, content: bytes) -> None:
        """Write a bid, delete all other bids, see that there is no file yet, and rename the bid.

        Of two bidders, at least one sees the other's bid. It then deletes that bid, whose rename
        fails, or comes too late and sees the file. Unlike a lock, a dead bidder blocks nobody.
        """
        folder, file = posixpath.split(name)
        for attempt in range(1, _BIDS + 1):
            own = posixpath.join(folder, f".{file}.{uuid.uuid4().hex}")
            try:
                with _failing_as_os_error():
                    self.fs.pipe_file(self.path(own), content)
                    bids = (n for n in self.sizes(folder) if n.startswith(f".{file}."))
                    self.remove({posixpath.join(folder, bid) for bid in bids} - {own})
                    if file in self.sizes(folder):
                        break
                    self.fs.mv(self.path(own), self.path(name))
                    return
            except OSError:
                # Two bidders can delete each other's bids.
                if attempt == _BIDS:
                    raise
                time.sleep(random.uniform(0, 0.05 * attempt))
        self.remove([own])
        raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), self.path(name))

    @_failing_as_os_error()
    def remove(self, names: Iterable[str]) -> None:
        """Remove files in the order given; one that is already gone is no error."""
        for name in names:
            with suppress(FileNotFoundError):
                ask(self.fs, self.fs.rm_file, self.path(name))

    @_failing_as_os_error()
    def move(self, name: str, target: str) -> None:
        """The file appears whole at `target` before it is gone from `name`."""
        if self._renames:
            self.fs.makedirs(posixpath.dirname(self.path(target)), exist_ok=True)
        if self.local:
            Path(self.path(name)).replace(self.path(target))
        elif self._renames:
            self.fs.mv(self.path(name), self.path(target))
        elif _speaks(self.fs, _AZURE):
            # Azure copies in the background, and shows an empty target until it is done.
            with self.open(name) as content:
                self.write(target, content)
            self.remove([name])
        else:
            # Not `mv`, which would take the folder's name for a pattern.
            ask(self.fs, self.fs.cp_file, self.path(name), self.path(target))
            self.remove([name])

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
