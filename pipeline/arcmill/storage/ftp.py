"""An FTP file system that is thread-safe and reports its errors."""

import threading
import time
from contextlib import suppress
from datetime import UTC, datetime
from ftplib import FTP, error_perm
from pathlib import PurePosixPath
from typing import Any

from fsspec.implementations.ftp import FTPFileSystem
from fsspec.utils import infer_storage_options

# Servers hang up on a silent client, commonly after five minutes.
_IDLE_SECONDS = 30


class Ftp(FTPFileSystem):  # type: ignore[misc]
    """Has a connection for each thread, and reports the errors that its base class hides."""

    def __init__(self, *args: Any, **options: Any) -> None:
        self._connections: dict[int, tuple[FTP, float]] = {}
        super().__init__(*args, **options)

    @classmethod
    def at(cls, url: str) -> tuple["Ftp", str]:
        parts = infer_storage_options(url)
        login = {key: parts[key] for key in parts.keys() & {"host", "port", "username", "password"}}
        # Each block is a transfer of its own.
        fs = cls(**login, block_size=1 << 22, use_listings_cache=False)
        return fs, "/" + parts["path"].strip("/")

    @property
    def ftp(self) -> FTP:
        connection, used = self._connections.get(threading.get_ident(), (None, 0))
        if connection is None or time.monotonic() - used > _IDLE_SECONDS:
            fresh = FTPFileSystem(**self.storage_options)
            connection, fresh.ftp = fresh.ftp, connection or FTP()
        self.ftp = connection
        return connection

    @ftp.setter
    def ftp(self, connection: FTP) -> None:
        self._connections[threading.get_ident()] = connection, time.monotonic()

    def __del__(self) -> None:
        for connection, _ in self._connections.values():
            connection.close()

    def ls(self, path: str, detail: bool = True, **options: Any) -> Any:
        # The base class gives no entries for a folder that the server refuses to list.
        if not (entries := super().ls(path, detail, **options)):
            folder = self.info(path)["name"]
            try:
                self.ftp.dir(folder, lambda line: None)
            except error_perm as error:
                raise PermissionError(str(error)) from None
        return entries

    def modified(self, path: str) -> datetime:
        """DuckDB asks, to know whether its cache holds. An old server gives no exact time."""
        stamp = self.info(path).get("modify", "")[:14]
        exact = stamp.isdigit()
        return datetime.strptime(f"{stamp}Z", "%Y%m%d%H%M%S%z") if exact else datetime.now(UTC)

    def makedirs(self, path: str, exist_ok: bool = False) -> None:
        if exist_ok and self.isdir(path):
            return
        # Another worker may be making the same folders.
        for parent in reversed(PurePosixPath(path).parents[:-1]):
            with suppress(error_perm):
                self.ftp.mkd(str(parent))
        try:
            self.ftp.mkd(path)
        except error_perm:
            if not (exist_ok and self.isdir(path)):
                raise

    def rm_file(self, path: str) -> None:
        try:
            super().rm_file(path)
        except error_perm:
            self.info(path)  # raises FileNotFoundError if that is the cause
            raise
