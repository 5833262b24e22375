"""A corpus folder: the format that it is in, and the files of its tables as they are now."""

import os
from dataclasses import dataclass
from typing import TYPE_CHECKING

from arcmill.corpus.tables.description import DESCRIPTION, read_description
from arcmill.corpus.tables.manifest import COPIES, TABLES, DamagedCorpus, read_manifest
from arcmill.corpus.tables.snapshot import CorpusState, take_snapshot
from arcmill.errors import ArcmillError, UsageError
from arcmill.storage.folders import Storage

if TYPE_CHECKING:
    import pyarrow as pa

__all__ = ["TABLES", "CorpusFolder", "check_output", "find_folder", "open_folder"]


@dataclass(frozen=True)
class CorpusFolder:
    storage: Storage

    @property
    def kept(self) -> dict[str, str]:
        """The type name of each kept column of `documents`."""
        description = read_description(self.storage)
        if description and description.version == 1:
            return description.kept
        return read_manifest(self.storage)[1].kept

    def snapshot(self) -> CorpusState:
        return take_snapshot(self.storage)

    def parts(self, table: str) -> list[str]:
        """The table's files, as absolute paths or as URLs of `storage.fs`."""
        return self.snapshot().files(table)

    def schema(self, table: str) -> "pa.Schema":
        return self.snapshot().schema(table)


def find_folder(storage: Storage) -> CorpusFolder | None:
    return CorpusFolder(storage) if read_description(storage) else None


def open_folder(location: str | os.PathLike[str]) -> CorpusFolder:
    """The corpus at a path or fsspec URL."""
    storage = Storage(location)
    if corpus := find_folder(storage):
        return corpus
    _check_description_is_not_lost(storage)
    raise ArcmillError(f"{location} is not an Arcmill corpus: it has no {DESCRIPTION}")


def check_output(storage: Storage) -> None:
    """Refuse a folder whose tables something else wrote, before anything is put there."""
    if find_folder(storage):
        return
    if storage.fs.isfile(storage.root):
        raise UsageError(f"{storage.url} is a file: --out needs a folder")
    _check_description_is_not_lost(storage)
    for table in TABLES:
        if storage.sizes(table):
            raise UsageError(
                f"{storage.url} holds files in {table}/ but is not an Arcmill corpus: "
                "choose another --out"
            )


def has_lost_description(storage: Storage) -> bool:
    """A new corpus has a manifest before its description, but no table yet."""
    if storage.fs.isfile(storage.root):
        return False
    return any(map(storage.sizes, COPIES)) and any(map(storage.sizes, TABLES))


def _check_description_is_not_lost(storage: Storage) -> None:
    if has_lost_description(storage):
        raise DamagedCorpus(storage.url, f"{DESCRIPTION} is missing")
